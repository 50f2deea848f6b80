#ifndef LINSTOCK_CODEGEN_NEST_PACKER_H
#define LINSTOCK_CODEGEN_NEST_PACKER_H

#include "Codegen/Nest/Program.h"

namespace mlir::linstock::codegen {

/// Copies operands into the order in which a nest reads them: in panels as wide
/// as its tile, the last one filled with zeros. A weight that several nests
/// read alike is packed once.
class Packer {
public:
  explicit Packer(Program &program) : program(program) {}

  /// Returns the load that replaces `operand`. If that needs a new nest, it is
  /// put just before `nest` and passed to `schedule`. `moreLoops` are counters
  /// that `operand` uses and the nest lacks.
  Expr pack(Nests &nests, Nests::iterator nest, const Expr &operand,
            function_ref<void(Nests::iterator)> schedule,
            ArrayRef<SymInt> moreLoops = {});

  /// The same for one load, whose panels hold no element twice.
  Expr packLoad(Nests &nests, Nests::iterator nest, Access access,
                function_ref<void(Nests::iterator)> schedule);

  /// Makes gathers from a weight read its panels, so that a table which is also
  /// a matrix, as tied embeddings are, is stored once.
  void gatherFromPanels();

private:
  /// What a weight's panels hold: the element `source`, in terms of `axes`,
  /// is at the panels' indices `axes`, with the one at `lane` split in two.
  struct Packing {
    Access source;
    Buffer *panels;
    size_t lane;
    SymInt columns;
  };

  ArrayRef<SymInt> getAxes(size_t count);
  std::optional<Access> throughPanels(const Access &gather);

  Program &program;
  Indices axes;
  DenseMap<const Buffer *, SmallVector<Packing, 1>> packings;
};

} // namespace mlir::linstock::codegen

#endif // LINSTOCK_CODEGEN_NEST_PACKER_H
