"""The examples that are too slow for every run."""

import re
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np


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


def test_phonemes_become_speech(tmp_path):
    run_example("speak.py", "-o", tmp_path / "speech.wav")
    with wave.open(str(tmp_path / "speech.wav")) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        assert 1 < samples.size / file.getframerate() < 6
    assert samples.std() > 300
