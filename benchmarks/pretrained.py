"""Pretrained models with real inputs, on which rounding shows as it would for a user."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from benchmarks.zoo import Workload

_SENTENCES = [
    "A compiler turns a model into code that a processor can run, with no interpreter in between.",
    "The ferry leaves at half past six, unless the fog has not lifted from the harbour by then.",
    "Whisk three eggs with 200 grams of sugar, then fold in the flour.",
    "Why is the sky blue?",
]

Inputs = list[tuple[Tensor, ...]]


class _SentenceEncoder(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        hidden: Tensor = self.encoder(input_ids=tokens, attention_mask=mask).last_hidden_state
        return (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def _minilm() -> tuple[Workload, Inputs]:
    from transformers import AutoModel, AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer = AutoTokenizer.from_pretrained(name)
    batch = tokenizer(_SENTENCES, padding="max_length", max_length=32, return_tensors="pt")
    rows = zip(batch["input_ids"].split(1), batch["attention_mask"].split(1), strict=True)
    inputs: Inputs = [(tokens.clone(), mask.clone()) for tokens, mask in rows]
    model = _SentenceEncoder(AutoModel.from_pretrained(name, add_pooling_layer=False)).eval()
    return Workload(model, inputs[0]), inputs[1:]


def _resnet18() -> tuple[Workload, Inputs]:
    import timm
    from matplotlib import cbook
    from PIL import Image
    from timm.data.config import resolve_data_config
    from timm.data.transforms_factory import create_transform

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = create_transform(**resolve_data_config(model=model))
    # Matplotlib ships this photograph, which is in the public domain.
    photograph = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    views = [photograph, photograph.crop((130, 60, 390, 320)), photograph.crop((0, 300, 300, 600))]
    images: Inputs = [(torch.unsqueeze(transform(view), 0),) for view in views]
    return Workload(model, images[0]), images[1:]


MODELS: dict[str, Callable[[], tuple[Workload, Inputs]]] = {
    "minilm": _minilm,
    "resnet18": _resnet18,
}
