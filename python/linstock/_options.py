"""The options that decide what code is generated, wherever they are given."""

from __future__ import annotations

import dataclasses
import sys

from linstock import _runtime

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


def count_threads(threads: int | None) -> int:
    """The default is PyTorch's number if that is loaded, and otherwise every processor."""
    if threads is None:
        torch = sys.modules.get("torch")
        threads = torch.get_num_threads() if torch else _runtime.count_processors()
    if not isinstance(threads, int) or not 1 <= threads <= 1024:
        raise ValueError(f"threads must be a whole number from 1 to 1024, not {threads!r}")
    return threads
