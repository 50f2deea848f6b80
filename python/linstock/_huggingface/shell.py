"""A model's own class without its weights, whose `forward` runs the compiled program.

Its `generate` is therefore the one that the model has, with all that the model adds to it.
"""

import copy
import inspect
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import GenerationMixin
from transformers.modeling_outputs import BaseModelOutput, CausalLMOutputWithPast
from transformers.utils.deprecation import deprecate_kwarg

from linstock._generation.decoder import Decoder, Floats, Row, refuse_overflow
from linstock._huggingface import padding
from linstock._huggingface.token_cache import TokenCache


def without_weights(model: Any) -> Any:
    blanks = {id(x): nn.Parameter(x.to("meta"), False) for x in model.parameters()}
    return copy.deepcopy(model, blanks | {id(x): x.to("meta") for x in model.buffers()})


def make_shell(weightless: Any, decoder: Decoder) -> Any:
    """Changes the class of `weightless`, and returns it."""
    own = type(weightless)
    members = {"__module__": own.__module__, "dtype": getattr(torch, decoder.traits.dtype)}
    weightless.__class__ = type(own.__name__, (_Compiled, own, _InnermostGenerate), members)
    weightless._decoder = decoder
    return weightless.eval()


class _InnermostGenerate(GenerationMixin):
    """Comes between the model's `generate`, if it has one, and that of Transformers."""

    config: Any

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        output = super().generate(*args, **kwargs)
        if isinstance(output, Tensor) or not isinstance(output.get("cache"), TokenCache):
            return output
        output.cache.release()
        output.cache.is_generating = False
        if self.config.is_encoder_decoder:  # A model's own `generate` may look for its layers.
            return type(output)(**{key: x for key, x in output.items() if key != "cache"})
        return output


class _Compiled:
    device = torch.device("cpu")
    dtype: torch.dtype
    _decoder: Decoder

    def get_encoder(self, modality: str | None = None) -> nn.Module:
        return _Encoder(self._decoder)

    def generate_batch(self, *_: Any, **__: Any) -> Any:
        raise ValueError("a compiled model has its own cache, which is not paged")

    def _prepare_cache_for_generation(
        self, generation_config: Any, model_kwargs: dict[str, Any], *_: Any, **__: Any
    ) -> None:
        if generation_config.cache_implementation == "quantized":
            raise ValueError("a compiled model has its own cache, which `quantize` makes 16-bit")
        if model_kwargs.get("cache") is not None:
            _own(model_kwargs["cache"]).is_generating = True
        elif generation_config.use_cache:
            model_kwargs["cache"] = TokenCache(is_generating=True)

    @deprecate_kwarg("past_key_values", "6.0.0", new_name="cache")  # type: ignore[untyped-decorator]
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        position_ids: Tensor | None = None,
        *,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        decoder_position_ids: Tensor | None = None,
        encoder_outputs: Any = None,
        cache: TokenCache | None = None,
        use_cache: bool | None = None,
        logits_to_keep: int = 0,
        return_dict: bool | None = None,
        **others: Any,
    ) -> Any:
        source = self._decoder.traits.source
        held = TokenCache() if cache is None else _own(cache)
        if source is None:
            unused = {"decoder_input_ids": decoder_input_ids, "encoder_outputs": encoder_outputs}
            _refuse_others(others | unused)
            padding.check_tokens(input_ids, "input_ids")
            inputs = input_ids, attention_mask, position_ids
        else:
            given = others.pop(source, input_ids)
            _refuse_others(others | {"position_ids": position_ids})
            padding.check_tokens(decoder_input_ids, "decoder_input_ids")
            inputs = decoder_input_ids, decoder_attention_mask, decoder_position_ids
            if not held.get_seq_length():
                if encoder_outputs is None:
                    encoder_outputs = self.get_encoder()(given, attention_mask)
                held.encoded = self._split(encoder_outputs[0], attention_mask)
        logits = self._logits(held, *inputs, logits_to_keep)
        if cache is None:
            held.release()
        output = CausalLMOutputWithPast(logits=logits, cache=None if use_cache is False else held)
        return output.to_tuple() if return_dict is False else output

    def _split(self, hidden: Tensor, mask: Tensor | None) -> list[Floats]:
        """Equal rows, as beams have, become one array, which is then recognised at no cost."""
        is_text = self._decoder.traits.source == "input_ids"
        lengths = padding.source_lengths(mask if is_text else None, *hidden.shape[:2])
        rows: list[Floats] = []
        for row, length in zip(hidden.detach().float().numpy(), lengths, strict=True):
            repeats = rows and np.array_equal(rows[-1], row[:length])
            rows.append(rows[-1] if repeats else row[:length].copy())
        return rows

    def _logits(
        self, cache: TokenCache, tokens: Any, mask: Any, positions: Any, keep: int
    ) -> Tensor:
        if not isinstance(keep, int) or keep < 0:
            raise TypeError(f"logits_to_keep must be a count of tokens, not {keep!r}")
        count, new = tokens.shape
        earlier = cache.rows or [[]] * count
        encoded: list[Floats | None] = [*cache.encoded] or [None] * count
        if not len(earlier) == len(encoded) == count:
            raise ValueError(f"got {count} rows of tokens, but the cache or the encoder has others")
        whole = [old + row for old, row in zip(earlier, tokens.tolist(), strict=True)]
        length, traits = len(whole[0]), self._decoder.traits
        spans = padding.spans(mask, count, length)
        padding.check_positions(positions, spans, length - new, length, traits)
        first = length - min(keep or new, new)
        if any(span.stop < length for span in spans) and (keep or length > new):
            raise ValueError("a row ends in padding: to generate, pad on the left")
        refuse_overflow(max(map(len, spans)) + cache.is_generating, traits.max_length)

        rows = [
            Row(row[span.start : span.stop], span.stop - max(span.start, first), source)
            for row, span, source in zip(whole, spans, encoded, strict=True)
        ]
        found = cache.batch_of(self._decoder).logits(rows)
        cache.rows = whole
        if count == 1 and len(found[0]) == length - first:
            return torch.from_numpy(found[0][None]).to(self.dtype)
        logits = np.zeros((count, length - first, found[0].shape[1]), np.float32)
        for padded, span, row in zip(logits, spans, found, strict=True):
            padded[span.stop - first - len(row) : span.stop - first] = row
        return torch.from_numpy(logits).to(self.dtype)


