#ifndef LINSTOCK_DIALECT_TRITON_TRITONOPS_TD
#define LINSTOCK_DIALECT_TRITON_TRITONOPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TT_Dialect : Dialect {
  let name = "tt";
  let cppNamespace = "::mlir::linstock::tt";
  let summary = "The part of Triton's IR that its front end prints";
  let description = [{
    Enough to read TTIR once tensor descriptors have been rewritten to pointers.
    A *block* is a tensor of static shape. Hints for a GPU's caches are dropped.
  }];
  let dependentDialects = ["LLVM::LLVMDialect"];
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    Attribute parseAttribute(DialectAsmParser &parser, Type) const override;
  }];
}

def TTG_Dialect : Dialect {
  let name = "ttg";
  let cppNamespace = "::mlir::linstock::tt";
  let summary = "The one op of Triton's GPU dialect that appears in TTIR";
}

def TT_Pointer : TypeDef<TT_Dialect, "Pointer"> {
  let mnemonic = "ptr";
  let parameters = (ins "Type":$pointee,
                        OptionalParameter<"Attribute">:$space);
  let assemblyFormat = "`<` $pointee (`,` $space^)? `>`";
}

class TT_BlockOf<list<Type> elements> : StaticShapeTensorOf<elements>;
class TT_Like<list<Type> elements>
    : AnyTypeOf<!listconcat(elements, [TT_BlockOf<elements>])>;
defvar TT_Elements = [AnySignlessInteger, AnyFloat, TT_Pointer];
def TT_Scalar : AnyTypeOf<TT_Elements>;
def TT_Block : TT_BlockOf<TT_Elements>;
def TT_Value : TT_Like<TT_Elements>;
def TT_Pointers : TT_Like<[TT_Pointer]>;
def TT_Integers : TT_Like<[AnySignlessInteger]>;
def TT_Floats : TT_Like<[AnyFloat]>;
def TT_Mask : TT_Like<[I1]>;

class TT_Word<list<string> words> : StringBasedAttr<
    Or<!foreach(word, words,
                CPred<"::llvm::cast<::mlir::StringAttr>($_self) == \"" # word # "\"">)>,
    "one of " # !interleave(words, ", ")>;

class TT_PointeeOf<string value> : OptionalTypesMatchWith<
    value # " is what the pointers point to", "pointers", value,
    "getPointeeType($_self)">;
def TT_MaskOfPointers : OptionalTypesMatchWith<
    "the mask has the shape of the pointers", "pointers", "mask",
    "withElement($_self, IntegerType::get($_self.getContext(), 1))">;

class TT_Op<string mnemonic, list<Trait> traits = []>
    : Op<TT_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

def TT_FuncOp : TT_Op<"func", [FunctionOpInterface, IsolatedFromAbove]> {
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<StrAttr>:$sym_visibility,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region MinSizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    Region *getCallableRegion() { return &getBody(); }
    ArrayRef<Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ArrayRef<Type> getResultTypes() { return getFunctionType().getResults(); }
  }];
}

def TT_CallOp : TT_Op<"call", [
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<TT_Value>:$inputs);
  let results = (outs Variadic<TT_Value>:$outputs);
  let assemblyFormat =
      "$callee `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)";
}

class TT_Terminator<string mnemonic, string parent>
    : TT_Op<mnemonic, [Pure, ReturnLike, Terminator, HasParent<parent>]> {
  let arguments = (ins Variadic<TT_Value>:$values);
  let assemblyFormat = "($values^ `:` type($values))? attr-dict";
  let hasVerifier = 1;
  let extraClassDefinition =
      "LogicalResult $cppClass::verify() { return verifyReturn(*this); }";
}
def TT_ReturnOp : TT_Terminator<"return", "FuncOp">;

