"""Compiles Hugging Face models that generate text.

Importing this also makes "linstock" a format of `transformers.exporters`.
"""

import importlib.util
import os
from pathlib import Path
from typing import Any

if importlib.util.find_spec("transformers") is None:
    raise ModuleNotFoundError(
        "this needs Transformers: pip install 'linstock[transformers]'", name="transformers"
    )

from linstock._huggingface import exporter, language_model
from linstock._huggingface.language_model import LanguageModel

__all__ = ["compile", "load"]

exporter.register()


def compile(
    model_or_name: Any,
    quantize: str | None = None,
    max_length: int = 2048,
    target: str = "cpu",
    threads: int | None = None,
) -> LanguageModel:
    """Compiles a decoder-only or an encoder-decoder model, with its cache.

    A name or a folder is loaded in float32. A sequence may have up to `max_length` tokens, with
    its prompt. The other arguments are those of `linstock.compile`.
    """
    return language_model.compile_model(model_or_name, quantize, max_length, target, threads)


def load(folder: str | os.PathLike[str], *, threads: int | None = None) -> LanguageModel:
    """Loads what `save` wrote. The folder holds code, so it must be trusted."""
    return language_model.load_model(Path(folder), threads)
