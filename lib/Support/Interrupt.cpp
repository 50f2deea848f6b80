#include "Support/Interrupt.h"

bool (*mlir::linstock::isInterrupted)() = [] { return false; };
