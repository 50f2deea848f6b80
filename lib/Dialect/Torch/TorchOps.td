// The structural ops. PyTorch's own operators are in AtenOp.h.

#ifndef LINSTOCK_DIALECT_TORCH_TORCHOPS_TD
#define LINSTOCK_DIALECT_TORCH_TORCHOPS_TD

include "TorchTypes.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Torch_Op<string mnemonic, list<Trait> traits = []>
    : Op<Torch_Dialect, mnemonic, traits>;

class Torch_ConstantOp<string kind, Type type, Attr attribute>
    : Torch_Op<"constant." # kind, [ConstantLike, Pure, OpAsmOpInterface]> {
  let summary = "A constant " # kind;
  let arguments = (ins attribute:$value);
  let results = (outs type:$result);
  let assemblyFormat = "$value attr-dict";
  let hasFolder = 1;
  let extraClassDeclaration = [{
    void getAsmResultNames(OpAsmSetValueNameFn setName);
  }];
  let extraClassDefinition = [{
    OpFoldResult $cppClass::fold(FoldAdaptor) { return getValueAttr(); }
    void $cppClass::getAsmResultNames(OpAsmSetValueNameFn setName) {
      setName(getResult(), nameConstant("}] # kind # [{", getValueAttr()));
    }
  }];
}

def Torch_ConstantBoolOp : Torch_ConstantOp<"bool", Torch_Bool, BoolAttr>;
def Torch_ConstantDeviceOp : Torch_ConstantOp<"device", Torch_Device, StrAttr>;
def Torch_ConstantFloatOp : Torch_ConstantOp<"float", Torch_Float, F64Attr>;
def Torch_ConstantIntOp : Torch_ConstantOp<"int", Torch_Int, I64Attr>;
def Torch_ConstantStrOp : Torch_ConstantOp<"str", Torch_String, StrAttr>;
def Torch_ConstantNoneOp : Torch_ConstantOp<"none", Torch_None, UnitAttr> {
  let arguments = (ins);
  let assemblyFormat = "attr-dict";
  let extraClassDeclaration = [{
    Attribute getValueAttr() { return UnitAttr::get(getContext()); }
    void getAsmResultNames(OpAsmSetValueNameFn setName);
  }];
}

def Torch_LiteralOp : Torch_Op<"vtensor.literal", [ConstantLike, Pure]> {
  let summary = "A constant tensor, inline or in a resource";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Torch_ValueTensor:$result);
  let assemblyFormat = "`(` $value `)` attr-dict `:` qualified(type($result))";
  let hasFolder = 1;
  let hasVerifier = 1;
}

// These are pure, unless the list may be written.
class Torch_ListOp<string mnemonic>
    : Torch_Op<mnemonic, [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]>;

def Torch_ListConstructOp : Torch_ListOp<"prim.ListConstruct"> {
  let summary = "Makes a list";
  let arguments = (ins Variadic<AnyType>:$elements);
  let results = (outs Torch_List:$result);
  let assemblyFormat = "$elements attr-dict `:` functional-type(operands, results)";
}

def Torch_ListUnpackOp : Torch_ListOp<"prim.ListUnpack"> {
  let summary = "Takes a list apart";
  let arguments = (ins Torch_List:$list);
  let results = (outs Variadic<AnyType>:$elements);
  let assemblyFormat = "$list attr-dict `:` qualified(type($list)) `->` type($elements)";
}

def Torch_OperatorOp : Torch_Op<"operator"> {
  let summary = "Calls an operator that is not in the schema table";
  let arguments = (ins StrAttr:$name, Variadic<AnyType>:$inputs);
  let results = (outs Variadic<AnyType>:$outputs);
  // The graphs of an ONNX node, in the order of their attributes' names.
  let regions = (region VariadicRegion<SizedRegion<1>>:$graphs);
  let assemblyFormat = [{
    $name `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs) ($graphs^)?
  }];
}

def Torch_OperatorTerminatorOp
    : Torch_Op<"operator_terminator", [Terminator, HasParent<"OperatorOp">]> {
  let summary = "Ends a region of a torch.operator";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Torch_SymbolicIntOp : Torch_Op<"symbolic_int", [Pure]> {
  let summary = "A size that is known only at run time, and its range";
  let arguments = (ins StrAttr:$symbol_name, I64Attr:$min_val, I64Attr:$max_val);
  let results = (outs Torch_Int:$result);
  let assemblyFormat = [{
    $symbol_name ` ` `{` `min_val` `=` $min_val `,` `max_val` `=` $max_val `}`
    attr-dict `:` qualified(type($result))
  }];
}

def Torch_BindSymbolicShapeOp : Torch_Op<"bind_symbolic_shape"> {
  let summary = "States a tensor's sizes in terms of symbolic integers";
  let arguments = (ins Torch_ValueTensor:$tensor, Variadic<Torch_Int>:$symbols,
                       AffineMapAttr:$shape);
  let assemblyFormat = [{
    $tensor `,` `[` $symbols `]` `,` $shape attr-dict `:` qualified(type($tensor))
  }];
  let hasVerifier = 1;
}

def Torch_RuntimeAssertOp : Torch_Op<"runtime.assert"> {
  let summary = "Fails the call unless a condition on sizes holds";
  let arguments = (ins Torch_Bool:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
}

include "ControlFlowOps.td"
include "ScriptOps.td"

#endif // LINSTOCK_DIALECT_TORCH_TORCHOPS_TD
