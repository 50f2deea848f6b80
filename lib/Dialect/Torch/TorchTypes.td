#ifndef LINSTOCK_DIALECT_TORCH_TORCHTYPES_TD
#define LINSTOCK_DIALECT_TORCH_TORCHTYPES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Torch_Dialect : Dialect {
  let name = "torch";
  let summary = "PyTorch programs, with PyTorch's types and operators";
  let cppNamespace = "::mlir::linstock::torch";
  let hasCanonicalizer = 1;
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

def Torch_Any : Torch_Type<"Any", "any", "any value">;
def Torch_Bool : Torch_Type<"Bool", "bool", "Python's bool">;
def Torch_Complex : Torch_Type<"Complex", "complex", "Python's complex">;
def Torch_Device : Torch_Type<"Device", "Device", "a torch.device">;
def Torch_Float : Torch_Type<"Float", "float", "Python's float">;
def Torch_Generator : Torch_Type<"Generator", "Generator", "a torch.Generator">;
def Torch_Int : Torch_Type<"Int", "int", "Python's int, in 64 bits">;
def Torch_None : Torch_Type<"None", "none", "Python's None">;
def Torch_Number : Torch_Type<"Number", "number", "a bool, an int or a float">;
def Torch_String : Torch_Type<"String", "str", "Python's str">;

// The dtypes of quantised tensors.
def Torch_QInt8 : Torch_Type<"QInt8", "qint8", "torch.qint8">;
def Torch_QUInt8 : Torch_Type<"QUInt8", "quint8", "torch.quint8">;
def Torch_QInt16 : Torch_Type<"QInt16", "qint16", "a quantised 16-bit integer">;
def Torch_QInt32 : Torch_Type<"QInt32", "qint32", "torch.qint32">;

class Torch_Container<string name, string keyword, string about>
    : Torch_Type<name, keyword, about> {
  let parameters = (ins "Type":$elementType);
  let assemblyFormat = "`<` custom<BareType>($elementType) `>`";
}

def Torch_List : Torch_Container<"List", "list", "a list">;
def Torch_Optional : Torch_Container<"Optional", "optional", "a value or None">;

def Torch_Tuple : Torch_Type<"Tuple", "tuple", "a tuple"> {
  let parameters = (ins ArrayRefParameter<"Type">:$elementTypes);
  let hasCustomAssemblyFormat = 1;
}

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

def Torch_MutableTensor
    : Torch_Type<"MutableTensor", "tensor", "a tensor that may be written, and may have views"> {
  let description = "Written like `!torch.vtensor`: `!torch.tensor<[?,3],f32>`.";
  let parameters = (ins "ValueTensorType":$contents);
  let hasCustomAssemblyFormat = 1;
}

def Torch_AnyTensor : AnyTypeOf<[Torch_ValueTensor, Torch_MutableTensor]>;

#endif // LINSTOCK_DIALECT_TORCH_TORCHTYPES_TD
