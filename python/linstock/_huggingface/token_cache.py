"""The cache that `generate` passes from call to call."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from torch import Tensor
from transformers.cache_utils import Cache

from linstock._generation.decoder import Batch, Decoder, Floats


class TokenCache(Cache):
    """Holds only the tokens so far. Their keys and values are found again in the sessions.

    So it stays right whatever else the model is used for meanwhile.
    """

    def __init__(self, is_generating: bool = False) -> None:
        super().__init__(layers=[])
        self.is_generating = is_generating
        self.rows: list[list[int]] = []
        self.encoded: list[Floats] = []
        self._loan: tuple[Decoder, Batch, weakref.finalize[Any, Any]] | None = None

    def __repr__(self) -> str:
        return f"<linstock cache of {len(self.rows)} x {self.get_seq_length()} tokens>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loan": None}

    def batch_of(self, decoder: Decoder) -> Batch:
        """Sessions that nothing else uses until `release`, or until this is collected."""
        if self._loan is None or self._loan[0] is not decoder:
            self.release()
            batch = decoder.borrow()
            self._loan = decoder, batch, weakref.finalize(self, decoder.give_back, batch)
        return self._loan[1]

    def release(self) -> None:
        if self._loan:
            self._loan[2]()
        self._loan = None

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return len(self.rows[0]) if self.rows else 0

    def get_max_length(self, layer_idx: int | None = None) -> int:
        return -1

    def reset(self) -> None:
        self.rows, self.encoded = [], []

    def crop(self, tokens_to_remove: int) -> None:
        if tokens_to_remove > 0:
            raise ValueError(f"crop takes minus the number of tokens, not {tokens_to_remove}")
        self.rows = [row[: int(tokens_to_remove) or None] for row in self.rows]

    def reorder_cache(self, beam_idx: Tensor) -> None:
        self._select(beam_idx.tolist())

    def batch_select_indices(self, indices: Tensor) -> None:
        self._select(indices.tolist())

    def batch_repeat_interleave(self, repeats: int) -> None:
        self._select([number // repeats for number in range(len(self.rows) * repeats)])

    def _select(self, numbers: Sequence[int]) -> None:
        self.rows = [self.rows[number] for number in numbers] if self.rows else []
        self.encoded = [self.encoded[number] for number in numbers] if self.encoded else []
