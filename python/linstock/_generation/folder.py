"""A saved language model: a bundle, the files of Transformers, and a description that ties them."""

import dataclasses
import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from linstock._bundle.loaded import load
from linstock._generation.decoder import Decoder
from linstock._generation.traits import Traits

DESCRIPTION = "language_model.json"
_FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Description:
    model_class: str
    quantize: str | None
    traits: Traits


def is_saved_model(folder: Path) -> bool:
    return (folder / DESCRIPTION).is_file()


def write(folder: Path, program: Any, description: Description, files: Mapping[str, bytes]) -> None:
    """`files` are those of the config and the tokenizer."""
    earlier = _own_files(folder)
    theirs = sorted(name for name in files if name not in earlier and (folder / name).exists())
    if theirs and not is_saved_model(folder):
        raise FileExistsError(f"{str(folder)!r} has a {theirs[0]}: save to another folder")
    program.save(folder)
    fields = {
        "format_version": _FORMAT_VERSION,
        **dataclasses.asdict(description),
        "manifest_crc32": _manifest_crc32(folder),
        "files": sorted(files),
    }
    for name, data in {**files, DESCRIPTION: json.dumps(fields, indent=1).encode()}.items():
        partial = folder / f".{name}.{os.getpid()}.partial"
        try:
            partial.write_bytes(data)
            partial.replace(folder / name)
        finally:
            partial.unlink(missing_ok=True)
    for path in folder.iterdir():
        if path.name in earlier and path.name not in files:
            path.unlink()


def read(folder: Path, threads: int | None) -> tuple[Decoder, Description]:
    folder.stat()  # Raises the usual error if it is missing.
    if not is_saved_model(folder):
        raise ValueError(
            f"{str(folder)!r} is not a saved language model, as it has no {DESCRIPTION}"
        )
    try:
        fields = json.loads((folder / DESCRIPTION).read_bytes())
        if fields["format_version"] != _FORMAT_VERSION:
            raise ValueError(f"its format is version {fields['format_version']}")
        if fields["manifest_crc32"] != _manifest_crc32(folder):
            raise ValueError("it is from another save than the bundle")
        traits = Traits(**fields["traits"])
        description = Description(fields["model_class"], fields["quantize"], traits)
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"can't use {str(folder / DESCRIPTION)!r}: {error}") from None
    return Decoder(load(folder, threads=threads), traits), description


def read_settings(path: Path) -> dict[str, Any]:
    """One of the JSON files of Transformers, which may be missing."""
    try:
        settings = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise ValueError(f"{str(path)!r} is damaged: {error}") from None
    if not isinstance(settings, dict):
        raise ValueError(f"{str(path)!r} is damaged: it is not a JSON object")
    return settings


def _own_files(folder: Path) -> list[str]:
    """Those that an earlier save wrote beside the bundle."""
    try:
        return list(read_settings(folder / DESCRIPTION).get("files", ()))
    except (ValueError, TypeError):
        return []


def _manifest_crc32(folder: Path) -> int:
    return zlib.crc32((folder / "manifest.json").read_bytes())
