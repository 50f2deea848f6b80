"""The Triton back end.

Triton imports `compiler` and `driver` in every process that imports it, so they load neither MLIR
nor PyTorch until they are used.
"""

NAME = "linstock"
