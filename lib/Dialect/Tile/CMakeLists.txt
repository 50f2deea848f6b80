linstock_tablegen(TileOps.td TileDialect.h.inc -gen-dialect-decls -dialect=tile)
linstock_tablegen(TileOps.td TileDialect.cpp.inc -gen-dialect-defs -dialect=tile)
linstock_tablegen(TileOps.td TileOps.h.inc -gen-op-decls)
linstock_tablegen(TileOps.td TileOps.cpp.inc -gen-op-defs)

linstock_sources(TileOps.cpp)
