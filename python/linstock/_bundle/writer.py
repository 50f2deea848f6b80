"""Writes a bundle's folder.

The library and the weights are named after their contents, and the manifest is replaced last. So
whenever a save is cut short, the manifest that is there names files that are whole.
"""

import contextlib
import fcntl
import json
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
_PAGE_BYTES = 4096
_RUNTIME = Path(__file__).with_name("runtime")
_PARTIAL = ".linstock-partial"


def write_bundle(
    folder: Path, fields: Mapping[str, Any], library: bytes, tensors: Mapping[str, bytes]
) -> None:
    """`fields` go in the manifest. `tensors` start with the packed weights."""
    manifest = {
        "format_version": FORMAT_VERSION,
        "library": f"model-{zlib.crc32(library):08x}.so",
        "library_crc32": zlib.crc32(library),
        **fields,
    }
    checksum = zlib.crc32(_encode(manifest))
    for data in tensors.values():
        checksum = zlib.crc32(data, checksum)
    manifest["weights"] = f"weights-{checksum:08x}.safetensors"
    text = _encode(manifest)

    files: dict[str, Sequence[bytes]] = {
        # First, as it marks the folder as a bundle's.
        "linstock.h": [(_RUNTIME / "linstock.h").read_bytes()],
        manifest["weights"]: [_header(tensors, zlib.crc32(text)), *tensors.values()],
        manifest["library"]: [library],
        **{
            f"runtime/{source.name}": [source.read_bytes()]
            for source in sorted(_RUNTIME.iterdir())
            if source.is_file() and source.name != "linstock.h"
        },
        "manifest.json": [text],
    }
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder) as directory:
        earlier = _claim(folder)
        _replace_all(folder, files, directory)
        for name in earlier - files.keys():
            (folder / name).unlink(missing_ok=True)


def _encode(manifest: Mapping[str, Any]) -> bytes:
    return json.dumps(manifest, indent=1, ensure_ascii=False).encode(errors="replace")


def _header(tensors: Mapping[str, bytes], manifest_crc32: int) -> bytes:
    """That of a safetensors file, padded so that the data can be used where it is mapped."""
    entries: dict[str, Any] = {"__metadata__": {"manifest_crc32": str(manifest_crc32)}}
    end = 0
    for name, data in tensors.items():
        begin, end = end, end + len(data)
        entries[name] = {"dtype": "U8", "shape": [len(data)], "data_offsets": [begin, end]}
    text = json.dumps(entries).encode()
    text += b" " * (-(len(text) + 8) % _PAGE_BYTES)
    return len(text).to_bytes(8, "little") + text


def _claim(folder: Path) -> set[str]:
    """The library and weights of the bundle that is there. Refuses a folder of other files."""
    present = {path.name for path in folder.iterdir()}
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        manifest = json.loads((folder / "manifest.json").read_bytes())
        if manifest["format_version"]:
            return {manifest["library"], manifest["weights"]} & present
    # A first save that was killed leaves its mark, and a damaged bundle still has its header.
    if present and not present & {_PARTIAL, "linstock.h"}:
        raise FileExistsError(f"{str(folder)!r} has other files: save to a new or empty folder")
    return set()


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[int]:
    """Two saves at once would each remove the other's files."""
    directory = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)
        yield directory
    finally:
        os.close(directory)


def _replace_all(folder: Path, files: Mapping[str, Sequence[bytes]], directory: int) -> None:
    """Renames nothing until all is written, and the last file only once the rest are in place."""
    staging = folder / _PARTIAL
    staging.mkdir(exist_ok=True)
    partial = {name: staging / Path(name).name for name in files}
    try:
        for name, parts in files.items():
            with partial[name].open("wb") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
        (folder / "runtime").mkdir(exist_ok=True)
        *first, last = files
        for names in (first, [last]):
            for name in names:
                partial[name].replace(folder / name)
            os.fsync(directory)
    finally:
        shutil.rmtree(staging)
