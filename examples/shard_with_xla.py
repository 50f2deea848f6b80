"""Lets XLA spread Linstock's StableHLO over devices and processes.

python examples/shard_with_xla.py weights   # an MLP, its weights split over two devices
python examples/shard_with_xla.py batch     # MiniLM, its batch split over two processes
"""

import argparse
import multiprocessing
import os
import socket
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import jax
import numpy as np
import torch
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import linstock

LOOPBACK = "127.0.0.1"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = ["A cat sat.", "The dog barked twice.", "Rain is expected.", "Compilers translate."]


def split(*axes: str | None) -> Any:
    """Splits the dimension that is named "devices" over all of them."""
    return NamedSharding(Mesh(np.array(jax.devices()), ("devices",)), PartitionSpec(*axes))


def compile_for_xla(model: torch.nn.Module, *args: torch.Tensor) -> Any:
    module = linstock.fx.export_and_import(model, *args, output_type="stablehlo")
    return linstock.xla.compile(module)


def compare(ours: Any, eager: torch.Tensor) -> str:
    torch.testing.assert_close(torch.tensor(np.array(ours)), eager, rtol=1e-4, atol=1e-4)
    return f"{list(eager.shape)} matches eager"


@torch.no_grad()
def split_weights() -> None:
    jax.config.update("jax_num_cpu_devices", 2)
    model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.GELU(), torch.nn.Linear(256, 64))
    x = torch.randn(8, 64)
    run = compile_for_xla(model, x)
    # Each device holds half of the hidden units.
    weights = [
        jax.device_put(w, split(*("devices" if size == 256 else None for size in w.shape)))
        for w in run.weights
    ]
    y = jax.jit(lambda x, weights: run(x, weights=weights))(x.numpy(), weights)
    print("Each device holds", [w.addressable_shards[0].data.shape for w in weights])
    print(compare(y, model(x)))


class Encoder(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> Any:
        return self.model(input_ids=tokens, attention_mask=mask).last_hidden_state


def join(process: int, address: str) -> None:
    """Makes this one of two processes that talk only on loopback."""
    from jax._src import distributed, xla_bridge
    from jaxlib import _jax

    os.environ["no_grpc_proxy"] = LOOPBACK  # noqa: SIM112
    jax.distributed.initialize(
        coordinator_address=address,
        coordinator_bind_address=address,
        num_processes=2,
        process_id=process,
        cluster_detection_method="deactivate",
    )
    # JAX has no public option for this, and would listen on the address of the host's name.
    collectives = _jax.make_gloo_tcp_collectives(distributed.global_state.client, hostname=LOOPBACK)
    xla_bridge.register_backend_factory("cpu", lambda: xla_bridge.make_cpu_client(collectives))


@torch.no_grad()
def encode_share(process: int, address: str) -> str:
    from transformers import AutoModel, AutoTokenizer

    jax.config.update("jax_enable_x64", True)
    join(process, address)
    model = Encoder(AutoModel.from_pretrained(MINILM)).eval()
    batch = AutoTokenizer.from_pretrained(MINILM)(SENTENCES, padding=True, return_tensors="pt")
    args = batch["input_ids"], batch["attention_mask"]
    run = compile_for_xla(model, *args)

    rows = split("devices")
    share = [tensor.chunk(2)[process] for tensor in args]
    inputs = [jax.make_array_from_process_local_data(rows, tensor.numpy()) for tensor in share]
    encode = jax.jit(lambda inputs, weights: run(*inputs, weights=weights), out_shardings=rows)
    ours = np.array(encode(inputs, run.weights).addressable_data(0))
    jax.distributed.shutdown()
    return f"Process {process}: {compare(ours, model(*share))}"


def split_batch() -> None:
    with socket.create_server((LOOPBACK, 0)) as probe:
        address = f"{LOOPBACK}:{probe.getsockname()[1]}"
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        print(*processes.map(encode_share, range(2), [address] * 2), sep="\n")


if __name__ == "__main__":
    examples = {"weights": split_weights, "batch": split_batch}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=examples)
    examples[parser.parse_args().what]()
