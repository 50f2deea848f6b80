#include "runtime/Memory.h"

#include "runtime/abi.h"

#include <algorithm>
#include <sys/mman.h>

namespace linstock::runtime {

void *Block::reserve(int64_t bytes) noexcept {
  constexpr int64_t kHugePage = 2 << 20;
  if (bytes < 0)
    return nullptr;
  if (memory && bytes <= capacity)
    return data();
  *this = {};
  void *pointer = nullptr;
  bool isHuge = bytes >= kHugePage;
  if (posix_memalign(&pointer, isHuge ? kHugePage : LINSTOCK_ALIGNMENT,
                     std::max<int64_t>(bytes, 1)))
    return nullptr;
#ifdef MADV_HUGEPAGE
  if (isHuge)
    madvise(pointer, bytes, MADV_HUGEPAGE);
#endif
  memory.reset(pointer);
  capacity = bytes;
  return pointer;
}

} // namespace linstock::runtime
