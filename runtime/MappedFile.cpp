#include "runtime/MappedFile.h"

#include <cerrno>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

namespace linstock::runtime {

MappedFile::MappedFile(const std::string &path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status = {};
  void *start = MAP_FAILED;
  if (file >= 0 && fstat(file, &status) == 0)
    start = status.st_size
                ? mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                : nullptr;
  int reason = errno;
  if (file >= 0)
    close(file);
  if (start == MAP_FAILED)
    throw std::system_error(reason, std::generic_category(), path);
  bytes = {static_cast<const char *>(start),
           static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes.empty())
    munmap(const_cast<char *>(bytes.data()), bytes.size());
}

} // namespace linstock::runtime
