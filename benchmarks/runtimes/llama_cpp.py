"""llama.cpp, through its C API, on a Llama that is converted from Hugging Face's."""

import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
import torch
from numpy.typing import NDArray

_FILE_TYPES = {"int8": "LLAMA_FTYPE_MOSTLY_Q8_0", "int4": "LLAMA_FTYPE_MOSTLY_Q4_0"}
_silence = llama_cpp.llama_log_callback(lambda *_: None)
llama_cpp.llama_log_set(_silence, None)


def _pair_rows(weight: torch.Tensor, heads: int) -> torch.Tensor:
    """GGUF rotates adjacent rows of a head, and Transformers rows that are half a head apart."""
    return torch.unflatten(weight, 0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)


def _write_f16(model: Any, path: Path) -> None:
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    rotated = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for name, parameter in model.named_parameters():
        weight = parameter.detach()
        if heads := rotated.get(name.split(".")[-2]):
            weight = _pair_rows(weight, heads)
        stored = weight.half() if weight.dim() == 2 else weight
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def convert(model: Any, quantize: str, folder: Path) -> Path:
    """Writes Q8_0 for "int8", and Q4_0 for "int4"."""
    source, result = folder / "f16.gguf", folder / f"{quantize}.gguf"
    _write_f16(model, source)
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, _FILE_TYPES[quantize])
    if llama_cpp.llama_model_quantize(bytes(source), bytes(result), ctypes.byref(options)):
        raise RuntimeError("llama.cpp could not quantise the model")
    return result


class Context:
    """One sequence. Sampling is greedy, and costs only NumPy's `argmax`."""

    def __init__(self, path: Path, room: int, threads: int, flash_attention: bool) -> None:
        llama_cpp.llama_backend_init()
        self._model = llama_cpp.llama_model_load_from_file(
            bytes(path), llama_cpp.llama_model_default_params()
        )
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = options.n_batch = room
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = int(flash_attention)
        self._context = llama_cpp.llama_init_from_model(self._model, options)
        self._batch = llama_cpp.llama_batch_init(room, 0, 1)
        vocabulary = llama_cpp.llama_model_get_vocab(self._model)
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(vocabulary)
        self.weight_bytes: int = llama_cpp.llama_model_size(self._model)

    def close(self) -> None:
        llama_cpp.llama_batch_free(self._batch)
        llama_cpp.llama_free(self._context)
        llama_cpp.llama_model_free(self._model)

    def read(self, tokens: Sequence[int], start: int, wanted: int = 1) -> NDArray[np.float32]:
        """Replaces the sequence from `start` on. Gives the logits of the last `wanted` tokens."""
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self._context), 0, start, -1)
        batch = self._batch
        batch.n_tokens = len(tokens)
        for i, token in enumerate(tokens):
            batch.token[i], batch.pos[i], batch.n_seq_id[i] = token, start + i, 1
            batch.seq_id[i][0], batch.logits[i] = 0, i >= len(tokens) - wanted
        if llama_cpp.llama_decode(self._context, batch):
            raise RuntimeError("llama.cpp could not decode")
        logits = llama_cpp.llama_get_logits(self._context)
        return np.ctypeslib.as_array(logits, (wanted, self._vocabulary))

    def continue_from(self, token: int, position: int, count: int) -> None:
        for step in range(count):
            token = int(self.read([token], position + step).argmax())
