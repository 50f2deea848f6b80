#include "Driver/Limits.h"
#include "Driver/Registration.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::linstock::registerDialects(registry);
  mlir::linstock::registerPasses();
  auto [input, output] = mlir::registerAndParseCLIOptions(
      argc, argv, "Linstock's pass driver\n", registry);
  // A pipe can be read only once.
  if (llvm::sys::fs::is_regular_file(input)) {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    if (auto file = llvm::MemoryBuffer::getFile(input);
        file && failed(mlir::linstock::checkText(**file, &context)))
      return EXIT_FAILURE;
  }
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, input, output, registry));
}
