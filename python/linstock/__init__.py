"""An MLIR compiler for PyTorch models."""
