// What TorchScript has and export does not: tensors that are written, types
// that leave things out, tuples, and the state of modules.

include "mlir/IR/SymbolInterfaces.td"

//===----------------------------------------------------------------------===//
// Mutable tensors
//===----------------------------------------------------------------------===//

defvar Torch_NewTensor = Res<Torch_MutableTensor, "", [MemAlloc]>;

def Torch_MutableLiteralOp : Torch_Op<"tensor.literal"> {
  let summary = "A new mutable tensor with constant contents";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Torch_NewTensor:$result);
  let assemblyFormat = "`(` $value `)` attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def Torch_ToMutableOp : Torch_Op<"copy.to_tensor", [
    TypesMatchWith<"the operand has the result's shape and dtype", "result", "operand",
                   "getContents($_self)">]> {
  let summary = "Copies a value into a new mutable tensor";
  let arguments = (ins Torch_ValueTensor:$operand);
  let results = (outs Torch_NewTensor:$result);
  let assemblyFormat = "$operand attr-dict `:` qualified(type($result))";
}

def Torch_ToValueOp : Torch_Op<"copy.to_vtensor", [
    TypesMatchWith<"the operand has the result's shape and dtype", "result", "operand",
                   "MutableTensorType::get($_ctxt, getContents($_self))">]> {
  let summary = "Reads what a mutable tensor holds now";
  let arguments = (ins Arg<Torch_MutableTensor, "", [MemRead]>:$operand);
  let results = (outs Torch_ValueTensor:$result);
  let assemblyFormat = "$operand attr-dict `:` qualified(type($result))";
}

def Torch_OverwriteOp : Torch_Op<"overwrite.tensor.contents"> {
  let summary = "Writes a value of the same shape and dtype to a mutable tensor";
  let arguments = (ins Torch_ValueTensor:$value,
                       Arg<Torch_MutableTensor, "", [MemWrite]>:$target);
  let assemblyFormat = [{
    $value `overwrites` $target attr-dict `:` qualified(type($value)) `,` qualified(type($target))
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Casts, tuples and text
//===----------------------------------------------------------------------===//

class Torch_CastOp<string mnemonic, Type type> : Torch_Op<mnemonic, [Pure]> {
  let arguments = (ins type:$operand);
  let results = (outs type:$result);
  let assemblyFormat = [{
    $operand attr-dict `:` qualified(type($operand)) `to` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Torch_TensorCastOp : Torch_CastOp<"tensor_static_info_cast", Torch_AnyTensor> {
  let summary = "The same tensor, with more or less known of its shape and dtype";
}

def Torch_DerefineOp : Torch_CastOp<"derefine", AnyType> {
  let summary = "The same value, with a wider type such as an optional or a number";
}

def Torch_ConstantNumberOp : Torch_Op<"constant.number", [Pure]> {
  let summary = "A constant int or float, as a number";
  let arguments = (ins AnyAttrOf<[I64Attr, F64Attr]>:$value);
  let results = (outs Torch_Number:$result);
}

def Torch_TupleConstructOp : Torch_Op<"prim.TupleConstruct", [Pure]> {
  let summary = "Makes a tuple";
  let arguments = (ins Variadic<AnyType>:$elements);
  let results = (outs Torch_Tuple:$result);
  let assemblyFormat = [{
    attr-dict ($elements^ `:` type($elements) `->`) : (`:`)? qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Torch_TupleUnpackOp : Torch_Op<"prim.TupleUnpack", [Pure]> {
  let summary = "Takes a tuple apart";
  let arguments = (ins Torch_Tuple:$tuple);
  let results = (outs Variadic<AnyType>:$elements);
  let assemblyFormat = "$tuple attr-dict `:` qualified(type($tuple)) `->` type($elements)";
  let hasVerifier = 1;
}

def Torch_FormatOp : Torch_Op<"aten.format", [MemoryEffects<[MemRead]>]> {
  let summary = "Python's str.format";
  let arguments = (ins Variadic<AnyType>:$inputs);
  let results = (outs Torch_String:$result);
  let assemblyFormat = "`(` $inputs `)` attr-dict `:` type($inputs) `->` qualified(type($result))";
}

def Torch_PrintOp : Torch_Op<"prim.Print"> {
  let summary = "Python's print";
  let arguments = (ins Variadic<AnyType>:$inputs);
  let assemblyFormat = "`(` $inputs `)` attr-dict `:` type($inputs)";
}

//===----------------------------------------------------------------------===//
// Module state
//===----------------------------------------------------------------------===//

defvar Torch_UsesSlots = DeclareOpInterfaceMethods<SymbolUserOpInterface>;

def Torch_SlotOp : Torch_Op<"global_slot", [Symbol]> {
  let summary = "An attribute of a module, which lasts from call to call";
  let arguments = (ins SymbolNameAttr:$sym_name, OptionalAttr<StrAttr>:$sym_visibility,
                       TypeAttr:$typeBound);
  let assemblyFormat = "($sym_visibility^)? $sym_name attr-dict `:` $typeBound";
}

def Torch_SlotGetOp : Torch_Op<"global_slot.get", [Torch_UsesSlots, MemoryEffects<[MemRead]>]> {
  let summary = "What a slot holds. A mutable tensor is not copied.";
  let arguments = (ins FlatSymbolRefAttr:$slot);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$slot attr-dict `:` type($result)";
}

def Torch_SlotSetOp : Torch_Op<"global_slot.set", [Torch_UsesSlots]> {
  let summary = "Makes a slot hold something else";
  let arguments = (ins FlatSymbolRefAttr:$slot, AnyType:$value);
  let assemblyFormat = "$slot `=` $value attr-dict `:` type($value)";
}

def Torch_InitializerOp : Torch_Op<"global_slot.module_initializer", [IsolatedFromAbove]> {
  let summary = "Computes what the slots hold before the first call";
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$body attr-dict";
  let hasVerifier = 1;
}

def Torch_InitializeSlotsOp
    : Torch_Op<"initialize.global_slots",
               [Terminator, HasParent<"InitializerOp">, Torch_UsesSlots]> {
  let summary = "Ends the initialiser, with a value for each slot";
  let arguments = (ins FlatSymbolRefArrayAttr:$slotSymNames, Variadic<AnyType>:$values);
  let hasCustomAssemblyFormat = 1;
}
