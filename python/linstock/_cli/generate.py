"""`generate`. PyTorch is imported only if the model has to be compiled."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from linstock._cli import pretrained
from linstock._generation import folder as saved
from linstock._generation.sampler import Sampler, not_applied

if TYPE_CHECKING:
    from linstock._generation.conversation import Conversation


def generate(
    model: str,
    prompt: str | None,
    quantize: str | None,
    max_length: int | None,
    max_new_tokens: int,
    temperature: float | None,
    top_p: float | None,
    seed: int | None,
    threads: int | None,
) -> None:
    pretrained.require("tokenizers", "jinja2")
    from linstock._generation.conversation import Conversation
    from linstock._generation.text import Text

    is_saved = saved.is_saved_model(Path(model))
    if not is_saved and not pretrained.is_pretrained(Path(model)):
        raise ValueError(
            f"{model!r} is not a name on the Hugging Face hub, the folder of such a model, or one "
            "that linstock compile made of it"
        )
    with (
        contextlib.nullcontext(Path(model))
        if is_saved
        else pretrained.compiled(model, quantize, max_length)
    ) as folder:
        decoder, description = saved.read(folder, threads)
        text = Text(folder)
        config = saved.read_settings(folder / "generation_config.json")
    traits = description.traits
    if is_saved and quantize not in (None, description.quantize):
        raise ValueError("the model is already compiled: pass --quantize to linstock compile")
    if is_saved and max_length not in (None, traits.max_length):
        raise ValueError("the model is already compiled: pass --max-length to linstock compile")
    if traits.source not in (None, "input_ids"):
        raise ValueError(f"the model takes {traits.source}, not text: use linstock.transformers")

    config = {name: value for name, value in config.items() if value is not None}
    if names := not_applied(config):
        _note(f"only linstock.transformers applies the model's {', '.join(names)}")
    conversation = Conversation(decoder, text, config, Sampler.of(config, temperature, top_p, seed))
    if prompt is not None:
        _reply(conversation, prompt, max_new_tokens)
        return
    for line in _read_turns():
        try:
            _reply(conversation, line, max_new_tokens)
        except (ValueError, KeyboardInterrupt) as error:
            if not sys.stdin.isatty():
                raise
            _note(f"{str(error) or 'stopped'}; that turn is forgotten")


def _reply(conversation: Conversation, prompt: str, max_new_tokens: int) -> None:
    try:
        for piece in conversation.reply(prompt, max_new_tokens):
            print(piece, end="", flush=True)
    finally:
        if conversation.prefill.tokens:
            print(flush=True)
    if conversation.forgotten_turns:
        _note("the earliest turns no longer fit in --max-length, and are forgotten")
    print(f"[prompt: {conversation.prefill}; reply: {conversation.decoding}]", file=sys.stderr)


def _read_turns() -> Iterator[str]:
    """A line each, until the input ends."""
    is_terminal = sys.stdin.isatty()
    if is_terminal:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 - It gives `input` line editing.
        print("Ctrl-C stops a reply, and Ctrl-D ends the chat.", file=sys.stderr)
    with contextlib.suppress(EOFError):
        while True:
            if (line := input("> " if is_terminal else "")).strip():
                yield line


def _note(message: str) -> None:
    print(f"note: {message}", file=sys.stderr)
