"""A Llama that decodes one token, writing to a static KV cache in place."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class LlamaShape:
    """The defaults are SmolLM2-135M's, with room for 256 tokens."""

    layers: int = 30
    width: int = 576
    hidden: int = 1536
    heads: int = 9
    kv_heads: int = 3
    vocabulary: int = 49152
    rope_base: float = 100_000.0
    cache_length: int = 256

    @property
    def head_width(self) -> int:
        return self.width // self.heads


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return x * cos + torch.cat([-second, first], dim=-1) * sin


class Attention(nn.Module):
    keys: Tensor
    values: Tensor

    def __init__(self, shape: LlamaShape, batch: int) -> None:
        super().__init__()
        self.query = nn.Linear(shape.width, shape.width, bias=False)
        self.key = nn.Linear(shape.width, shape.kv_heads * shape.head_width, bias=False)
        self.value = nn.Linear(shape.width, shape.kv_heads * shape.head_width, bias=False)
        self.output = nn.Linear(shape.width, shape.width, bias=False)
        # Random entries stand for the prompt.
        cache = (batch, shape.kv_heads, shape.cache_length, shape.head_width)
        self.register_buffer("keys", torch.randn(cache))
        self.register_buffer("values", torch.randn(cache))

    def forward(
        self, x: Tensor, position: Tensor, visible: Tensor, cos: Tensor, sin: Tensor
    ) -> Tensor:
        batch, kv_heads, _, head_width = self.keys.shape
        # The query heads that share a KV head are its rows, so no runtime repeats the cache.
        grouped = (batch, kv_heads, -1, head_width)
        query = _rotate(self.query(x).view(grouped), cos, sin)
        self.keys.index_copy_(2, position, _rotate(self.key(x).view(grouped), cos, sin))
        self.values.index_copy_(2, position, self.value(x).view(grouped))
        mixed = functional.scaled_dot_product_attention(query, self.keys, self.values, visible)
        result: Tensor = self.output(mixed.reshape(x.shape))
        return result


class Block(nn.Module):
    def __init__(self, shape: LlamaShape, batch: int) -> None:
        super().__init__()
        self.attention_norm = nn.RMSNorm(shape.width, eps=1e-5)
        self.attention = Attention(shape, batch)
        self.mlp_norm = nn.RMSNorm(shape.width, eps=1e-5)
        self.gate = nn.Linear(shape.width, shape.hidden, bias=False)
        self.up = nn.Linear(shape.width, shape.hidden, bias=False)
        self.down = nn.Linear(shape.hidden, shape.width, bias=False)

    def forward(self, x: Tensor, *place: Tensor) -> Tensor:
        x = x + self.attention(self.attention_norm(x), *place)
        normed = self.mlp_norm(x)
        result: Tensor = x + self.down(functional.silu(self.gate(normed)) * self.up(normed))
        return result


class LlamaDecoder(nn.Module):
    """Maps tokens `[batch, 1]` and their position `[1]` to logits `[batch, 1, vocabulary]`."""

    frequencies: Tensor

    def __init__(self, shape: LlamaShape, batch: int = 1) -> None:
        super().__init__()
        self.cache_length = shape.cache_length
        self.group = shape.heads // shape.kv_heads
        self.embedding = nn.Embedding(shape.vocabulary, shape.width)
        self.blocks = nn.ModuleList(Block(shape, batch) for _ in range(shape.layers))
        self.norm = nn.RMSNorm(shape.width, eps=1e-5)
        self.head = nn.Linear(shape.width, shape.vocabulary, bias=False)
        self.embedding.weight = self.head.weight
        exponents = torch.arange(0, shape.head_width, 2) / shape.head_width
        self.register_buffer("frequencies", (shape.rope_base**-exponents).repeat(2))

    def forward(self, tokens: Tensor, position: Tensor) -> Tensor:
        angles = position * self.frequencies
        visible = (torch.arange(self.cache_length) <= position).expand(1, 1, self.group, -1)
        place = (position, visible, angles.cos(), angles.sin())
        x = self.embedding(tokens)
        for block in self.blocks:
            x = block(x, *place)
        logits: Tensor = self.head(self.norm(x))
        return logits

    def cache_names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.blocks.named_buffers(prefix="blocks"))
