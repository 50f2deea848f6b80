#include "Target/CPU/Builtins.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::linstock::cpu {

// All round to nearest, ties to even. A double goes by way of float, as it does
// in PyTorch.
static const char *const kBuiltins = R"(
define hidden bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %bias = add i32 %odd, u0x7FFF
  %biased = add i32 %bits, %bias
  %rounded = lshr i32 %biased, 16
  %quiet = or i32 %high, u0x40
  %nan = fcmp uno float %x, 0.0
  %chosen = select i1 %nan, i32 %quiet, i32 %rounded
  %narrow = trunc i32 %chosen to i16
  %result = bitcast i16 %narrow to bfloat
  ret bfloat %result
}

define hidden half @__truncsfhf2(float %x) {
  %bits = bitcast float %x to i32
  %size = and i32 %bits, u0x7FFFFFFF
  ; A denormal's bits are those that adding a half leaves at the bottom.
  %real = bitcast i32 %size to float
  %aligned = fadd float %real, 0.5
  %denormal = bitcast float %aligned to i32
  ; Otherwise take 112 off the exponent, and round away 13 bits.
  %high = lshr i32 %size, 13
  %odd = and i32 %high, 1
  %rebased = sub i32 %size, u0x37FFF001
  %biased = add i32 %rebased, %odd
  %rounded = lshr i32 %biased, 13
  %normal = call i32 @llvm.umin.i32(i32 %rounded, i32 u0x7C00)
  %small = icmp ult i32 %size, u0x38800000
  %number = select i1 %small, i32 %denormal, i32 %normal
  %nan = fcmp uno float %x, 0.0
  %unsigned = select i1 %nan, i32 u0x7E00, i32 %number
  %top = lshr i32 %bits, 16
  %sign = and i32 %top, u0x8000
  %signed = or i32 %unsigned, %sign
  %narrow = trunc i32 %signed to i16
  %result = bitcast i16 %narrow to half
  ret half %result
}

define hidden float @__extendhfsf2(half %x) {
  %narrow = bitcast half %x to i16
  %bits = sext i16 %narrow to i32
  %shifted = shl i32 %bits, 13
  %placed = and i32 %shifted, u0x8FFFFFFF
  ; Multiplying by 2^112 moves the exponent, of a denormal too.
  %small = bitcast i32 %placed to float
  %finite = fmul float %small, 0x46F0000000000000
  %filled = or i32 %placed, u0x7F800000
  %special = bitcast i32 %filled to float
  %exponent = and i32 %bits, u0x7C00
  %full = icmp eq i32 %exponent, u0x7C00
  %result = select i1 %full, float %special, float %finite
  ret float %result
}

define hidden bfloat @__truncdfbf2(double %x) {
  %single = fptrunc double %x to float
  %result = call bfloat @__truncsfbf2(float %single)
  ret bfloat %result
}

define hidden half @__truncdfhf2(double %x) {
  %single = fptrunc double %x to float
  %result = call half @__truncsfhf2(float %single)
  ret half %result
}
)";

static bool hasShortFloats(const llvm::Function &function) {
  auto isShort = [](const llvm::Value *value) {
    return value->getType()->getScalarType()->is16bitFPTy();
  };
  return llvm::any_of(instructions(function), [&](const llvm::Instruction &i) {
    return llvm::any_of(i.operand_values(), isShort);
  });
}

void addBuiltins(llvm::Module &module) {
  if (llvm::none_of(module, hasShortFloats))
    return;
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> builtins =
      llvm::parseAssemblyString(kBuiltins, problem, module.getContext());
  builtins->setTargetTriple(module.getTargetTriple());
  builtins->setDataLayout(module.getDataLayout());
  llvm::Linker::linkModules(module, std::move(builtins));
}

} // namespace mlir::linstock::cpu
