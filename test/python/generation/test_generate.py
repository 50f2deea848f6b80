"""One compiled Llama, under all that `generate` can do, and from a folder."""

import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers
import torch
import transformers
from torch.testing import assert_close

import linstock
from deploy.example import build
from generation import tiny
from linstock._cli import main

MAX_LENGTH = 64
TEMPLATE = (
    "{% for message in messages %}<s> {{ message.content }} </s> {% endfor %}"
    "{% if add_generation_prompt %}<s> {% endif %}"
)


@pytest.fixture(scope="module")
def model():
    return tiny.decoder("llama")


@pytest.fixture(scope="module")
def tokenizer():
    words = ["<pad>", "<s>", "</s>", "é", *(f"w{i}" for i in range(4, tiny.VOCABULARY))]
    inner = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, unk_token="w4")
    )
    inner.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    names = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    return transformers.TokenizersBackend(tokenizer_object=inner, chat_template=TEMPLATE, **names)


@pytest.fixture(scope="module")
def pretrained(model, tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def lm(pretrained):
    return linstock.transformers.compile(pretrained, max_length=MAX_LENGTH)


@pytest.fixture(scope="module")
def folder(lm, tmp_path_factory):
    lm.save(folder := tmp_path_factory.mktemp("compiled"))
    return folder


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "top_k": 20, "temperature": 2.0, "num_return_sequences": 2},
        {"num_beams": 3, "num_return_sequences": 2},
        {"repetition_penalty": 1.5, "eos_token_id": list(range(40))},
        {"use_cache": False},
    ],
    ids=str,
)
def test_a_batch_that_is_padded_on_the_left(lm, model, options):
    mask = (torch.arange(7) >= torch.tensor([[0], [3], [6]])).long()
    tiny.assert_generates_alike(lm, model, tiny.prompt(3, 7) * mask, attention_mask=mask, **options)


def test_guessing_from_the_prompt(lm, model):
    tokens = tiny.prompt(1, 4).repeat(1, 3)
    tiny.assert_generates_alike(lm, model, tokens, prompt_lookup_num_tokens=3)


def test_a_streamer_gets_the_text(lm, tokenizer):
    streamer = transformers.TextIteratorStreamer(tokenizer)
    tokens = lm.generate(tiny.prompt(1, 3), max_new_tokens=5, streamer=streamer)
    assert "".join(streamer) == tokenizer.decode(tokens[0])


def test_a_prompt_that_continues_the_last_reuses_its_cache(lm, model):
    def computed():
        return lm._decoder._idle[-1].computed

    first = lm.generate(tiny.prompt(1, 20), max_new_tokens=5, min_new_tokens=5)
    before, longer = computed(), torch.cat([first, tiny.prompt(1, 3)], 1)
    tiny.assert_generates_alike(lm, model, longer, max_new_tokens=1)
    assert computed() - before == 4


def test_threads_generate_side_by_side(lm, model):
    prompts = tiny.prompt(6, 1, 5)
    with ThreadPoolExecutor(3) as pool:
        texts = pool.map(lambda x: lm.generate(x, max_new_tokens=20).tolist(), prompts)
    assert list(texts) == [model.generate(x, max_new_tokens=20).tolist() for x in prompts]


def test_the_end_of_the_cache(lm, model):
    tokens = tiny.prompt(1, MAX_LENGTH - 3)
    with pytest.raises(ValueError, match="65 tokens is past this model's max_length of 64"):
        lm.generate(tokens, max_new_tokens=4, min_new_tokens=4)
    whole = tiny.assert_generates_alike(lm, model, tokens, max_new_tokens=3, min_new_tokens=3)
    assert_close(lm(whole).logits, model(whole).logits, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("inputs", "error", "text"),
    [
        ({"input_ids": torch.tensor([[tiny.VOCABULARY]])}, IndexError, "out of"),
        ({"input_ids": torch.ones(1, 0).long()}, ValueError, "at least one"),
        ({"attention_mask": torch.tensor([[1, 0, 1]])}, ValueError, "one run of ones"),
        ({"position_ids": torch.tensor([[0, 5, 6]])}, ValueError, "count from 0"),
        ({"output_attentions": True}, ValueError, "no 'output_attentions'"),
    ],
)
def test_what_it_cannot_do_is_an_error(lm, inputs, error, text):
    with pytest.raises(error, match=text):
        lm(**{"input_ids": tiny.prompt(1, 3), **inputs})


