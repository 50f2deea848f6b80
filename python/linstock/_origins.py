"""Where a kernel came from: "file:line", or a node of an ONNX graph."""

from pathlib import PurePath


def without_folders(origin: str) -> str:
    """A node's name often looks like a path, but is kept whole."""
    is_line = origin.rpartition(":")[2].isdigit()
    return PurePath(origin).name if is_line else origin
