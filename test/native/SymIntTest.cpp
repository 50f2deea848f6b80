// Builds random expressions both as `SymInt`s and on plain integers. Whatever
// the canonical form simplifies or proves must hold for the integers.

#include "Support/SymInt.h"

#include "llvm/Support/MathExtras.h"

#include <random>

using mlir::linstock::SymInt;

namespace {

/// An expression, and its value at each of the trial's points.
struct Sample {
  SymInt symbolic;
  std::vector<int64_t> values;
};

class Trial {
public:
  explicit Trial(unsigned seed);
  /// Returns the first property that fails, or null.
  const char *run();

  /// What the properties are about.
  Sample a, b;

private:
  static constexpr size_t kPoints = 24;

  int64_t draw(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() % (most - least + 1));
  }
  void addVariable(const SymInt &variable,
                   llvm::function_ref<int64_t(size_t)> valueAt);
  Sample drawExpression(int depth);
  int64_t evaluate(const SymInt &expression, size_t point) const;
  const char *checkAt(size_t point);

  std::mt19937 random;
  std::vector<Sample> variables;
};

} // namespace

void Trial::addVariable(const SymInt &variable,
                        llvm::function_ref<int64_t(size_t)> valueAt) {
  Sample sample{variable, {}};
  for (size_t point = 0; point < kPoints; ++point)
    sample.values.push_back(valueAt(point));
  variables.push_back(std::move(sample));
}

Trial::Trial(unsigned seed) : random(seed) {
  addVariable(SymInt::symbol(1), [&](size_t) { return draw(1, 9); });
  addVariable(SymInt::symbol(0, 5), [&](size_t) { return draw(0, 5); });
  addVariable(SymInt::symbol(), [&](size_t) { return draw(-9, 9); });
  addVariable(SymInt::counter(variables[0].symbolic), [&](size_t point) {
    return draw(0, variables[0].values[point] - 1);
  });
  for (int64_t extent : {4, 6})
    addVariable(SymInt::counter(extent),
                [&](size_t) { return draw(0, extent - 1); });
}

Sample Trial::drawExpression(int depth) {
  if (depth == 0 || draw(0, 5) == 0) {
    if (draw(0, 2) != 0)
      return variables[draw(0, std::ssize(variables) - 1)];
    int64_t number = draw(-3, 12);
    return {number, std::vector(kPoints, number)};
  }
  Sample x = drawExpression(depth - 1), y = drawExpression(depth - 1);
  auto combine = [&](const SymInt &symbolic, auto plain) {
    std::ranges::transform(x.values, y.values, x.values.begin(), plain);
    return Sample{symbolic, x.values};
  };
  const SymInt &p = x.symbolic, &q = y.symbolic;
  auto floorDiv = [](int64_t m, int64_t n) {
    return llvm::divideFloorSigned(m, n);
  };
  // Dividing by zero has no defined value.
  switch (draw(0, llvm::is_contained(y.values, 0) ? 4 : 7)) {
  case 0:
    return combine(p + q, std::plus());
  case 1:
    return combine(p - q, std::minus());
  case 2:
    return combine(p * q, std::multiplies());
  case 3:
    return combine(SymInt::min(p, q), std::ranges::min);
  case 4:
    return combine(SymInt::max(p, q), std::ranges::max);
  case 5:
    return combine(p.floorDiv(q), floorDiv);
  case 6:
    return combine(p.ceilDiv(q),
                   [&](int64_t m, int64_t n) { return -floorDiv(-m, n); });
  default:
    return combine(
        p.mod(q), [&](int64_t m, int64_t n) { return m - n * floorDiv(m, n); });
  }
}

int64_t Trial::evaluate(const SymInt &expression, size_t point) const {
  auto valueOf = [&](const SymInt &variable) -> SymInt {
    return std::ranges::find(variables, variable, &Sample::symbolic)
        ->values[point];
  };
  return expression.substitute(valueOf).constant().value();
}

const char *Trial::checkAt(size_t point) {
  int64_t x = a.values[point], y = b.values[point];
  if (evaluate(a.symbolic, point) != x)
    return "a has the wrong value";
  if (a.symbolic == b.symbolic && x != y)
    return "a == b is claimed";
  if (a.symbolic.isAtLeast(b.symbolic) && x < y)
    return "a >= b is claimed";
  if (y != 0 && a.symbolic.isMultipleOf(b.symbolic) && x % y != 0)
    return "a is claimed to be a multiple of b";
  for (const Sample &variable : variables) {
    std::optional<SymInt> stride = a.symbolic.strideOf(variable.symbolic);
    if (stride &&
        (a.symbolic - *stride * variable.symbolic).dependsOn(variable.symbolic))
      return "a is claimed to be linear";
  }
  return nullptr;
}

const char *Trial::run() {
  a = drawExpression(3);
  b = drawExpression(2);
  if (a.symbolic + b.symbolic - b.symbolic != a.symbolic ||
      a.symbolic * b.symbolic != b.symbolic * a.symbolic)
    return "the form is not canonical";
  for (size_t point = 0; point < kPoints; ++point)
    if (const char *fault = checkAt(point))
      return fault;
  return nullptr;
}

int main() {
  constexpr unsigned kSeeds = 20000;
  unsigned failures = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Trial trial(seed);
    if (const char *fault = trial.run()) {
      llvm::errs() << "seed " << seed << ": " << fault
                   << "\n  a = " << trial.a.symbolic
                   << "\n  b = " << trial.b.symbolic << '\n';
      ++failures;
    }
  }
  return failures != 0;
}
