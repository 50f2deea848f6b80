#ifndef LINSTOCK_DIALECT_TILE_TILEOPS_TD
#define LINSTOCK_DIALECT_TILE_TILEOPS_TD

include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "mlir/Dialect/Vector/IR/VectorAttributes.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::mlir::linstock::tile";
  let summary = "Kernels over a grid of tiles, and the code that launches them";
  let description = [{
    A *tile* is a small tensor of static shape. A *kernel* is a private
    `func.func` that runs once for each point of a grid. It takes the point's
    number, a pointer to scratch memory, then the operands of its `tile.launch`.
    It computes with `arith`, `math`, `scf` and `tensor.splat` on tiles, and
    reaches memory through a tile of offsets and a tile of mask bits. Whether an
    access is contiguous, strided, uniform or a gather is not stated: the
    vectoriser works it out from how the offsets were computed.

    A public function is an entry point. It allocates, and launches kernels.
  }];
  let dependentDialects = ["LLVM::LLVMDialect", "vector::VectorDialect"];
}

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

def Tile_Tile : StaticShapeTensorOf<[AnySignlessIntegerOrIndex, AnyFloat]>;
def Tile_Numbers : AnyTypeOf<[SignlessIntegerOrIndexLike, FloatLike]>;
def Tile_Offsets : StaticShapeTensorOf<[Index]>;
def Tile_Mask : StaticShapeTensorOf<[I1]>;
def Tile_Buffer : Type<LLVM_AnyPointer.predicate, "pointer",
                       "::mlir::LLVM::LLVMPointerType">,
    BuildableType<"::mlir::LLVM::LLVMPointerType::get($_builder.getContext())">;

class Tile_Like<string tile, string other, string element>
    : OptionalTypesMatchWith<other # " has the shape of " # tile, tile, other,
        "::llvm::cast<::mlir::ShapedType>($_self).clone(" # element # ")">;
class Tile_OffsetsOf<string tile>
    : TypesMatchWith<"offsets have the shape of " # tile, tile, "offsets",
        "::llvm::cast<::mlir::ShapedType>($_self)"
        ".clone(::mlir::IndexType::get($_self.getContext()))">;
class Tile_MaskOf<string tile>
    : Tile_Like<tile, "mask", "::mlir::IntegerType::get($_self.getContext(), 1)">;

//===----------------------------------------------------------------------===//
// In kernels
//===----------------------------------------------------------------------===//

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "Each element's position along one axis";
  let arguments = (ins I64Attr:$axis);
  let results = (outs Tile_Offsets:$result);
  let assemblyFormat = "$axis attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_Op<"load", [
    AttrSizedOperandSegments, Tile_OffsetsOf<"result">, Tile_MaskOf<"result">,
    OptionalTypesMatchWith<"other has the type of the result",
                           "result", "other", "$_self">]> {
  let summary = "Reads a tile";
  let description = [{
    Offsets count elements, and an `i1` takes a byte. Where the mask is clear no
    memory is touched, and the result is `other`, or zero.
  }];
  let arguments = (ins Arg<Tile_Buffer, "", [MemRead]>:$buffer,
                       Tile_Offsets:$offsets, Optional<Tile_Mask>:$mask,
                       Optional<Tile_Tile>:$other);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $buffer `[` $offsets `]` (`if` $mask^)? (`else` $other^)? attr-dict
    `:` type($result)
  }];
}

def Tile_StoreOp : Tile_Op<"store", [
    Tile_OffsetsOf<"value">, Tile_MaskOf<"value">]> {
  let summary = "Writes a tile";
  let description = [{
    Where offsets repeat, the last element in row-major order wins.
  }];
  let arguments = (ins Tile_Tile:$value,
                       Arg<Tile_Buffer, "", [MemWrite]>:$buffer,
                       Tile_Offsets:$offsets, Optional<Tile_Mask>:$mask);
  let assemblyFormat = [{
    $value `,` $buffer `[` $offsets `]` (`if` $mask^)? attr-dict
    `:` type($value)
  }];
}

def Tile_PrefetchOp : Tile_Op<"prefetch"> {
  let summary = "Hints that a byte, which need not exist, will be read soon";
  let arguments = (ins Tile_Buffer:$buffer, Index:$offset);
  let assemblyFormat = "$buffer `[` $offset `]` attr-dict";
}

def Tile_ZerosOp : Tile_Op<"zeros", [Pure]> {
  let summary = "A buffer that holds at least one vector of zeros";
  let description = [{
    A load that is masked off as a whole reads this instead, with no branch.
  }];
  let results = (outs Tile_Buffer:$buffer);
  let assemblyFormat = "attr-dict";
}

