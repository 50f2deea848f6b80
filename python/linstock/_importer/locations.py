"""The user's lines of Python behind each node."""

import contextlib
import linecache
import re
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch.fx.proxy import TracerBase

from linstock._errors import CompileError

_LINSTOCK = f"{Path(__file__).parents[1]}/"
_TORCH = f"{Path(torch.__file__).parent}/"
_STANDARD_LIBRARY = f"{Path(contextlib.__file__).parent}/"
# Each frame nests a location, and the IR has a limit on nesting.
_MOST_FRAMES = 64
_FRAME = re.compile(r'^\s*File "(.*)", line (\d+)', re.MULTILINE)


class Frame(NamedTuple):
    file: str
    line: int


def _is_plumbing(file: str) -> bool:
    is_standard = file.startswith(_STANDARD_LIBRARY) and "-packages/" not in file
    return is_standard or file.startswith((_LINSTOCK, "<eval_with_key>", "<string>"))


def user_frames(outermost_first: Iterable[Frame]) -> list[Frame]:
    """The frames outside PyTorch, innermost first; or failing those, the innermost `torch.nn`."""
    frames = [frame for frame in outermost_first if not _is_plumbing(frame.file)]
    frames.reverse()
    outside = [frame for frame in frames if not frame.file.startswith(_TORCH)]
    return (
        outside[:_MOST_FRAMES]
        or [f for f in frames if f.file.startswith(f"{_TORCH}nn/modules/")][:1]
    )


def call_stack(node: torch.fx.Node) -> list[Frame]:
    found = _FRAME.findall(node.stack_trace or "")
    return user_frames(Frame(file, int(line)) for file, line in found)


def refusal(frames: list[Frame], what: str, why: str, advice: str) -> CompileError:
    """An error laid out like those of the compiler's passes."""
    places = [f"{file}:{line}" for file, line in frames]
    lines = [": ".join([*places[:1], f"cannot compile {what}", why])]
    for depth, (place, frame) in enumerate(zip(places, frames, strict=True)):
        if depth > 0:
            lines.append(f"  called from {place}")
        if source := linecache.getline(*frame).strip():
            lines.append(f"    {source}")
    return CompileError("\n".join([*lines, f"note: {advice}"]))


@contextlib.contextmanager
def whole_call_stacks() -> Iterator[None]:
    """Makes export record every frame of the model, and not only those named `forward`."""

    def keep(_: TracerBase, stack: traceback.StackSummary) -> traceback.StackSummary:
        ours = [i for i, frame in enumerate(stack) if frame.filename.startswith(_LINSTOCK)]
        inside = stack[max(ours, default=-1) + 1 :]
        return traceback.StackSummary.from_list(
            [f for f in inside if f.name == "forward" or not f.filename.startswith(_TORCH)]
        )

    original = TracerBase._filter_traceback_frames
    TracerBase._filter_traceback_frames = keep  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        TracerBase._filter_traceback_frames = original  # type: ignore[method-assign]
