linstock_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Codegen)

linstock_sources(
  Emit/ArenaPlan.cpp
  Emit/ExprEmitter.cpp
  Emit/FunctionEmitter.cpp
  Emit/KernelEmitter.cpp
  Emit/ProgramEmitter.cpp
  Emit/TileEmitter.cpp
  LinalgToTiles.cpp
  Lower/Chunk.cpp
  Lower/InlineMath.cpp
  Lower/OrderOps.cpp
  Lower/TilesToABI.cpp
  Lower/TilesToVectors.cpp
  Lower/VectorsToLLVM.cpp
  Nest/Contraction.cpp
  Nest/ElideCopies.cpp
  Nest/Expr.cpp
  Nest/FormKernels.cpp
  Nest/Fuse.cpp
  Nest/Nest.cpp
  Nest/Reader.cpp
  Nest/Schedule.cpp
  Nest/Trace.cpp
  Nest/Weights.cpp
  Passes.cpp
)