def Tile_ReduceOp : Tile_Op<"reduce", [
    Pure, TypesMatchWith<"the last axis becomes 1", "source", "result",
                         "::mlir::linstock::tile::getReducedType($_self)">]> {
  let summary = "Combines the elements of the last axis, in any order";
  let arguments = (ins Vector_CombiningKindAttr:$kind, Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$kind $source attr-dict `:` type($source)";
}

def Tile_DotOp : Tile_Op<"dot", [
    Pure, Elementwise, AllTypesMatch<["lhs", "rhs"]>,
    AllTypesMatch<["sum", "result"]>]> {
  let summary = "One step of a product";
  let description = [{
    Adds to each element of `sum` the products of what the same elements of
    `lhs` and `rhs` hold. `kernel` names a row of the table of micro-kernels,
    which says what that is: with `multiply_add`, one number each, and otherwise
    the bytes of a word.

    A micro-kernel that pairs rows needs `lhs` to be the same along each row,
    and `rhs` down each column. Its sums are of no use until `tile.unpair`.
  }];
  let arguments = (ins StrAttr:$kernel, Tile_Numbers:$lhs, Tile_Numbers:$rhs,
                       Tile_Numbers:$sum);
  let results = (outs Tile_Numbers:$result);
  let assemblyFormat =
      "$kernel $lhs `,` $rhs `,` $sum attr-dict `:` type($lhs) `->` type($sum)";
  let extraClassDeclaration = [{
    const MicroKernel &getMicroKernel() {
      return *MicroKernel::lookup(getKernel());
    }
  }];
  let hasVerifier = 1;
}

def Tile_UnpairOp : Tile_Op<"unpair", [Pure, SameOperandsAndResultType]> {
  let summary = "Puts the sums of a micro-kernel that pairs rows in their places";
  let arguments = (ins 2DTensorOf<[I32]>:$sums);
  let results = (outs 2DTensorOf<[I32]>:$result);
  let assemblyFormat = "$sums attr-dict `:` type($sums)";
}

def Tile_CheckOp : Tile_Op<"check"> {
  let summary = "Ends the call with an error unless every element is set";
  let description = [{
    `kind` is a `linstock_status` of the C ABI. Entry points may check too.
  }];
  let arguments = (ins AnyTypeOf<[I1, Tile_Mask]>:$condition, I32Attr:$kind,
                       StrAttr:$message);
  let assemblyFormat =
      "$condition `,` $kind `,` $message attr-dict `:` type($condition)";
}

def Tile_PrintOp : Tile_Op<"print"> {
  let summary = "Writes to standard output, unbuffered, as `printf` formats";
  let arguments = (ins StrAttr:$format,
                       Variadic<AnyTypeOf<[I32, I64, F64]>>:$values);
  let assemblyFormat = "$format (`(` $values^ `:` type($values) `)`)? attr-dict";
}

//===----------------------------------------------------------------------===//
// In entry points
//===----------------------------------------------------------------------===//

def Tile_AllocateOp : Tile_Op<"allocate"> {
  let summary = "One of the call's numbered blocks of memory";
  let description = [{
    The block keeps its address and contents, unless it has to grow.
  }];
  let arguments = (ins Index:$bytes, DefaultValuedAttr<I64Attr, "0">:$number);
  let results = (outs Tile_Buffer:$buffer);
  let assemblyFormat = "$bytes (`in` $number^)? attr-dict";
}

def Tile_ResultOp : Tile_Op<"result"> {
  let summary = "Memory for one of the call's results";
  let arguments = (ins I64Attr:$position, Variadic<Index>:$sizes);
  let results = (outs Tile_Buffer:$buffer);
  let assemblyFormat = "$position `[` $sizes `]` attr-dict";
}

def Tile_LaunchOp : Tile_Op<"launch", [
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel at each point of a grid, and waits for all";
  let description = [{
    Points run in any order, on any thread, each with `scratch` bytes to itself.
    `flops` and `bytes` say how much work that is, and `note` how a quantised
    product is computed, for profiles.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Index:$grid, Index:$scratch,
                       Index:$flops, Index:$bytes,
                       Variadic<AnyTypeOf<[Tile_Buffer, AnySignlessIntegerOrIndex,
                                           AnyFloat]>>:$arguments,
                       OptionalAttr<StrAttr>:$note);
  let builders = [
    OpBuilder<(ins "StringRef":$kernel, "Value":$grid, "Value":$scratch,
                   "Value":$flops, "Value":$bytes, "ValueRange":$arguments), [{
      build($_builder, $_state, kernel, grid, scratch, flops, bytes, arguments,
            /*note=*/nullptr);
    }]>
  ];
  let assemblyFormat = [{
    $kernel `grid` $grid `scratch` $scratch `work` $flops `,` $bytes
    (`(` $arguments^ `:` type($arguments) `)`)? attr-dict
  }];
}

#endif // LINSTOCK_DIALECT_TILE_TILEOPS_TD
