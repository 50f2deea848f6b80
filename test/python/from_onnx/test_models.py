"""Whole models, through each output, and a sample of ONNX's node tests."""

import random

import numpy as np
import pytest
import torch

import linstock
from benchmarks import zoo
from benchmarks.onnx_files import PUBLISHED, sentences
from conformance import onnx_check, onnx_nodes
from conformance.results import Outcome
from from_onnx.models import assert_same, run_reference
from outputs import OUTPUTS


def test_a_sample_of_the_node_tests():
    tests = onnx_check.load_tests()
    names = random.Random(0).sample(sorted(tests), 60)
    results = {name: onnx_check.check_linstock(tests[name]) for name in names}
    assert {name: r for name, r in results.items() if not onnx_nodes.is_expected(name, r)} == {}
    plain = [results[name].outcome for name in names if onnx_check.is_plain(tests[name])]
    assert plain.count(Outcome.PASS) >= 0.9 * len(plain)


def test_minilm_at_several_sizes():
    path = PUBLISHED["xenova-minilm"].download()
    executable = linstock.compile(path)
    for feed in (sentences(1), sentences(19, batch=3)):
        assert_same(executable(**feed), run_reference(path, **feed))


@pytest.fixture(scope="module")
def resnet():
    workload = zoo.build("resnet18", small=True)
    exported = torch.onnx.export(workload.model, workload.args, verbose=False)
    return exported.model_proto, workload.args[0], workload.model(*workload.args).numpy()


@pytest.mark.parametrize("output", ["torch", *OUTPUTS])
def test_a_resnet_goes_to_each_output(resnet, output):
    model, x, expected = resnet
    module = linstock.onnx.import_model(model, output)
    program = linstock.xla.compile(module) if output == "stablehlo" else linstock.compile(module)
    assert_same(np.asarray(program(x)), [expected], 2e-4)
