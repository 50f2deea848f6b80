"""Models of several kinds generate what they do in eager, with no code for any one of them."""

import pytest
import torch
from torch.testing import assert_close
from transformers.exporters import AutoHfExporter, ExportedModel

import linstock
from generation import tiny


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        pytest.param("mistral", {"sliding_window": 8}, id="sliding window"),
        pytest.param(
            "qwen3_moe",
            {
                "num_experts": 4,
                "num_experts_per_tok": 2,
                "moe_intermediate_size": 16,
                "head_dim": 8,
            },
            id="experts and normalised queries and keys",
        ),
        pytest.param("gpt2", {"n_positions": 300}, id="a table of positions"),
    ],
)
def test_a_decoder(kind, changes):
    model = tiny.decoder(kind, **changes)
    lm = linstock.transformers.compile(model, max_length=320)
    assert lm.max_length == changes.get("n_positions", 320)
    for length in (1, 5, 280):
        tokens = tiny.assert_generates_alike(lm, model, tiny.prompt(1, length))
    assert_close(lm(tokens).logits, model(tokens).logits, rtol=1e-3, atol=1e-3)


def test_an_encoder_and_a_decoder(tmp_path):
    model = tiny.t5()
    linstock.transformers.compile(model, max_length=40).save(tmp_path)
    lm = linstock.transformers.load(tmp_path)
    tokens, mask = tiny.prompt(2, 9), (torch.arange(9) < torch.tensor([[9], [4]])).long()
    tiny.assert_generates_alike(lm, model, tokens[:1, :1])
    tiny.assert_generates_alike(lm, model, tokens, attention_mask=mask, num_beams=2)
    inputs = {"input_ids": tokens, "attention_mask": mask, "decoder_input_ids": tiny.prompt(2, 6)}
    assert_close(lm(**inputs).logits, model(**inputs).logits, rtol=1e-3, atol=1e-3)
    with pytest.raises(ValueError, match="the encoder takes from 1 to 40 tokens"):
        lm.generate(tiny.prompt(1, 41))


def test_what_has_no_cache_of_keys_and_values_is_refused():
    with pytest.raises(linstock.CompileError, match="cannot compile MambaForCausalLM for gen"):
        linstock.transformers.compile(tiny.decoder("mamba"))


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({}, TypeError, "a model of Transformers that has generate"),
        ({"quantize": "int3"}, ValueError, "int3"),
        ({"max_length": 0}, ValueError, "max_length must be"),
    ],
)
def test_a_mistaken_argument(options, error, text):
    with pytest.raises(error, match=text):
        linstock.transformers.compile(torch.nn.Linear(2, 2), **options)


def test_it_is_a_back_end_of_the_exporters(tmp_path):
    assert linstock.transformers  # Importing it registers the format.
    model, tokens = tiny.decoder("llama", num_hidden_layers=1), tiny.prompt(1, 4)
    config, inputs = {"export_format": "linstock"}, {"input_ids": tokens, "use_cache": False}
    exported = AutoHfExporter.from_config(config).export(model, inputs, config)
    assert isinstance(exported.program, linstock.Executable)
    exported.save_pretrained(tmp_path)
    for runnable in (exported, ExportedModel.from_pretrained(tmp_path, trust_remote_code=True)):
        assert_close(runnable(**inputs).logits, model(tokens).logits, rtol=1e-3, atol=1e-3)
