// A back end that prints a C function for an elementwise program:
//
//     torch-to-c model.mlir > model.c
//
// It asks for `silu` whole, as a target with an instruction for it would, and
// relies on the contract for everything else.

#include "Dialect/Torch/AtenOp.h"
#include "Dialect/Torch/TorchOps.h"
#include "Driver/Module.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::linstock;

/// A C expression for element `i` of `value`.
static std::string translate(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    return llvm::formatv("in[{0}][i]", argument.getArgNumber());
  if (auto integer = value.getDefiningOp<torch::ConstantIntOp>())
    return std::to_string(integer.getValueAttr().getInt());

  auto op = value.getDefiningOp<torch::AtenOp>();
  auto operand = [&](StringRef name) {
    return translate(op.findOperand(name));
  };
  StringRef name = op ? op.getOperatorName() : "";
  if (name == "aten.add.Tensor" || name == "aten.add.Scalar")
    return llvm::formatv("({0} + {1} * {2})", operand("self"), operand("alpha"),
                         operand("other"));
  if (name == "aten.mul.Tensor" || name == "aten.mul.Scalar")
    return llvm::formatv("({0} * {1})", operand("self"), operand("other"));
  if (name == "aten.silu")
    return llvm::formatv("({0} / (1 + expf(-{0})))", operand("self"));
  throw std::runtime_error(
      ("no C for " + torch::getDisplayName(value.getDefiningOp())).str());
}

static void print(FunctionOpInterface function) {
  Operation *end = function.front().getTerminator();
  auto type =
      end->getNumOperands() == 1
          ? dyn_cast<torch::ValueTensorType>(end->getOperand(0).getType())
          : nullptr;
  if (!type || !type.getDtype().isF32() ||
      llvm::count(function.getArgumentTypes(), type) !=
          function.getNumArguments())
    throw std::runtime_error(
        "it needs one result, and float32 tensors of one shape");
  llvm::outs() << "#include <math.h>\n\n"
               << "void run(const float **in, float *out, long count) {\n"
               << "  for (long i = 0; i < count; ++i)\n"
               << "    out[i] = " << translate(end->getOperand(0)) << ";\n}\n";
}

int main(int argc, char **argv) try {
  llvm::ExitOnError check("error: ");
  Module module = check(Module::load(argc > 1 ? argv[1] : "-"));
  check(module.run(
      "torch-lower-to-backend-contract{backend-legal-ops=aten.silu}"));
  llvm::for_each(module.get().getOps<FunctionOpInterface>(), print);
  return 0;
} catch (const std::runtime_error &error) {
  llvm::errs() << "error: " << error.what() << '\n';
  return 1;
}
