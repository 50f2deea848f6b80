linstock_tablegen(TorchOps.td TorchDialect.h.inc -gen-dialect-decls)
linstock_tablegen(TorchOps.td TorchDialect.cpp.inc -gen-dialect-defs)
linstock_tablegen(TorchOps.td TorchTypes.h.inc -gen-typedef-decls -typedefs-dialect=torch)
linstock_tablegen(TorchOps.td TorchTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=torch)
linstock_tablegen(TorchOps.td TorchOps.h.inc -gen-op-decls)
linstock_tablegen(TorchOps.td TorchOps.cpp.inc -gen-op-defs)

linstock_sources(
  AtenOp.cpp
  ControlFlowOps.cpp
  DType.cpp
  Schema.cpp
  TorchOps.cpp
  TorchTypes.cpp
  VerifyBackendContract.cpp
)
