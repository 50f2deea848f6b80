"""In f32, pretrained models generate the text that they do in eager."""

import pytest
import torch
import transformers

import linstock

PROMPTS = ["The three largest rivers of Europe are", "translate English to German: It is late."]


@pytest.mark.parametrize(
    "name",
    [
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "distilbert/distilgpt2",
        "google/flan-t5-small",
        "openai/whisper-tiny",
    ],
)
def test_greedy_text(name):
    lm = linstock.transformers.compile(name)
    kind = getattr(transformers, lm.config.architectures[0])
    model = kind.from_pretrained(name, dtype=torch.float32)
    processor = transformers.AutoProcessor.from_pretrained(name)
    if model.main_input_name == "input_ids":
        cases = [processor(prompt, return_tensors="pt") for prompt in PROMPTS]
    else:
        chirp = torch.linspace(0, 120, 48_000).square().sin().numpy()
        cases = [processor(chirp, sampling_rate=16_000, return_tensors="pt")]
    for inputs in cases:
        options = {**inputs, "do_sample": False, "max_new_tokens": 48}
        assert lm.generate(**options).tolist() == model.generate(**options).tolist()
