"""Turns a workload into a call that takes no arguments, in each runtime."""

import os
from collections.abc import Callable
from functools import partial

import linstock
from benchmarks.zoo import Workload

# These peers report their use over the network unless told not to before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"


def prepare(name: str, workload: Workload, threads: int) -> Callable[[], object]:
    """The call returns a tensor or an array. A peer is imported only when it is asked for."""
    match name:
        case "linstock":
            executable = linstock.compile(workload.model, workload.args, threads=threads)
            return partial(executable, *workload.args)
        case "eager":
            return partial(workload.model, *workload.args)
        case "inductor" | "inductor-autotune":
            from benchmarks.runtimes import inductor

            return inductor.prepare(workload, threads, autotune=name == "inductor-autotune")
        case "onnxruntime":
            from benchmarks.runtimes import onnx_runtime

            return onnx_runtime.prepare(workload, threads)
        case "openvino":
            from benchmarks.runtimes import open_vino

            return open_vino.prepare(workload, threads)
    raise ValueError(f"unknown runtime {name!r}")
