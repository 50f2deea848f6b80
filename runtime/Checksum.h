#ifndef LINSTOCK_RUNTIME_CHECKSUM_H
#define LINSTOCK_RUNTIME_CHECKSUM_H

#include <cstdint>
#include <string_view>

namespace linstock::runtime {

/// zlib's CRC-32, continued from that of the `earlier` bytes. It is written
/// here so that deploying a bundle takes no other library.
uint32_t crc32(std::string_view bytes, uint32_t earlier = 0);

} // namespace linstock::runtime

#endif // LINSTOCK_RUNTIME_CHECKSUM_H
