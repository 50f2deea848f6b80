linstock_tablegen(HexagonOps.td HexagonDialect.h.inc -gen-dialect-decls -dialect=hexagon)
linstock_tablegen(HexagonOps.td HexagonDialect.cpp.inc -gen-dialect-defs -dialect=hexagon)
linstock_tablegen(HexagonOps.td HexagonTypes.h.inc -gen-typedef-decls -typedefs-dialect=hexagon)
linstock_tablegen(HexagonOps.td HexagonTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=hexagon)
linstock_tablegen(HexagonOps.td HexagonOps.h.inc -gen-op-decls)
linstock_tablegen(HexagonOps.td HexagonOps.cpp.inc -gen-op-defs)

linstock_sources(HexagonOps.cpp)