def test_int8_has_a_16_bit_cache():
    model = tiny.decoder("llama", hidden_size=128, num_hidden_layers=1, initializer_range=0.05)
    lm, tokens = linstock.transformers.compile(model, "int8", 300), tiny.prompt(1, 270)
    assert {x.dtype for x in lm._decoder.program.state.values()} == {torch.float16}
    steps = lm.generate(tokens, max_new_tokens=3, output_logits=True, return_dict_in_generate=True)
    expected = model(steps.sequences[:, :-1]).logits[0, -len(steps.logits) :]
    assert torch.cosine_similarity(torch.cat(steps.logits), expected).min() > 0.999


def test_a_folder_loads(folder, model):
    tiny.assert_generates_alike(linstock.transformers.load(folder), model, tiny.prompt(1, 5))


def test_saving_over_the_original_is_refused(lm, pretrained):
    with pytest.raises(FileExistsError, match="save to another folder"):
        lm.save(pretrained)


def replies(model, tokenizer, *turns):
    messages = []
    for turn in turns:
        messages.append({"role": "user", "content": turn})
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        new = model.generate(**inputs, max_new_tokens=6)[0, inputs.input_ids.size(1) :]
        text = tokenizer.decode(new, skip_special_tokens=True)
        messages.append({"role": "assistant", "content": text})
    return "".join(f"{message['content']}\n" for message in messages[1::2])


def test_the_command_needs_no_pytorch(folder, model, tokenizer):
    script = "import sys; sys.modules['torch'] = None; from linstock._cli import main; main()"
    arguments = ["generate", folder, "--max-new-tokens", "6", "w7 é w9"]
    process = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    assert process.stdout == replies(model, tokenizer, "w7 é w9")
    assert re.fullmatch(r"\[prompt: 6 tokens at \d+ a second; reply: .*\]\n", process.stderr)


def test_a_chat_keeps_what_it_compiled(pretrained, model, tokenizer, capsys, monkeypatch):
    for is_first in (True, False):
        monkeypatch.setattr(sys, "stdin", io.StringIO("w7 w8\n\nw30\n"))
        assert main(["generate", str(pretrained), "--max-new-tokens", "6"]) == 0
        printed = capsys.readouterr()
        assert printed.out == replies(model, tokenizer, "w7 w8", "w30")
        assert ("Compiling" in printed.err) == is_first


def test_a_seed_makes_sampling_repeatable(folder, capsys):
    def sample(seed):
        options = ["--temperature", "3", "--max-new-tokens", "8", "--seed", seed]
        assert main(["generate", str(folder), "w7", *options]) == 0
        return capsys.readouterr().out

    assert sample("1") == sample("1") != sample("2")


@pytest.mark.parametrize(
    ("arguments", "text"),
    [(["w5 " * 70], "past this model's max_length"), (["w5", "--quantize", "int8"], "already")],
)
def test_the_command_names_a_mistake(folder, capsys, arguments, text):
    assert main(["generate", str(folder), *arguments]) == 1
    assert text in capsys.readouterr().err


def test_the_example_in_c(folder, model, tmp_path):
    def as_text(tokens):
        return ",".join(map(str, tokens[0].tolist()))

    prompts = [tiny.prompt(1, 5), tiny.prompt(1, 1)]
    command = [build(folder, tmp_path, "generate"), folder, "30", *map(as_text, prompts)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert lines == [
        as_text(model.generate(x, max_new_tokens=30, eos_token_id=None)) for x in prompts
    ]
