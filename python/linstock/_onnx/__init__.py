"""Reads ONNX models, and writes them in the torch dialect. Nothing here imports PyTorch."""

import importlib.util

if importlib.util.find_spec("onnx") is None:
    raise ModuleNotFoundError("an ONNX model needs onnx: pip install 'linstock[onnx]'", name="onnx")
