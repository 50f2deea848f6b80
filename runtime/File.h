#ifndef LINSTOCK_RUNTIME_FILE_H
#define LINSTOCK_RUNTIME_FILE_H

#include <cstdint>
#include <string>
#include <string_view>

namespace linstock::runtime {

/// A file that is read from start to end. It is never mapped: touching a mapped
/// page raises SIGBUS once another process has truncated the file, as `cp`
/// does. Its methods throw `std::runtime_error`.
class File {
public:
  explicit File(const std::string &path);
  File(const File &) = delete;
  File &operator=(const File &) = delete;
  ~File();

  uint64_t bytesLeft() const { return left; }
  void read(void *destination, uint64_t bytes);
  std::string read(uint64_t bytes);
  std::string readAll() { return read(left); }

private:
  std::string path;
  int descriptor;
  uint64_t left = 0;
};

/// A file in memory that no other process can write to, for `dlopen` to map.
class PrivateFile {
public:
  explicit PrivateFile(std::string_view contents);
  PrivateFile(const PrivateFile &) = delete;
  PrivateFile &operator=(const PrivateFile &) = delete;
  ~PrivateFile();

  /// Empty where the system offers no such files, as in a chroot with no /proc.
  const std::string &getPath() const { return path; }

private:
  int descriptor;
  std::string path;
};

} // namespace linstock::runtime

#endif // LINSTOCK_RUNTIME_FILE_H
