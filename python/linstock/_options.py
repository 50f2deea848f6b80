"""The options that decide what code is generated, wherever they are given."""

from __future__ import annotations

import dataclasses

FORMATS = ("f16", "bf16", "int8", "int4")


@dataclasses.dataclass(frozen=True)
class CodeOptions:
    quantize: str | None = None
    winograd: bool = True

    def __post_init__(self) -> None:
        if self.quantize is not None and self.quantize not in FORMATS:
            choices = ", ".join(map(repr, FORMATS))
            raise ValueError(f"quantize must be None or one of {choices}, not {self.quantize!r}")
        if not isinstance(self.winograd, bool):
            raise TypeError(f"winograd must be True or False, not {self.winograd!r}")
