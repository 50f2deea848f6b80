"""Examples of what an encoder takes, by the kind of its input."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from linstock._errors import CompileError


def example_tokens(embedding: nn.Module, count: int) -> Tensor:
    """From the middle of the vocabulary, as special tokens are at its ends."""
    size = next(embedding.parameters()).size(0)
    return (size // 3 + torch.arange(count) * 7 % max(size // 3, 1)) % size


def example_source(model: Any) -> tuple[str, Tensor]:
    """The name of the encoder's input, and one row of it. Only tokens may vary in number."""
    encoder = model.get_encoder()
    name, config = model.main_input_name, getattr(encoder, "config", model.config)
    if name == "input_ids":
        return name, example_tokens(model.get_input_embeddings(), 5)
    shape: tuple[int, ...]
    convolutions = [m for m in encoder.modules() if isinstance(m, nn.Conv1d | nn.Conv2d)]
    if name == "input_features" and convolutions and hasattr(config, "num_mel_bins"):
        stride = math.prod(convolution.stride[0] for convolution in convolutions)
        shape = (config.num_mel_bins, getattr(config, "max_source_positions", 0) * stride)
    elif name == "pixel_values" and convolutions and hasattr(config, "image_size"):
        size = config.image_size
        shape = (convolutions[0].in_channels, *((size, size) if isinstance(size, int) else size))
    else:
        raise CompileError(
            f"cannot compile {type(model).__name__}: its encoder takes {name!r}, of a shape that "
            "its config does not give\n"
            "note: an encoder may take tokens, or spectrograms or images of a fixed size"
        )
    return name, torch.randn(shape, generator=torch.Generator().manual_seed(0))
