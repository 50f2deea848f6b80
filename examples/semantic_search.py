"""Semantic search with a sentence encoder that Linstock compiles once, for every input size.

Usage: ./dev demo [QUERY...]
"""

import argparse
import statistics
import time
import timeit
from collections.abc import Callable
from functools import partial

import httpx2
import huggingface_hub
import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer, BertConfig, BertModel

import linstock

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MODEL_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
MAX_TOKENS = 512

DOCUMENTS = [
    "Knead the dough, then leave it to rise somewhere warm for an hour.",
    "The central bank raised interest rates to slow inflation.",
    "A compiler translates source code into machine instructions.",
    "Humpback whales migrate thousands of miles to breed in tropical waters.",
    "Patch the inner tube and pump up the tyre before you ride again.",
    "Jupiter is more than twice as massive as all the other planets together.",
    "The striker scored twice in extra time to win the cup.",
    "A dark, cool bedroom and regular hours help against insomnia.",
]
QUERIES = [
    "How do I bake bread?",
    "My bicycle has a flat",
    "Why has borrowing money become so expensive this year?",
    "I can't sleep",
]

Inputs = tuple[Tensor, Tensor]
Encode = Callable[[Tensor, Tensor], Tensor]


class SentenceEncoder(nn.Module):
    """Maps padded tokens to unit vectors: the mean of the hidden states of the real tokens."""

    def __init__(self, transformer: nn.Module) -> None:
        super().__init__()
        self.transformer = transformer

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        output = self.transformer(input_ids=input_ids, attention_mask=attention_mask)
        weights = attention_mask.unsqueeze(-1).to(torch.float32)
        mean = (output.last_hidden_state * weights).sum(1) / weights.sum(1)
        return nn.functional.normalize(mean, dim=1)


def compile_encoder(encoder: SentenceEncoder, example: Inputs) -> Encode:
    print("Compiling once, for every batch size and length...", flush=True)
    sizes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=MAX_TOKENS)}
    start = time.perf_counter()
    compiled: Encode = linstock.compile(encoder, example, dynamic_shapes=(sizes, sizes))
    print(f"Exported and compiled in {time.perf_counter() - start:.1f} s")
    return compiled


def fetch_model() -> str | None:
    """Returns the model's folder, or None if it is not cached and can't be downloaded."""
    # Unlike a download, a look in the cache or at one file's metadata fails without retries.
    cached = [huggingface_hub.try_to_load_from_cache(MODEL, name) for name in MODEL_FILES]
    is_cached = all(isinstance(path, str) for path in cached)
    try:
        if not is_cached:
            url = huggingface_hub.hf_hub_url(MODEL, MODEL_FILES[0])
            huggingface_hub.get_hf_file_metadata(url, timeout=10)
        return huggingface_hub.snapshot_download(
            MODEL, allow_patterns=MODEL_FILES, local_files_only=is_cached
        )
    except (OSError, httpx2.HTTPError) as error:
        print(f"The Hugging Face hub can't be reached ({type(error).__name__}).")
        return None


def latencies_ms(encoders: list[Encode], inputs: Inputs) -> list[float]:
    """The encoders take turns, so that a change in the machine's speed affects them all."""
    times: list[list[float]] = [[] for _ in encoders]
    for _ in range(3):
        for encode, samples in zip(encoders, times, strict=True):
            # The pause lets the other runtime's workers stop spinning.
            time.sleep(0.2)
            samples += timeit.repeat(partial(encode, *inputs), number=1, repeat=12)[2:]
    return [statistics.median(samples) * 1e3 for samples in times]


def compare(eager: Encode, compiled: Encode, batches: list[Inputs]) -> None:
    """Prints the difference over all the batches, and latencies for the first two."""
    difference = torch.cat([compiled(*batch) - eager(*batch) for batch in batches]).abs().max()
    print(f"\nLargest difference from eager PyTorch: {difference:.1e}")
    print(f"Median latency, threads: {torch.get_num_threads()}")
    for inputs in batches[:2]:
        batch, length = inputs[0].shape
        theirs, ours = latencies_ms([eager, compiled], inputs)
        print(
            f"  {batch} x {length:2} tokens: eager {theirs:5.1f} ms, Linstock {ours:5.1f} ms "
            f"({theirs / ours:.2f}x)"
        )


def search(folder: str, queries: list[str]) -> None:
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def tokenize(texts: list[str]) -> Inputs:
        batch = tokenizer(
            texts, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
        )
        return batch["input_ids"], batch["attention_mask"]

    encoder = SentenceEncoder(AutoModel.from_pretrained(folder)).eval()
    documents, questions = tokenize(DOCUMENTS), [tokenize([query]) for query in queries]
    compiled = compile_encoder(encoder, documents)

    index = compiled(*documents)
    for query, question in zip(queries, questions, strict=True):
        scores, best = (index @ compiled(*question)[0]).topk(2)
        print(f"\n{query}")
        for score, document in zip(scores.tolist(), best.tolist(), strict=True):
            print(f"  {score:5.2f}  {DOCUMENTS[document]}")
    compare(encoder, compiled, [documents, *questions])


def time_with_seeded_weights() -> None:
    print("Timing the same architecture with seeded weights; a search would mean nothing.")
    torch.manual_seed(0)
    config = BertConfig(hidden_size=384, intermediate_size=1536, num_hidden_layers=6)
    encoder = SentenceEncoder(BertModel(config)).eval()
    tokens = [torch.randint(config.vocab_size, shape) for shape in [(8, 16), (1, 8)]]
    batches = [(ids, torch.ones_like(ids)) for ids in tokens]
    compare(encoder, compile_encoder(encoder, batches[0]), batches)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description="Searches a few sentences.")
    parser.add_argument("queries", nargs="*", default=QUERIES, metavar="QUERY")
    queries = parser.parse_args().queries
    print(f"Loading {MODEL}...", flush=True)
    if folder := fetch_model():
        search(folder, queries)
    else:
        time_with_seeded_weights()


if __name__ == "__main__":
    main()
