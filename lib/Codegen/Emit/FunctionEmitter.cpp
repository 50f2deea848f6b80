#include "Codegen/Emit/FunctionEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::linstock::codegen {

SymInt alignBytes(const SymInt &bytes) {
  return bytes.ceilDiv(LINSTOCK_ALIGNMENT) * LINSTOCK_ALIGNMENT;
}

FunctionEmitter::FunctionEmitter(OpBuilder &parent, Location loc,
                                 StringRef name)
    : builder(loc, parent.getContext()),
      function(func::FuncOp::create(parent, loc, name,
                                    parent.getFunctionType({}, {}))) {
  builder.setInsertionPointToEnd(function.addEntryBlock());
}

Value FunctionEmitter::addArgument(Type type) {
  return function.front().addArgument(type, function.getLoc());
}

func::FuncOp FunctionEmitter::finish() {
  func::ReturnOp::create(builder);
  function.setType(
      builder.getFunctionType(function.front().getArgumentTypes(), {}));
  return function;
}

Value FunctionEmitter::lookup(const SymInt &variable) {
  if (std::optional<int64_t> constant = variable.constant()) {
    Value &value = constants[*constant];
    if (!value) {
      auto atTop = OpBuilder::atBlockBegin(&function.front());
      value =
          arith::ConstantIndexOp::create(atTop, function.getLoc(), *constant);
    }
    return value;
  }
  Value &value = values[variable];
  if (!value) {
    value = addArgument(builder.getIndexType());
    captures.emplace_back(variable);
  }
  return value;
}

Value FunctionEmitter::pointer(const Buffer *buffer) {
  Value &value = pointers[buffer];
  if (!value) {
    value = addArgument(builder.getType<LLVM::LLVMPointerType>());
    captures.emplace_back(buffer);
  }
  return value;
}

Value FunctionEmitter::offsetPointer(Value base, Value bytes) {
  Value offset =
      builder.createOrFold<arith::IndexCastOp>(builder.getI64Type(), bytes);
  return builder.createOrFold<LLVM::GEPOp>(base.getType(), builder.getI8Type(),
                                           base, ValueRange(offset));
}

Value FunctionEmitter::scalar(const SymInt &value) {
  return value.materialize(builder, builder.getLoc(),
                           [&](const SymInt &leaf) { return lookup(leaf); });
}

SymInt FunctionEmitter::let(const SymInt &value) {
  if (value.constant())
    return value;
  SymInt name = SymInt::symbol(0);
  bind(name, scalar(value));
  return name;
}

FunctionEmitter::Carried
FunctionEmitter::loop(const SymInt &begin, const SymInt &end, Carried carried,
                      function_ref<Carried(const SymInt &, Carried)> body) {
  if (begin.isAtLeast(end))
    return carried;
  if (end - begin == 1)
    return body(begin, carried);
  Value lower = scalar(begin), upper = scalar(end);
  auto op = scf::ForOp::create(
      builder, lower, upper, scalar(1), carried,
      [&](OpBuilder &, Location, Value iv, ValueRange arguments) {
        SymInt counter = SymInt::counter(end);
        bind(counter, iv);
        scf::YieldOp::create(builder, body(counter, arguments));
      });
  return op.getResults();
}

void FunctionEmitter::loop(const SymInt &begin, const SymInt &end,
                           function_ref<void(const SymInt &)> body) {
  loop(begin, end, {}, [&](const SymInt &counter, const Carried &) {
    body(counter);
    return Carried();
  });
}

void FunctionEmitter::branch(ArrayRef<SymInt> guards, function_ref<void()> then,
                             function_ref<void()> otherwise) {
  if (llvm::any_of(guards, [](auto &g) { return SymInt(-1).isAtLeast(g); }))
    return otherwise ? otherwise() : void();
  Value holds;
  for (const SymInt &guard : guards) {
    if (guard.isAtLeast(0))
      continue;
    Value value = scalar(guard);
    Value test = arith::CmpIOp::create(builder, arith::CmpIPredicate::sge,
                                       value, scalar(0));
    holds = holds ? arith::AndIOp::create(builder, holds, test) : test;
  }
  if (!holds)
    return then();

  auto op = scf::IfOp::create(builder, holds, static_cast<bool>(otherwise));
  OpBuilder::InsertionGuard restore(builder);
  builder.setInsertionPointToStart(op.thenBlock());
  then();
  if (otherwise) {
    builder.setInsertionPointToStart(op.elseBlock());
    otherwise();
  }
}

} // namespace mlir::linstock::codegen
