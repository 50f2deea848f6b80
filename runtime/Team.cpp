#include "runtime/Team.h"

#include "runtime/Workers.h"

namespace linstock::runtime {

void Team::assemble(const std::function<void()> &lead) {
  joined = 0;
  dismissed = false;
  runWithHelpers(
      size() - 1,
      [&] {
        lead();
        dismissed = true;
      },
      [&] {
        int member = ++joined;
        for (Backoff backoff; !dismissed; backoff.pause())
          if (work(member))
            backoff = {};
      });
}

bool Team::work(int member) {
  int64_t done = 0;
  for (int other = 0; other < size(); ++other) {
    std::atomic<Range> &share = shares[(member + other) % size()].left;
    for (Range left = share; left.begin < left.end;) {
      uint32_t units = std::max((left.end - left.begin) / 8, 1U);
      uint32_t begin = other ? left.end - units : left.begin;
      Range rest =
          other ? Range{left.begin, begin} : Range{begin + units, left.end};
      if (!share.compare_exchange_weak(left, rest))
        continue;
      (*body)(begin *grain, std::min((begin + units) * grain, count), member);
      done += units;
      left = share;
    }
  }
  if (done)
    unfinished -= done;
  return done;
}

void Team::parallelFor(int64_t loopCount, const Body &loopBody) {
  body = &loopBody;
  count = loopCount;
  grain = count / INT32_MAX + 1;
  int64_t units = (count + grain - 1) / grain;
  unfinished = units;
  auto start = [&](int member) {
    return static_cast<uint32_t>((units * member + size() - 1) / size());
  };
  for (int member = size(); member-- > 0;)
    shares[member].left = Range{start(member), start(member + 1)};
  work(0);
  for (Backoff backoff; unfinished;)
    backoff.pause();
}

} // namespace linstock::runtime
