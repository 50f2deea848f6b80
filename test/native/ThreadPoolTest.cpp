// Drives the runtime's threads with kernels that are written in C++, so that
// TSan sees their loads and stores. A generated kernel's are hidden from it.

#include "runtime/Bundle.h"

#include <cstdio>
#include <numeric>
#include <thread>

using namespace linstock::runtime;

constexpr int kCallers = 8, kCalls = 300, kRounds = 5;

static void expect(bool holds, const char *what) {
  if (holds)
    return;
  std::fprintf(stderr, "expected %s\n", what);
  std::exit(EXIT_FAILURE);
}

/// Slots: the source, the destination, their size, and a point to fail at.
/// Reversing makes each thread read what another wrote.
static void addOneReversed(linstock_call *call, const linstock_slot *slots,
                           int64_t point, void *scratch) {
  auto &held = *static_cast<int64_t *>(scratch);
  held = static_cast<int64_t *>(slots[0].pointer)[slots[2].integer - 1 - point];
  static_cast<int64_t *>(slots[1].pointer)[point] = held + 1;
  if (point >= slots[3].integer)
    call->fail(call, LINSTOCK_INDEX_ERROR, "failed as asked");
}

static void launch(linstock_call *call, const void *from, void *to,
                   int64_t size, int64_t failAt) {
  enum Base : int64_t { Zero, Kernel, From, To };
  std::array<linstock_slot, 4> bases{
      {{0},
       {.pointer = reinterpret_cast<void *>(addOneReversed)},
       {.pointer = const_cast<void *>(from)},
       {.pointer = to}}};
  std::array<linstock_operand, 4> arguments{
      {{From, 0}, {To, 0}, {Zero, size}, {Zero, failAt}}};
  linstock_launch next{.site = 0,
                       .argument_count = arguments.size(),
                       .kernel = {Kernel, 0},
                       .grid = {Zero, size},
                       .scratch_bytes = {Zero, sizeof(int64_t)},
                       .flops = {Zero, 0},
                       .bytes = {Zero, 1 << 30}};
  call->launch(call, &next, 1, arguments.data(), bases.data());
}

/// Slots: the numbers, their size, and a point to fail at.
static void entry(linstock_call *call, const linstock_slot *slots, int64_t,
                  void *) {
  int64_t size = slots[1].integer;
  void *arena = call->allocate(call, 0, size * int64_t(sizeof(int64_t)));
  for (int round = 0; round < kRounds; ++round) {
    launch(call, slots[0].pointer, arena, size, slots[2].integer);
    launch(call, arena, slots[0].pointer, size, slots[2].integer);
  }
}

static void callKernels(int caller) {
  const Signature signature{{}, {}, 0, {Site()}};
  Call call(signature, 1 + caller % 4);
  for (int turn = 0; turn < kCalls; ++turn) {
    int64_t size = 2 + (turn * 37 + caller) % 400;
    std::vector<int64_t> numbers(size), expected(size);
    std::iota(numbers.begin(), numbers.end(), 0);
    std::iota(expected.begin(), expected.end(), 2 * kRounds);
    bool shouldFail = turn % 7 == 0, hasFailed = false;
    std::array<linstock_slot, 3> slots{
        {{.pointer = numbers.data()}, {size}, {shouldFail ? size / 2 : size}}};
    try {
      call.run(entry, slots.data());
    } catch (const Error &) {
      hasFailed = true;
    }
    expect(hasFailed == shouldFail, "an error to reach its own caller alone");
    expect(numbers == expected, "each point to run once");
  }
}

/// The callers share the bundle's idle calls, and its state.
static void callBundle(Bundle &bundle, int caller) {
  std::vector<int64_t> shape{caller + 2, 4};
  for (int turn = 0; turn < kCalls; ++turn) {
    std::vector<float> x(shape[0] * shape[1]);
    float gain = 2;
    std::vector<Argument> arguments{{x.data(), "float32", shape},
                                    {&gain, "float32", {}}};
    std::vector<Result> results = bundle.session->run(0, arguments);
    expect(results[0].shape[0] == shape[0], "a result of the caller's size");
  }
}

int main() {
  Bundle bundle = Bundle::load(LINSTOCK_BUNDLE, 2);
  std::vector<std::jthread> callers;
  callers.reserve(kCallers);
  for (int caller = 0; caller < kCallers; ++caller)
    callers.emplace_back([&, caller] {
      callKernels(caller);
      callBundle(bundle, caller);
    });
}
