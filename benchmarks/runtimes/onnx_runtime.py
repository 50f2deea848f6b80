"""ONNX Runtime's CPU provider, with every graph optimisation on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import onnxruntime

from benchmarks.runtimes.onnx_export import RESULT, OnnxModel, export
from benchmarks.zoo import Workload


def prepare(workload: Workload, threads: int) -> Callable[[], object]:
    return load(export(workload), threads)


def start(model: Path | bytes, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def load(model: OnnxModel, threads: int) -> Callable[[], object]:
    session = start(model.path, threads)
    arrays = model.inputs | {RESULT: numpy.empty(session.get_outputs()[0].shape, numpy.float32)}
    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(a) for name, a in arrays.items()}
    binding = session.io_binding()
    for name in model.inputs:
        binding.bind_ortvalue_input(name, values[name])
    for name, memory in {RESULT: RESULT, **model.updates}.items():
        binding.bind_ortvalue_output(name, values[memory])

    def call() -> object:
        session.run_with_iobinding(binding)
        # The binding only borrows the arrays: this use of them keeps them alive.
        return arrays[RESULT]

    return call
