#ifndef LINSTOCK_RUNTIME_MAPPEDFILE_H
#define LINSTOCK_RUNTIME_MAPPEDFILE_H

#include <string>
#include <string_view>

namespace linstock::runtime {

/// A file's contents, read as they are touched.
class MappedFile {
public:
  /// Throws `std::system_error`.
  explicit MappedFile(const std::string &path);
  MappedFile(const MappedFile &) = delete;
  MappedFile &operator=(const MappedFile &) = delete;
  ~MappedFile();

  std::string_view contents() const { return bytes; }

private:
  std::string_view bytes;
};

} // namespace linstock::runtime

#endif // LINSTOCK_RUNTIME_MAPPEDFILE_H
