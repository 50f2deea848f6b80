#ifndef LINSTOCK_DIALECT_TORCH_TORCHTYPES_TD
#define LINSTOCK_DIALECT_TORCH_TORCHTYPES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Torch_Dialect : Dialect {
  let name = "torch";
  let summary = "PyTorch programs, with PyTorch's types and operators";
  let cppNamespace = "::mlir::linstock::torch";
  let hasConstantMaterializer = 1;
  let extraClassDeclaration = [{
    Type parseType(DialectAsmParser &parser) const override;
    void printType(Type type, DialectAsmPrinter &printer) const override;

  private:
    void registerTypes();
    void registerAtenOps();

    TypeIDAllocator atenTypeIDs;
  }];
}

class Torch_Type<string name, string keyword, string about>
    : TypeDef<Torch_Dialect, name> {
  let mnemonic = keyword;
  let summary = about;
}

def Torch_Bool : Torch_Type<"Bool", "bool", "Python's bool">;
def Torch_Device : Torch_Type<"Device", "Device", "a torch.device">;
def Torch_Float : Torch_Type<"Float", "float", "Python's float">;
def Torch_Int : Torch_Type<"Int", "int", "Python's int, in 64 bits">;
def Torch_None : Torch_Type<"None", "none", "Python's None">;
def Torch_String : Torch_Type<"String", "str", "Python's str">;

class Torch_Container<string name, string keyword, string about>
    : Torch_Type<name, keyword, about> {
  let parameters = (ins "Type":$elementType);
  let assemblyFormat = "`<` custom<BareType>($elementType) `>`";
}

def Torch_List : Torch_Container<"List", "list", "a list">;
def Torch_Optional : Torch_Container<"Optional", "optional", "a value or None">;

def Torch_ValueTensor
    : Torch_Type<"ValueTensor", "vtensor", "a tensor that is never written"> {
  let description = [{
    `!torch.vtensor<[?,3],f32>`. An unknown rank is `*` and an unknown dtype is
    `unk`; with both unknown the type is `!torch.vtensor`. Integers state their
    signedness, and `torch.bool` is `i1`.
  }];
  let parameters = (ins "bool":$ranked, ArrayRefParameter<"int64_t">:$shape,
                        "Type":$dtype);
  let builders = [
    TypeBuilder<(ins), [{ return $_get($_ctxt, false, ArrayRef<int64_t>(), Type()); }]>
  ];
  let hasCustomAssemblyFormat = 1;
}

#endif // LINSTOCK_DIALECT_TORCH_TORCHTYPES_TD
