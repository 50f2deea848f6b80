"""IR passes both ways between Linstock and the published torch-mlir and IREE packages."""

import numpy as np
import pytest
import torch
from torch import nn

import linstock
from benchmarks import zoo
from helpers import assert_close_to_largest
from outputs import run_interop_tool as run

PRINT_WITH_TORCH_MLIR = """
import pathlib, sys, torch
from torch_mlir import fx
for path in pathlib.Path(sys.argv[1]).glob("*.pt2"):
    for kind in ("raw", "torch", "linalg-on-tensors", "tosa"):
        if (path.stem, kind) == ("decoder", "tosa"):
            continue
        module = fx.export_and_import(torch.export.load(path), output_type=kind)
        # It is built on a later MLIR, whose custom syntax of TOSA differs.
        text = module.operation.get_asm(print_generic_op_form=kind == "tosa")
        path.with_suffix(f".{kind}.mlir").write_text(text)
"""


def decoder():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"),
        nn.GroupNorm(2, 8),
        nn.ELU(),
        nn.Upsample(scale_factor=2),
        nn.PixelShuffle(2),
        nn.InstanceNorm2d(2),
        nn.ConvTranspose2d(2, 3, 2),
        nn.Softplus(),
    )


def encoder():
    layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)
    return nn.Sequential(nn.Embedding(50, 16), layer, nn.Linear(16, 5), nn.LogSoftmax(-1))


@pytest.fixture(scope="module")
def models():
    torch.manual_seed(0)
    workloads = {name: zoo.build(name, small=True) for name in ("resnet18", "mobilenetv2")}
    return {
        **{name: (workload.model, workload.args[0]) for name, workload in workloads.items()},
        "encoder": (encoder().eval(), torch.randint(50, (2, 7))),
        "decoder": (decoder().eval(), torch.randn(1, 3, 6, 6)),
    }


NAMES = ["resnet18", "mobilenetv2", "encoder", "decoder"]


@pytest.fixture(scope="module")
def printed(models, tmp_path_factory):
    directory = tmp_path_factory.mktemp("torch-mlir")
    for name, (model, x) in models.items():
        torch.export.save(torch.export.export(model, (x,)), directory / f"{name}.pt2")
    run("python", "-c", PRINT_WITH_TORCH_MLIR, directory)
    return directory


# torch-mlir can't lower the decoder's upsampling to TOSA.
PRINTED = [(name, kind) for name in NAMES for kind in ("raw", "torch", "linalg-on-tensors")]
PRINTED += [(name, "tosa") for name in NAMES if name != "decoder"]


@pytest.mark.parametrize(("name", "kind"), PRINTED)
def test_we_run_what_torch_mlir_prints(name, kind, models, printed):
    model, x = models[name]
    assert_close_to_largest(linstock.compile(printed / f"{name}.{kind}.mlir")(x), model(x).detach())


@pytest.mark.parametrize("kind", ["torch", "linalg-on-tensors"])
@pytest.mark.parametrize("name", NAMES)
def test_iree_runs_what_we_print(name, kind, models, tmp_path):
    model, x = models[name]
    source, binary, given, result = (tmp_path / f for f in ("m.mlir", "m.vmfb", "x.npy", "y.npy"))
    linstock.fx.export_and_import(model, x, output_type=kind).save(source)
    np.save(given, x.numpy())
    target = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    run("iree-compile", source, "-o", binary, *target, "--iree-llvmcpu-target-cpu=generic")
    files = [f"--module={binary}", f"--input=@{given}", f"--output=@{result}"]
    run("iree-run-module", "--device=local-sync", "--function=main", *files)
    assert_close_to_largest(torch.from_numpy(np.load(result)), model(x).detach())
