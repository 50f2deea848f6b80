"""ONNX's interface for runtimes. A model is compiled when it is first run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from linstock import _native
from linstock._arrays import as_array
from linstock._errors import CompileError
from linstock._executable import choose_threads
from linstock._module import saving_reproducers
from linstock._onnx.executable import OnnxExecutable
from linstock._onnx.files import Model, OnnxSource, as_text
from linstock._onnx.operators import Operators
from linstock._onnx.signature import name_arguments, read_inputs
from linstock._onnx.writer import write_module
from linstock._options import CodeOptions

_MOST_EXECUTABLES = 8


class Prepared(base.BackendRep):
    """Keeps executables for the last few values of the inputs that had to be fixed."""

    def __init__(self, model: Model, threads: int, options: CodeOptions) -> None:
        self._model, self._threads, self._options = model, threads, options
        self._executables: list[OnnxExecutable] = []
        names = [as_text(output.name) for output in model.proto.graph.output]
        self._outputs = base.namedtupledict("Outputs", names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes one array, a list of them, or a mapping from names."""
        if isinstance(inputs, Mapping):
            named = name_arguments(self._model.proto.graph, (), inputs)
        else:
            listed = inputs if isinstance(inputs, list | tuple) else [inputs]
            named = name_arguments(self._model.proto.graph, listed, {})
        results = self._run(named)
        return self._outputs(*results if isinstance(results, tuple) else [results])

    def _run(self, named: Mapping[str, Any]) -> Any:
        # An executable checks every assumption that it was compiled under.
        for executable in self._executables:
            try:
                return executable._call((), dict(named))
            except (TypeError, ValueError, RuntimeError):
                continue
        try:
            with saving_reproducers(False):
                return self._compile_and_run(named, fixes_sizes=False)
        except (CompileError, ValueError):
            # A size may decide a rank or a sequence's length, or be 1 and broadcast.
            return self._compile_and_run(named, fixes_sizes=True)

    def _compile_and_run(self, named: Mapping[str, Any], fixes_sizes: bool) -> Any:
        inputs = read_inputs(self._model.proto.graph, named, fixes_sizes)
        if missing := [one.name for one in inputs if one.example is None]:
            raise TypeError(f"the input {missing[0]!r} is missing")
        module = write_module(self._model, inputs)._from_onnx()
        executable = OnnxExecutable(module, "cpu", self._threads, options=self._options)
        results = executable._call((), dict(named))
        self._executables = [executable, *self._executables][:_MOST_EXECUTABLES]
        return results


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether it knows every operator of the model."""
        try:
            Operators(model).check_all()
        except CompileError:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: OnnxSource, device: str = "CPU", **kwargs: Any) -> Prepared:
        """Takes `threads`, `quantize` and `winograd`, as `linstock.compile` does."""
        if not cls.supports_device(device):
            raise ValueError(f"the device must be 'CPU', not {device!r}")
        options = CodeOptions(kwargs.get("quantize"), kwargs.get("winograd", True))
        read = Model(model)
        Operators(read.proto).check_all()
        return Prepared(read, choose_threads(kwargs.get("threads"), "cpu"), options)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Takes `opset_version` too, whose default is the newest."""
        named = dict(zip(filter(None, node.input), inputs, strict=True))
        declared = []
        for name, value in named.items():
            array, dtype = as_array(value, name)
            type_ = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            declared.append(helper.make_tensor_value_info(name, type_, array.shape))
        outputs = list(map(helper.make_empty_tensor_value_info, filter(None, node.output)))
        newest = min(_native.NEWEST_OPSET, onnx.defs.onnx_opset_version())
        opset = helper.make_opsetid("", kwargs.pop("opset_version", newest))
        graph = helper.make_graph([node], "node", declared, outputs)
        model = helper.make_model(graph, opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(named)