# `generate` asks for this twice at each step, and finding it anew is slow beside a step.
vars(_Compiled.forward)["__signature__"] = inspect.signature(_Compiled.forward)


class _Encoder(nn.Module):
    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        self._decoder = decoder

    def forward(
        self, source: Any = None, attention_mask: Tensor | None = None, **others: Any
    ) -> BaseModelOutput:
        traits = self._decoder.traits
        source = others.pop(str(traits.source), source)
        others.pop("return_dict", None)
        _refuse_others(others)
        if traits.source == "input_ids":
            padding.check_tokens(source, "input_ids")
            lengths = padding.source_lengths(attention_mask, *source.shape)
            rows = [row[:length] for row, length in zip(source.long(), lengths, strict=True)]
        elif isinstance(source, Tensor) and source.is_floating_point() and source.numel():
            rows = list(source.detach().float())
        else:
            raise TypeError(f"{traits.source} must be a tensor of floats, with a batch dimension")
        encoded = [torch.from_numpy(self._decoder.encode(row.numpy())) for row in rows]
        hidden = nn.utils.rnn.pad_sequence(encoded, batch_first=True)
        if traits.source == "input_ids":
            hidden = nn.functional.pad(hidden, (0, 0, 0, source.size(1) - hidden.size(1)))
        return BaseModelOutput(last_hidden_state=hidden.to(getattr(torch, traits.dtype)))


def _own(cache: object) -> TokenCache:
    if not isinstance(cache, TokenCache):
        raise TypeError(
            f"a compiled model can't use a {type(cache).__name__}: pass no cache, as it reuses "
            "its own whenever a prompt starts like the last"
        )
    return cache


def _refuse_others(others: dict[str, Any]) -> None:
    for name, value in others.items():
        if value is not None and value is not False:
            raise ValueError(f"a compiled model takes tokens and gives logits: it has no {name!r}")
