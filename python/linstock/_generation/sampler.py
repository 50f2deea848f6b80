"""Chooses the next token as Transformers would, for a command that can't import it."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from linstock._generation.decoder import Floats

# Settings of a generation config that change the text, and the values at which they don't.
_NOT_APPLIED = {
    "num_beams": 1,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
    "min_new_tokens": 0,
    "min_p": 0,
    "typical_p": 1,
    "bad_words_ids": [],
    "suppress_tokens": [],
    "begin_suppress_tokens": [],
}


@dataclasses.dataclass
class Sampler:
    temperature: float
    """0 takes the likeliest token."""
    top_k: int
    top_p: float
    repetition_penalty: float
    random: np.random.Generator

    @classmethod
    def of(
        cls,
        config: Mapping[str, Any],
        temperature: float | None,
        top_p: float | None,
        seed: int | None,
    ) -> Self:
        """From a generation config. Giving `temperature` or `top_p` turns sampling on."""
        if temperature is None:
            samples = config.get("do_sample") or top_p is not None
            temperature = config.get("temperature", 1.0) if samples else 0.0
        return cls(
            temperature,
            config.get("top_k", 50),
            config.get("top_p", 1.0) if top_p is None else top_p,
            config.get("repetition_penalty", 1.0),
            np.random.default_rng(seed),
        )

    def choose(self, logits: Floats, earlier: Sequence[int]) -> int:
        if self.repetition_penalty != 1:
            logits, seen = logits.copy(), logits[earlier]
            penalty = self.repetition_penalty
            logits[earlier] = np.where(seen < 0, seen * penalty, seen / penalty)
        if self.temperature == 0:
            return int(logits.argmax())
        tokens, chances = self.candidates(logits)
        return int(self.random.choice(tokens, p=chances))

    def candidates(self, logits: Floats) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The tokens that may be drawn, from the likeliest, and the chance of each."""
        count = min(self.top_k or len(logits), len(logits))
        tokens = np.argpartition(logits, -count)[-count:]
        tokens = tokens[np.argsort(-logits[tokens])]
        with np.errstate(over="ignore"):
            weights = np.exp((logits[tokens] - logits[tokens[0]]).astype(float) / self.temperature)
        kept = 1 + np.searchsorted(weights.cumsum()[:-1], self.top_p * weights.sum())
        return tokens[:kept], weights[:kept] / weights[:kept].sum()


def not_applied(config: Mapping[str, Any]) -> list[str]:
    return [name for name, idle in _NOT_APPLIED.items() if config.get(name, idle) != idle]