class TT_GridOp<string mnemonic> : TT_Op<mnemonic, [Pure]> {
  let arguments = (ins TT_Word<["x", "y", "z"]>:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "custom<Word>($axis) attr-dict `:` type($result)";
}
def TT_ProgramIdOp : TT_GridOp<"get_program_id">;
def TT_NumProgramsOp : TT_GridOp<"get_num_programs">;

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

def TT_MakeRangeOp : TT_Op<"make_range", [Pure]> {
  let arguments = (ins I32Attr:$start, I32Attr:$end);
  let results = (outs StaticShapeTensorOf<[I32]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def TT_SplatOp : TT_Op<"splat", [Pure, SameOperandsAndResultElementType]> {
  let arguments = (ins TT_Scalar:$source);
  let results = (outs TT_Block:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}

def TT_UnsplatOp : TT_Op<"unsplat", [
    Pure, TypesMatchWith<"the result is an element", "source", "result",
                         "getElementTypeOrSelf($_self)">]> {
  let arguments = (ins TT_Block:$source);
  let results = (outs TT_Scalar:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

class TT_ViewOp<string mnemonic, dag attributes = (ins), string syntax = "">
    : TT_Op<mnemonic, [Pure, SameOperandsAndResultElementType]> {
  let arguments = !con((ins TT_Block:$source), attributes);
  let results = (outs TT_Block:$result);
  let assemblyFormat =
      "$source " # syntax # " attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}
def TT_BroadcastOp : TT_ViewOp<"broadcast">;
def TT_ExpandDimsOp : TT_ViewOp<"expand_dims", (ins I32Attr:$axis)>;
def TT_TransOp : TT_ViewOp<"trans", (ins DenseI32ArrayAttr:$order)>;
def TT_ReshapeOp : TT_ViewOp<"reshape", (ins UnitAttr:$allow_reorder),
                             "(`allow_reorder` $allow_reorder^)?">;

class TT_PairOp<string mnemonic> : TT_Op<mnemonic, [
    Pure, SameTypeOperands, SameOperandsAndResultElementType]> {
  let arguments = (ins TT_Block:$lhs, TT_Block:$rhs);
  let results = (outs TT_Block:$result);
  let assemblyFormat =
      "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)";
  let hasVerifier = 1;
}
def TT_CatOp : TT_PairOp<"cat">;
def TT_JoinOp : TT_PairOp<"join">;

def TT_SplitOp : TT_Op<"split", [
    Pure, SameOperandsAndResultElementType, AllTypesMatch<["lhs", "rhs"]>]> {
  let arguments = (ins TT_Block:$source);
  let results = (outs TT_Block:$lhs, TT_Block:$rhs);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($lhs)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Elementwise
//===----------------------------------------------------------------------===//

class TT_ElementwiseOp<string mnemonic, list<Trait> traits = []>
    : TT_Op<mnemonic, traits # [Pure, Elementwise, SameOperandsAndResultShape]>;

class TT_CastOp<string mnemonic, Type from, Type to>
    : TT_ElementwiseOp<mnemonic> {
  let arguments = (ins from:$source);
  let results = (outs to:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
}
def TT_BitcastOp : TT_CastOp<"bitcast", TT_Value, TT_Value>;
def TT_IntToPtrOp : TT_CastOp<"int_to_ptr", TT_Like<[I64]>, TT_Pointers>;
def TT_PtrToIntOp : TT_CastOp<"ptr_to_int", TT_Pointers, TT_Like<[I64]>>;
def TT_FpToFpOp : TT_CastOp<"fp_to_fp", TT_Floats, TT_Floats> {
  let arguments = (ins TT_Floats:$source,
                       OptionalAttr<TT_Word<["rtne", "rtz"]>>:$rounding);
  let assemblyFormat = [{
    $source (`,` `rounding` `=` custom<Word>($rounding)^)? attr-dict
    `:` type($source) `->` type($result)
  }];
}

def TT_AddPtrOp : TT_ElementwiseOp<"addptr", [
    AllTypesMatch<["pointers", "result"]>]> {
  let arguments = (ins TT_Pointers:$pointers, TT_Integers:$offsets);
  let results = (outs TT_Pointers:$result);
  let assemblyFormat =
      "$pointers `,` $offsets attr-dict `:` type($result) `,` type($offsets)";
}

class TT_BinaryOp<string mnemonic, Type type>
    : TT_ElementwiseOp<mnemonic, [SameOperandsAndResultType]> {
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($result)";
}
def TT_MulHighOp : TT_BinaryOp<"mulhiui", TT_Integers>;
def TT_PreciseDivOp : TT_BinaryOp<"precise_divf", TT_Floats>;
def TT_ApproxDivOp : TT_BinaryOp<"approx_divf", TT_Floats>;

def TT_PreciseSqrtOp : TT_ElementwiseOp<"precise_sqrt",
                                        [SameOperandsAndResultType]> {
  let arguments = (ins TT_Floats:$source);
  let results = (outs TT_Floats:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
}

def TT_ClampOp : TT_ElementwiseOp<"clampf", [SameOperandsAndResultType]> {
  let arguments = (ins TT_Floats:$source, TT_Floats:$low, TT_Floats:$high,
                       TT_Word<["none", "all"]>:$propagateNan);
  let results = (outs TT_Floats:$result);
  let assemblyFormat = [{
    $source `,` $low `,` $high `,` `propagateNan` `=` custom<Word>($propagateNan)
    attr-dict `:` type($result)
  }];
}

def TT_ExternOp : TT_ElementwiseOp<"extern_elementwise"> {
  let arguments = (ins Variadic<TT_Value>:$inputs, StrAttr:$symbol);
  let results = (outs TT_Value:$result);
  let assemblyFormat =
      "$inputs attr-dict `:` functional-type($inputs, $result)";
}

//===----------------------------------------------------------------------===//
// Whole blocks
//===----------------------------------------------------------------------===//

class TT_RegionOp<string mnemonic, dag attributes> : TT_Op<mnemonic, [
    RecursiveMemoryEffects, SameOperandsShape]> {
  let arguments = !con((ins Variadic<TT_Block>:$sources), attributes);
  let results = (outs Variadic<TT_Value>:$outputs);
  let regions = (region MinSizedRegion<1>:$body);
  let hasVerifier = 1;
}
def TT_ReduceOp : TT_RegionOp<"reduce", (ins I32Attr:$axis)>;
def TT_ScanOp : TT_RegionOp<"scan", (ins I32Attr:$axis, BoolAttr:$reverse)>;
def TT_MapOp : TT_RegionOp<"map_elementwise", (ins I32Attr:$pack)>;
def TT_ReduceReturnOp : TT_Terminator<"reduce.return", "ReduceOp">;
def TT_ScanReturnOp : TT_Terminator<"scan.return", "ScanOp">;
def TT_MapReturnOp : TT_Terminator<"map_elementwise.return", "MapOp">;

def TT_DotOp : TT_Op<"dot", [Pure, AllTypesMatch<["addend", "result"]>]> {
  let arguments = (ins TT_Block:$lhs, TT_Block:$rhs, TT_Block:$addend,
                       OptionalAttr<StrAttr>:$inputPrecision);
  let results = (outs TT_Block:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $addend
    (`,` `inputPrecision` `=` custom<Word>($inputPrecision)^)? attr-dict
    `:` type($lhs) `*` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
}

def TT_GatherOp : TT_Op<"gather", [
    Pure, AllShapesMatch<["indices", "result"]>,
    AllRanksMatch<["source", "result"]>,
    AllElementTypesMatch<["source", "result"]>]> {
  let arguments = (ins TT_Block:$source,
                       TT_BlockOf<[AnySignlessInteger]>:$indices, I32Attr:$axis);
  let results = (outs TT_Block:$result);
  let assemblyFormat =
      "$source `[` $indices `]` attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def TT_HistogramOp : TT_Op<"histogram", [
    Pure, OptionalTypesMatchWith<
        "the mask has the shape of the source", "source", "mask",
        "withElement($_self, IntegerType::get($_self.getContext(), 1))">]> {
  let arguments = (ins TT_BlockOf<[AnySignlessInteger]>:$source,
                       Optional<TT_Mask>:$mask);
  let results = (outs TT_BlockOf<[I32]>:$result);
  let assemblyFormat =
      "$source (`,` $mask^)? attr-dict `:` type($source) `->` type($result)";
}

//===----------------------------------------------------------------------===//
// Effects
//===----------------------------------------------------------------------===//

def TT_LoadOp : TT_Op<"load", [
    AttrSizedOperandSegments, MemoryEffects<[MemRead]>, TT_PointeeOf<"result">,
    TT_PointeeOf<"other">, TT_MaskOfPointers]> {
  let arguments = (ins TT_Pointers:$pointers, Optional<TT_Mask>:$mask,
                       Optional<TT_Value>:$other,
                       DefaultValuedAttr<BoolAttr, "false">:$isVolatile);
  let results = (outs TT_Value:$result);
  let assemblyFormat = [{
    $pointers (`,` $mask^)? (`,` $other^)? `` custom<Hints>(attr-dict)
    `:` type($pointers)
  }];
}

def TT_StoreOp : TT_Op<"store", [
    MemoryEffects<[MemWrite]>, TT_PointeeOf<"value">, TT_MaskOfPointers]> {
  let arguments = (ins TT_Pointers:$pointers, TT_Value:$value,
                       Optional<TT_Mask>:$mask);
  let assemblyFormat = [{
    $pointers `,` $value (`,` $mask^)? `` custom<Hints>(attr-dict)
    `:` type($pointers)
  }];
}

class TT_AtomicOp<string mnemonic, dag inputs, list<Trait> traits,
                  string syntax>
    : TT_Op<mnemonic, traits> {
  let arguments = !con((ins StrAttr:$ordering, StrAttr:$scope,
                            TT_Pointers:$pointers), inputs);
  let results = (outs TT_Value:$result);
  string common =
      "custom<Word>($ordering) `,` custom<Word>($scope) `,` $pointers " # syntax
      # " attr-dict `:` ";
  let assemblyFormat = common # "functional-type(operands, results)";
}

def TT_AtomicUpdateOp : TT_AtomicOp<"atomic_rmw",
    (ins TT_Value:$value, Optional<TT_Mask>:$mask,
         TT_Word<["and", "or", "xor", "add", "fadd", "max", "min", "umax",
                  "umin", "exch"]>:$kind),
    [TT_PointeeOf<"value">, TT_PointeeOf<"result">, TT_MaskOfPointers],
    "`,` $value (`,` $mask^)?"> {
  let assemblyFormat =
      "custom<Word>($kind) `,` " # common # "functional-type(operands, results)";
}

def TT_AtomicSwapOp : TT_AtomicOp<"atomic_cas",
    (ins TT_Value:$expected, TT_Value:$value),
    [TT_PointeeOf<"expected">, TT_PointeeOf<"value">, TT_PointeeOf<"result">],
    "`,` $expected `,` $value">;

def TT_AtomicLoadOp : TT_AtomicOp<"atomic_load", (ins Optional<TT_Mask>:$mask),
    [TT_PointeeOf<"result">, TT_MaskOfPointers], "(`,` $mask^)?">;

def TT_AtomicStoreOp : TT_AtomicOp<"atomic_store",
    (ins TT_Value:$value, Optional<TT_Mask>:$mask),
    [TT_PointeeOf<"value">, TT_MaskOfPointers], "`,` $value (`,` $mask^)?"> {
  let results = (outs);
  let assemblyFormat = common # "type($pointers)";
}

def TT_PrintOp : TT_Op<"print"> {
  let arguments = (ins StrAttr:$prefix, BoolAttr:$hex,
                       DenseI32ArrayAttr:$isSigned, Variadic<TT_Value>:$values);
  let assemblyFormat = "$prefix attr-dict (`:` $values^ `:` type($values))?";
  let hasVerifier = 1;
}

def TT_AssertOp : TT_Op<"assert"> {
  let arguments = (ins TT_Mask:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

def TT_UnreadableOp : TT_Op<"unreadable"> {
  let summary = "Stands for an op that could not be parsed, to be refused";
  let arguments = (ins StrAttr:$original);
  let assemblyFormat = "$original attr-dict";
}

def TT_BarrierOp : Op<TTG_Dialect, "barrier"> {
  let arguments = (ins StrAttr:$memory);
  let assemblyFormat = "custom<Word>($memory) attr-dict";
}

#endif // LINSTOCK_DIALECT_TRITON_TRITONOPS_TD
