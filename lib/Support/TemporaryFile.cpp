#include "Support/TemporaryFile.h"

#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

namespace mlir::linstock {

llvm::Error TemporaryFile::create(llvm::StringRef contents) {
  // The name is long because `dlopen` takes two files of one name to be one.
  llvm::SmallString<128> pattern;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, pattern);
  llvm::sys::path::append(pattern, "linstock-%%%%%%%%%%%%%%%%");
  int descriptor = -1;
  std::error_code problem = llvm::sys::fs::createUniqueFile(
      pattern, descriptor, name, llvm::sys::fs::OF_None,
      llvm::sys::fs::owner_read | llvm::sys::fs::owner_write);
  if (!problem) {
    remover.setFile(name);
    llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/true);
    os << contents;
    os.close();
    problem = os.error();
    os.clear_error();
  }
  return problem ? llvm::createFileError(name, problem)
                 : llvm::Error::success();
}

llvm::Expected<std::string> TemporaryFile::read() const {
  auto buffer = llvm::MemoryBuffer::getFile(name);
  if (!buffer)
    return llvm::createFileError(name, buffer.getError());
  return (*buffer)->getBuffer().str();
}

} // namespace mlir::linstock
