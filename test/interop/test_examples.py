"""The examples that are too slow for every run."""

import re
import subprocess
import sys
from pathlib import Path


def run_example(name, *arguments):
    command = [sys.executable, Path(__file__).parents[2] / "examples" / name, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_resnet18_is_printed_in_every_output_type_from_both_importers():
    _, *parts = re.split(r"^// (\S+)$", run_example("print_ir.py"), flags=re.MULTILINE)
    printed = dict(zip(parts[::2], parts[1::2], strict=True))
    marks = {
        "raw": "torch.",
        "torch": "torch.aten.convolution",
        "linalg-on-tensors": "linalg.",
        "tosa": "tosa.conv2d",
        "stablehlo": "stablehlo.convolution",
    }
    for importer in ("fx", "torchscript"):
        for kind, mark in marks.items():
            assert mark in printed[f"{importer}.{kind}"]


def test_weights_are_split_over_two_devices():
    assert run_example("shard_with_xla.py", "weights").count("128") == 3


def test_a_batch_is_split_over_two_processes():
    printed = run_example("shard_with_xla.py", "batch")
    assert re.findall(r"Process (\d): \[2, \d+, 384\] matches eager", printed) == ["0", "1"]
