"""Takes the padding out of a batch, where that changes no result, and refuses it elsewhere."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from linstock._generation.traits import Traits


def check_tokens(tokens: Any, name: str) -> None:
    if not isinstance(tokens, Tensor) or tokens.dtype not in (torch.int64, torch.int32):
        found = tokens.dtype if isinstance(tokens, Tensor) else type(tokens).__name__
        raise TypeError(f"{name} must be a tensor of integers, not {found}")
    if tokens.dim() != 2 or not tokens.numel():
        shape = list(tokens.shape)
        raise ValueError(f"{name} must be [batch, tokens], with at least one; got {shape}")


def spans(mask: Tensor | None, rows: int, length: int) -> list[range]:
    """Where each row's own tokens are."""
    if mask is None:
        return [range(length)] * rows
    if mask.shape != (rows, length):
        raise ValueError(f"the attention mask must be {[rows, length]}, not {list(mask.shape)}")
    seen = mask.bool().numpy()
    starts, counts = seen.argmax(1), seen.sum(1)
    if np.any(length - seen[:, ::-1].argmax(1) != starts + counts):
        raise ValueError(
            "each row of the attention mask must have one run of ones: to generate, pad on the left"
        )
    return list(map(range, starts.tolist(), (starts + counts).tolist()))


def source_lengths(mask: Tensor | None, rows: int, length: int) -> list[int]:
    found = spans(mask, rows, length)
    if any(span.start for span in found):
        raise ValueError("pad an encoder's input on the right")
    return [span.stop for span in found]


def check_positions(
    positions: Tensor | None, found: list[range], first: int, length: int, traits: Traits
) -> None:
    """A session counts from 0 at a row's first token. `first` is where this call's tokens start."""
    is_told = positions is not None and traits.takes_positions
    if not (is_told or traits.has_relative_positions) and any(span.start for span in found):
        advice = "pass position_ids that start after it" if traits.takes_positions else "don't pad"
        raise ValueError(f"padding on the left would shift this model's positions: {advice}")
    if positions is None:
        return
    if positions.shape not in ((1, length - first), (len(found), length - first)):
        expected = [len(found), length - first]
        raise ValueError(f"position_ids must be {expected}, not {list(positions.shape)}")
    for row, span in zip(positions.expand(len(found), -1).tolist(), found, strict=True):
        start = max(span.start, first)
        given = row[start - first : max(span.stop - first, 0)]
        if given != list(range(start - span.start, len(span))):
            raise ValueError("position_ids must count from 0 at each row's first token")
