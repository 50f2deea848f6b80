"""Published ONNX models against ONNX Runtime, and the IR of torch-mlir's ONNX importer."""

import itertools
import subprocess

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper

import linstock
from benchmarks import zoo
from benchmarks.accuracy import cosine
from benchmarks.onnx_files import PUBLISHED, sentences, with_real_end_bins
from benchmarks.onnx_table import spectrogram
from benchmarks.runtimes.onnx_export import export
from from_onnx.models import assert_same, run_reference
from outputs import OUTPUTS, run_interop_tool


def test_quantised_minilm():
    path = PUBLISHED["xenova-minilm-int8"].download()
    executable = linstock.compile(path)
    for feed in (sentences(2), sentences(32), sentences(70, batch=3)):
        # One activation that rounds the other way moves all that follows a little.
        pair = executable(**feed), *run_reference(path, **feed)
        assert cosine(*map(torch.as_tensor, pair)) > 0.995


def test_a_piper_voice_with_no_noise():
    voice = PUBLISHED["piper"]
    executable = linstock.compile(voice.download())
    for feed in map(voice.feed, (3, 20, 100)):
        assert_same(executable(**feed), run_reference(voice.download(), **feed), 1e-3)


def test_kokoro_given_its_phases():
    """It takes the phases of a spectrum with empty bins, which are those of rounding errors.

    So both runtimes get the phases as an input, and the magnitudes are compared as an output.
    """
    kokoro = PUBLISHED["kokoro"]
    model = onnx.load(kokoro.download())
    magnitudes, phases = (f"/decoder/decoder/generator/{x}_output_0" for x in ("Sqrt", "Where_1"))
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, (magnitudes, phases)))
    feeds = list(map(kokoro.feed, (7, 24)))
    expected = [run_reference(model, **feed) for feed in feeds]

    del model.graph.output[-1]
    for node in model.graph.node:
        node.input[:] = ["phases" if name == phases else name for name in node.input]
    model.graph.input.append(
        helper.make_tensor_value_info("phases", TensorProto.FLOAT, [1, 11, "F"])
    )
    executable = linstock.compile(model)
    for feed, (*wanted, given) in zip(feeds, expected, strict=True):
        assert_same(executable(**feed, phases=given), wanted, 0.02)


def test_kokoro_sounds_the_same():
    kokoro = PUBLISHED["kokoro"]
    executable, steady = linstock.compile(kokoro.download()), with_real_end_bins(kokoro.download())
    for feed in map(kokoro.feed, (7, 24)):
        pair = executable(**feed), *run_reference(steady, **feed)
        assert cosine(*(spectrogram(torch.as_tensor(x)) for x in pair)) > 0.95


ENCODERS = ["resnet18", "resnet50", "mobilenetv2", "minilm", "bert", "vit"]


# PyTorch's older exporter lacks an operator of GPT-2's.
@pytest.mark.parametrize(
    ("name", "dynamo"), [*itertools.product(ENCODERS, [True, False]), ("gpt2", True)]
)
def test_an_export_at_several_sizes(name, dynamo, tmp_path):
    workload, path = zoo.build(name, batch=2, small=True), tmp_path / "model.onnx"
    is_text = not workload.args[0].is_floating_point()
    sizes = {0: "batch", 1: "length"} if is_text else {0: "batch"}
    names = [f"input{i}" for i in range(len(workload.args))]
    dynamic = (
        {"dynamic_shapes": [sizes] * len(names)}
        if dynamo
        else {"dynamic_axes": dict.fromkeys(names, sizes)}
    )
    torch.onnx.export(
        workload.model, workload.args, path, input_names=names, dynamo=dynamo, **dynamic
    )
    executable = linstock.compile(path)
    for batch, length in [(1, 5), (3, 20)]:
        args = [x.numpy()[[0, 1, 0][:batch], : length if is_text else None] for x in workload.args]
        assert_same(executable(*args), run_reference(path, *args), 2e-4)


@pytest.fixture(scope="module")
def resnet18():
    exported = export(zoo.build("resnet18"))
    (x,) = exported.inputs.values()
    return exported.path, x, run_reference(exported.path, x)


@pytest.mark.parametrize("output", OUTPUTS)
def test_resnet18_goes_to_each_output(resnet18, output):
    path, x, expected = resnet18
    module = linstock.onnx.import_model(path, output)
    program = linstock.xla.compile(module) if output == "stablehlo" else linstock.compile(module)
    assert_same(np.asarray(program(x)), expected, 2e-4)


def test_resnet18_goes_to_hexagon():
    # An emulator is slow, so the image is small.
    exported = export(zoo.Workload(zoo.build("resnet18").model, (torch.randn(1, 3, 64, 64),)))
    executable = linstock.compile(exported.path, target="hexagon-v73")
    assert_same(
        executable(**exported.inputs), run_reference(exported.path, **exported.inputs), 2e-4
    )


def lower_with_linstock_opt(path, folder):
    imported, lowered = folder / "imported.mlir", folder / "lowered.mlirbc"
    # Its importer writes copies beside the model.
    copy = folder / "model.onnx"
    copy.write_bytes(path.read_bytes())
    run_interop_tool("python", "-m", "torch_mlir.tools.import_onnx", copy, "-o", imported)
    passes = ["torch-onnx-to-torch-backend", "torch-backend-to-linalg-on-tensors-backend"]
    flags = [f"--{name}-pipeline" for name in passes]
    subprocess.run(["linstock-opt", imported, *flags, "--emit-bytecode", "-o", lowered], check=True)
    return linstock.compile(lowered)


def test_torch_mlirs_import_of_resnet18(resnet18, tmp_path):
    path, x, expected = resnet18
    assert_same(lower_with_linstock_opt(path, tmp_path)(x), expected, 2e-4)


def test_torch_mlirs_import_of_minilm(tmp_path):
    path, feed = PUBLISHED["xenova-minilm"].download(), sentences(9, batch=2)
    executable = lower_with_linstock_opt(path, tmp_path)
    assert_same(executable(*feed.values()), run_reference(path, **feed))
