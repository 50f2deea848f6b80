// Any text is refused, or else prints as text that reads back the same.

#include "Driver/Limits.h"
#include "Driver/Registration.h"

#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringExtras.h"

#include <random>

using namespace mlir;

/// Making a context is slow, but one never frees its types and attributes.
static MLIRContext *recentContext() {
  constexpr int kUses = 2000;
  static std::unique_ptr<MLIRContext> context;
  if (static int uses = 0; uses++ % kUses == 0) {
    DialectRegistry registry;
    linstock::registerDialects(registry);
    context = std::make_unique<MLIRContext>(registry,
                                            MLIRContext::Threading::DISABLED);
    context->loadAllAvailableDialects();
    context->getDiagEngine().registerHandler([](Diagnostic &) {});
  }
  return context.get();
}

static std::optional<std::string> reprint(const std::string &text,
                                          MLIRContext *context) {
  OwningOpRef<ModuleOp> module =
      linstock::parseWithinLimits({text, "input"}, context);
  if (!module || failed(verify(*module)))
    return std::nullopt;
  std::string printed;
  llvm::raw_string_ostream os(printed);
  module->print(os, OpPrintingFlags().assumeVerified());
  return printed;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  MLIRContext *context = recentContext();
  std::optional<std::string> printed = reprint({data, size}, context);
  // MLIR has no spelling for an empty name.
  if (!printed || StringRef(*printed).contains("<<INVALID EMPTY SYMBOL>>"))
    return 0;
  std::optional<std::string> again = reprint(*printed, context);
  // A context renames a resource that it already has.
  if (!again ||
      (again != printed && !StringRef(*printed).contains("resource<")))
    llvm::report_fatal_error("this does not read back:\n" + Twine(*printed));
  return 0;
}

/// Splits into words and single other characters.
static SmallVector<StringRef> tokenize(StringRef text) {
  SmallVector<StringRef> tokens;
  while (!text.empty()) {
    StringRef word = text.take_while([](char c) {
      return llvm::isAlnum(c) || StringRef("_.%!@").contains(c);
    });
    tokens.push_back(word.empty() ? text.take_front() : word);
    text = text.drop_front(tokens.back().size());
  }
  return tokens;
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t room);

/// Changes to bytes seldom get past the parser, so most of these are to tokens.
extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t room,
                                          unsigned seed) {
  // NOLINTEND(readability-identifier-naming)
  static constexpr std::array kNumbers{"0",
                                       "1",
                                       "-1",
                                       "7",
                                       "4294967296",
                                       "9223372036854775807",
                                       "-9223372036854775808"};
  std::minstd_rand random(seed);
  SmallVector<StringRef> tokens = tokenize({data, size});
  if (tokens.empty() || random() % 4 == 0)
    return LLVMFuzzerMutate(data, size, room);
  size_t place = random() % tokens.size();
  if (random() % 4 == 0) {
    size_t end = std::min(place + 1 + random() % 8, tokens.size());
    tokens.erase(tokens.begin() + place, tokens.begin() + end);
  } else if (llvm::isDigit(tokens[place].front())) {
    tokens[place] = kNumbers[random() % kNumbers.size()];
  } else {
    // One that starts alike is likely to be of the same kind.
    bool takesAny = random() % 8 == 0;
    auto alike = llvm::filter_to_vector(tokens, [&](StringRef token) {
      return takesAny || token.front() == tokens[place].front();
    });
    tokens[place] = alike[random() % alike.size()];
  }
  return llvm::join(tokens, "").copy(data, room);
}
