"""Reads a model's file. PyTorch is imported only for one that is not IR."""

from __future__ import annotations

import os
import sys
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeGuard

from linstock._errors import CompileError

if TYPE_CHECKING:
    from torch.export import ExportedProgram

    from linstock._onnx.files import OnnxSource


def suffix_of(path: str | os.PathLike[str]) -> str:
    return Path(path).suffix.lower()


def is_onnx(source: object) -> TypeGuard[OnnxSource]:
    if isinstance(source, str | os.PathLike):
        return suffix_of(source) == ".onnx"
    return isinstance(source, getattr(sys.modules.get("onnx"), "ModelProto", ()))


def load_exported(path: str | os.PathLike[str]) -> ExportedProgram:
    """What `torch.export.save` wrote."""
    name = repr(os.fspath(path))
    with Path(path).open("rb") as file:
        _check_archive(file, name)
        import torch

        from linstock._importer.environment import exclusive, held_logs

        file.seek(0)
        with exclusive, held_logs() as logs:
            try:
                return torch.export.load(file)
            except Exception as error:
                # PyTorch logs the first error, and raises another that only points to the log.
                cause = next((log.exc_info[1] for log in logs if log.exc_info), error)
                raise CompileError(
                    f"PyTorch {torch.__version__} can't read {name}: {cause}\n"
                    "note: if a newer PyTorch wrote it, upgrade, or export it again with this one"
                ) from error


def _check_archive(file: BinaryIO, name: str) -> None:
    """PyTorch's own reader ignores the checksums."""
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            # `torch.serialization.set_crc32_options(False)` leaves them all at zero.
            damaged = archive.testzip() if any(entry.CRC for entry in entries) else None
    except Exception as error:  # A damaged directory raises nearly anything.
        raise CompileError(
            f"{name} is not a .pt2 from torch.export.save, or is damaged: {error}"
        ) from None
    if damaged:
        raise CompileError(f"{name} is damaged: {damaged!r} does not match its checksum")
    # `torch.save` writes archives too.
    if not any(entry.filename.endswith(".json") for entry in entries):
        raise CompileError(f"{name} is not a .pt2 from torch.export.save")
