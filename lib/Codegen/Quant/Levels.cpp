#include "Codegen/Quant/Levels.h"

#include "Codegen/Nest/Arithmetic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::linstock::codegen {

/// The level at `at`, in the low bits of a word, as `layout` stores it.
static Expr readStored(const Access &at, const LevelLayout &layout, Type word) {
  Type byte = IntegerType::get(word.getContext(), 8);
  Indices guards;
  SymInt room = at.buffer->shape[layout.dim] - 1 - at.indices[layout.dim];
  if (!room.isAtLeast(0))
    guards.push_back(room);
  Expr level = convert(makeLoad(at, guards), byte) +
               makeNumber(byte, static_cast<double>(layout.offset));
  if (layout.nibbleRun)
    level = makeApply<arith::AndIOp>({level, makeNumber(byte, 15)});
  return convert(makePad(guards, level, makeZero(byte)), word,
                 /*isSigned=*/false);
}

Buffer *LevelStore::getWords(NestBuilder &builder, Buffer *levels,
                             const LevelLayout &layout) {
  for (const auto &[known, words] : stored.lookup(levels))
    if (known == layout)
      return words;

  int64_t run = layout.nibbleRun;
  Indices shape = levels->shape;
  SymInt &length = shape[layout.dim];
  length =
      (run ? length.ceilDiv(2 * run) * run : length).ceilDiv(layout.wordBytes);
  Indices at = builder.countersFor(shape);
  Type type =
      IntegerType::get(levels->elementType.getContext(), 8 * layout.wordBytes);
  Expr word;
  for (int64_t byte : llvm::seq(layout.wordBytes)) {
    SymInt first = at[layout.dim] * layout.wordBytes + byte;
    for (int64_t nibble : llvm::seq(run ? 2 : 1)) {
      Access source{levels, at};
      source.indices[layout.dim] =
          run ? first + (first.floorDiv(run) + nibble) * run : first;
      Expr part =
          makeApply<arith::ShLIOp>({readStored(source, layout, type),
                                    makeIndex(8 * byte + 4 * nibble, type)});
      word = word ? makeApply<arith::OrIOp>({word, part}) : part;
    }
  }
  Buffer *words = builder.define(at, word);
  if (words->isConstant)
    stored[levels].emplace_back(layout, words);
  return words;
}

Expr LevelStore::extract(const Node &load) const {
  const auto &[layout, words] = stored.at(load.access.buffer).front();
  Access at = load.access;
  if (at.isIndirect() && at.computed[layout.dim])
    return nullptr;
  int64_t run = layout.nibbleRun, bits = run ? 4 : 8;
  SymInt position = at.indices[layout.dim];
  SymInt byte =
      run ? position.floorDiv(2 * run) * run + position.mod(run) : position;
  SymInt shift = byte.mod(layout.wordBytes) * 8 +
                 (run ? position.floorDiv(run).mod(2) * 4 : 0);
  at.buffer = words;
  at.indices[layout.dim] = byte.floorDiv(layout.wordBytes);

  int64_t width = std::max<int64_t>(32, 8 * layout.wordBytes);
  MLIRContext *context = load.type.getContext();
  Type type = IntegerType::get(context, width),
       i32 = IntegerType::get(context, 32);
  Expr word = convert(makeLoad(at, load.guards), type, /*isSigned=*/false);
  Expr level =
      layout.isSigned
          ? makeApply<arith::ShRSIOp>(
                {makeApply<arith::ShLIOp>(
                     {word, makeIndex(width - bits - shift, type)}),
                 makeIndex(width - bits, type)})
          : makeApply<arith::AndIOp>(
                {makeApply<arith::ShRUIOp>({word, makeIndex(shift, type)}),
                 makeIndex((1 << bits) - 1, type)});
  level = convert(level, i32);
  return layout.offset ? level - makeIndex(layout.offset, i32) : level;
}

} // namespace mlir::linstock::codegen
