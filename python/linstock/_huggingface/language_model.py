"""Compiled language models, as users hold them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NoReturn

import transformers

from linstock import _executable, _native
from linstock._generation import folder as saved
from linstock._generation.decoder import Decoder
from linstock._huggingface import pretrained, shell
from linstock._huggingface.tracing import export_entries
from linstock._options import CodeOptions


class LanguageModel:
    """Generates like the model that it came from. Made by `linstock.transformers.compile`."""

    def __init__(
        self,
        weightless: Any,
        decoder: Decoder,
        description: saved.Description,
        tokenizer_files: Mapping[str, bytes],
    ) -> None:
        self._decoder, self._description = decoder, description
        self._tokenizer_files = tokenizer_files
        self._shell = shell.make_shell(weightless, decoder)

    def __repr__(self) -> str:
        name, quantize = self._description.model_class, self._description.quantize
        return f"<linstock {name}(quantize={quantize!r}, max_length={self.max_length})>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a compiled model can't be pickled or copied: use its save(folder)")

    @property
    def config(self) -> Any:
        return self._shell.config

    @property
    def generation_config(self) -> Any:
        return self._shell.generation_config

    @generation_config.setter
    def generation_config(self, config: Any) -> None:
        self._shell.generation_config = config

    @property
    def max_length(self) -> int:
        """The most tokens that a sequence may have, with its prompt."""
        return self._decoder.traits.max_length

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        """The model's own `generate`."""
        return self._shell.generate(*args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The model's own `forward`. The result has every position's `logits`."""
        return self._shell(*args, **kwargs)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a bundle with the model's config, and with its tokenizer if it came by name."""
        if not isinstance(self._decoder.program, _executable.Executable):
            raise ValueError("a loaded model can't be saved again: copy the folder that it is in")
        files = {**self._tokenizer_files, **pretrained.config_files(self._shell)}
        saved.write(Path(folder), self._decoder.program, self._description, files)


def compile_model(
    model: Any,
    quantize: str | None,
    max_length: int,
    target: str,
    threads: int | None,
    progress: Callable[[str], AbstractContextManager[Any]] = contextlib.nullcontext,
) -> LanguageModel:
    # Mistakes in these should not wait for a download and a trace.
    CodeOptions(quantize)
    _native.identify_target(target)
    if type(max_length) is not int or max_length < 2:
        raise ValueError(f"max_length must be a whole number of 2 or more, not {max_length!r}")
    tokenizer_files: dict[str, bytes] = {}
    if isinstance(model, str | os.PathLike):
        name = os.fspath(model)
        if saved.is_saved_model(Path(name)):
            raise ValueError(f"{name!r} is already compiled: use linstock.transformers.load")
        with progress("Loading"):
            model, tokenizer_files = pretrained.load_model(name), pretrained.tokenizer_files(name)
    if not isinstance(model, transformers.PreTrainedModel) or not model.can_generate():
        raise TypeError(
            "expected a model of Transformers that has generate, or the name of one, "
            f"not {type(model).__name__}"
        )
    with progress("Tracing"):
        entries, traits = export_entries(model, max_length, quantize)
    with progress("Compiling"):
        program = _executable.compile(entries, target=target, threads=threads, quantize=quantize)
    description = saved.Description(pretrained.library_class(model), quantize, traits)
    weightless = shell.without_weights(model)
    return LanguageModel(weightless, Decoder(program, traits), description, tokenizer_files)


def load_model(folder: Path, threads: int | None) -> LanguageModel:
    decoder, description = saved.read(folder, threads)
    weightless = pretrained.load_weightless(folder, description.model_class)
    return LanguageModel(weightless, decoder, description, {})
