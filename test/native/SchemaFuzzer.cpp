// Any text parses as a schema whose parts lie within it.

#include "Dialect/Torch/Schema.h"
#include "Dialect/Torch/TorchOps.h"

using namespace mlir;
using namespace mlir::linstock::torch;

static ArrayRef<Type> sampleTypes() {
  static MLIRContext context(MLIRContext::Threading::DISABLED);
  static const SmallVector<Type> types = [] {
    context.loadDialect<TorchDialect>();
    Type tensor = ValueTensorType::get(&context);
    Type optional = OptionalType::get(&context, tensor);
    return SmallVector<Type>{tensor, optional, IntType::get(&context),
                             ListType::get(&context, optional)};
  }();
  return types;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  StringRef text(data, size);
  Schema schema = Schema::parse(text, /*isRandom=*/false);
  (void)schema.isGeneric();
  for (Parameter &parameter :
       llvm::concat<Parameter>(schema.operands, schema.results)) {
    for (StringRef part :
         {parameter.type, parameter.name, parameter.defaultValue})
      if (!text.contains(part))
        llvm::report_fatal_error("a part is not in the schema");
    for (Type type : sampleTypes())
      (void)parameter.accepts(type);
  }
  return 0;
}
