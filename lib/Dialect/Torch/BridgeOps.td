include "TorchTypes.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Bridge_Dialect : Dialect {
  let name = "torch_c";
  let summary = "Joins the torch dialect to builtin types, in a partly lowered program";
  let cppNamespace = "::mlir::linstock::torch_c";
  let dependentDialects = ["torch::TorchDialect"];
}

class Bridge_Op<string mnemonic, Type from, Type to, string inverse>
    : Op<Bridge_Dialect, mnemonic, [Pure]> {
  let arguments = (ins from:$operand);
  let results = (outs to:$result);
  let assemblyFormat = "$operand attr-dict";
  let hasFolder = 1;
  let extraClassDefinition = [{
    OpFoldResult $cppClass::fold(FoldAdaptor) { return cancel<}] # inverse # [{>(*this); }
  }];
}

let assemblyFormat = [{
  $operand attr-dict `:` qualified(type($operand)) `->` qualified(type($result))
}], hasVerifier = 1 in {
  def Bridge_ToTensorOp
      : Bridge_Op<"to_builtin_tensor", Torch_ValueTensor, AnyTensor, "FromTensorOp">;
  def Bridge_FromTensorOp
      : Bridge_Op<"from_builtin_tensor", AnyTensor, Torch_ValueTensor, "ToTensorOp">;
}

def Bridge_ToI1Op : Bridge_Op<"to_i1", Torch_Bool, I1, "FromI1Op">;
def Bridge_FromI1Op : Bridge_Op<"from_i1", I1, Torch_Bool, "ToI1Op">;
def Bridge_ToI64Op : Bridge_Op<"to_i64", Torch_Int, I64, "FromI64Op">;
def Bridge_FromI64Op : Bridge_Op<"from_i64", I64, Torch_Int, "ToI64Op">;
def Bridge_ToF64Op : Bridge_Op<"to_f64", Torch_Float, F64, "FromF64Op">;
def Bridge_FromF64Op : Bridge_Op<"from_f64", F64, Torch_Float, "ToF64Op">;
