#include "runtime/Call.h"

#include <chrono>

namespace linstock::runtime {

Call::Call(const Signature &signature, int threads)
    : linstock_call(), signature(signature), team(threads), scratch(threads) {
  launch = [](linstock_call *call, linstock_function *kernel,
              const linstock_slot *slots, int64_t number, int64_t grid,
              int64_t scratchBytes, int64_t flops, int64_t bytes) -> int64_t {
    using Clock = std::chrono::steady_clock;
    auto &self = *static_cast<Call *>(call);
    Clock::time_point start = self.profile ? Clock::now() : Clock::time_point();
    if (!self.launchKernel(kernel, slots, grid, scratchBytes,
                           isWorthSharing(grid, flops, bytes))) {
      self.site = &self.signature.sites[number];
      return 0;
    }
    if (self.profile)
      self.profile->push_back(
          {number, flops, bytes,
           std::chrono::duration<double>(Clock::now() - start).count()});
    return 1;
  };
  allocate = [](linstock_call *call, int64_t block, int64_t bytes) {
    auto &self = *static_cast<Call *>(call);
    self.arena.resize(std::max<size_t>(self.arena.size(), block + 1));
    return self.reserve(self.arena[block], bytes);
  };
  result = [](linstock_call *call, int64_t position,
              const linstock_slot *sizes) {
    return static_cast<Call *>(call)->allocateResult(position, sizes);
  };
  fail = [](linstock_call *call, int64_t reason, const char *text) {
    static_cast<Call *>(call)->record(static_cast<linstock_status>(reason),
                                      text);
  };
}

void Call::record(linstock_status reason, const char *text) {
  if (linstock_status ok = LINSTOCK_OK;
      status.compare_exchange_strong(ok, reason))
    message = text;
}

void *Call::reserve(Block &block, int64_t bytes) {
  void *memory = block.reserve(bytes);
  if (!memory)
    record(LINSTOCK_MEMORY_ERROR, "not enough memory for this call");
  return memory;
}

void *Call::allocateResult(int64_t position, const linstock_slot *sizes) {
  const TensorSpec &spec = signature.results[position];
  Result &made = results[position];
  int64_t bytes = spec.elementBytes;
  bool fits = true;
  for (size_t dim = 0; dim < spec.shape.size(); ++dim) {
    made.shape.push_back(sizes[dim].integer);
    if (made.shape.back() < 0) {
      record(LINSTOCK_VALUE_ERROR, "a result would have a negative size");
      return nullptr;
    }
    fits &= !__builtin_mul_overflow(bytes, made.shape.back(), &bytes);
  }
  return reserve(made.memory, fits ? bytes : -1);
}

bool Call::launchKernel(linstock_function *kernel, const linstock_slot *slots,
                        int64_t grid, int64_t scratchBytes, bool share) {
  for (Block &block : scratch)
    if (scratchBytes && !reserve(block, scratchBytes))
      return false;
  auto body = [&](int64_t begin, int64_t end, int member) {
    for (int64_t point = begin; point < end; ++point)
      kernel(this, slots, point, scratch[member].data());
  };
  if (share && team.size() > 1)
    team.parallelFor(grid, std::ref(body));
  else
    body(0, grid, 0);
  return status == LINSTOCK_OK;
}

std::vector<Result> Call::run(linstock_function *function,
                              const linstock_slot *slots,
                              std::vector<Timing> *timings) {
  results = std::vector<Result>(signature.results.size());
  profile = timings;
  status = LINSTOCK_OK;
  site = nullptr;
  team.assemble([&] { function(this, slots, 0, nullptr); });
  std::vector<Result> made = std::move(results);
  if (status == LINSTOCK_OK)
    return made;
  std::string text = message;
  if (site && !site->lines.empty())
    text += " (at " + site->lines.front() + ")";
  throw Error(status, text);
}

int64_t Call::arenaBytes() const {
  int64_t bytes = 0;
  for (const std::vector<Block> *blocks : {&arena, &scratch})
    for (const Block &block : *blocks)
      bytes += block.size();
  return bytes;
}

} // namespace linstock::runtime
