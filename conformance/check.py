"""Checks one entry in one dtype."""

import dataclasses
import functools
import itertools
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import torch

from conformance.compare import WITHOUT_TIE_ORDER, find_difference
from conformance.entries import ENTRIES, Sample, declared_tolerance, shuffled_samples
from conformance.results import Case, Outcome, Result
from conformance.routes import Route
from linstock import CompileError

SAMPLES = {"f32": 5, "i64": 2, "bool": 2, "bf16": 2}


class _Program(torch.nn.Module):
    """Several samples as one program, because most of a compilation's cost is fixed."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        super().__init__()
        self.samples = samples

    def forward(self, *tensors: torch.Tensor) -> list[Any]:
        return [s.call(own) for s, own in zip(self.samples, self.split(tensors), strict=True)]

    def split(self, tensors: Sequence[torch.Tensor]) -> list[list[torch.Tensor]]:
        rest = iter(tensors)
        return [list(itertools.islice(rest, len(sample.tensors))) for sample in self.samples]

    def inputs(self) -> tuple[torch.Tensor, ...]:
        return tuple(x for sample in self.samples for x in sample.copy_tensors())


@dataclasses.dataclass(frozen=True)
class _Checker:
    route: Route
    tolerance: tuple[float, float]

    def static(self, samples: Sequence[Sample]) -> Result:
        result = self._check(_Program(samples), None)
        if result.outcome == Outcome.PASS or len(samples) == 1:
            return result
        # One sample's refusal must not hide another's wrong answer.
        alone = _worst([self.static([sample]) for sample in samples])
        return _worst([alone, result]) if result.outcome >= Outcome.WRONG else alone

    def dynamic(self, sample: Sample) -> Result:
        auto = torch.export.Dim.AUTO
        shapes = [{d: auto for d, size in enumerate(x.shape) if size > 1} for x in sample.tensors]
        result = self._check(_Program([sample]), (tuple(shapes),))
        return result._replace(detail=result.detail and f"dynamic {result.detail}")

    def _check(self, program: _Program, dynamic_shapes: Any) -> Result:
        first = program.samples[0]
        try:
            compiled = self.route(program, program.inputs(), dynamic_shapes)
            result = self._run(compiled, program)
            if dynamic_shapes and result.outcome == Outcome.PASS:
                return self._run_smaller(compiled, first)
            return result
        except CompileError as error:
            is_exported = _succeeds(
                lambda: torch.export.export(
                    program, program.inputs(), dynamic_shapes=dynamic_shapes
                )
            )
            why = str(error).partition("\n")[0].split("cannot compile ")[-1]
            return Result(
                Outcome.REFUSED if is_exported else Outcome.NOT_EXPORTED, f"{first}: {why}"
            )
        except Exception:
            return Result(Outcome.CRASH, f"{first}: {traceback.format_exc(-2)}")

    def _run_smaller(self, compiled: Callable[..., Any], sample: Sample) -> Result:
        for smaller in filter(_eager_accepts, sample.smaller()):
            try:
                return self._run(compiled, _Program([smaller]))._replace(resized=True)
            except ValueError:  # Export fixed this size, or put a condition on it.
                continue
        return Result(Outcome.PASS)

    def _run(self, compiled: Callable[..., Any], program: _Program) -> Result:
        inputs = program.inputs()
        outputs = compiled(*inputs)
        for sample, ours, after in zip(
            program.samples, outputs, program.split(inputs), strict=True
        ):
            generator = torch.get_rng_state()
            expected = _eager(sample)
            is_random = not torch.equal(generator, torch.get_rng_state())
            if difference := find_difference(
                _observed(sample, ours, after),
                expected,
                compare_values=not (is_random or sample.entry.has_nondeterministic_output),
                tolerance=self.tolerance,
                in_f64=functools.partial(_eager_in_f64, sample),
            ):
                return Result(Outcome.WRONG, f"{sample}: {difference}")
        return Result(Outcome.PASS)


def check(case: Case, route: Route) -> Result:
    entry = ENTRIES[case.entry]
    valid = filter(_eager_accepts, shuffled_samples(entry, case.dtype))
    samples = list(itertools.islice(valid, SAMPLES[case.dtype]))
    if not samples:
        return Result(Outcome.NOT_EXPORTED, "eager runs no sample on the CPU")
    checker = _Checker(route, declared_tolerance(entry, case.dtype))
    result = checker.static(samples)
    if case.dtype != "f32" or result.outcome != Outcome.PASS:
        return result
    for sample in sorted(filter(_resizable_dims, samples), key=_resizable_dims, reverse=True):
        if (dynamic := checker.dynamic(sample)).outcome != Outcome.NOT_EXPORTED:
            return dynamic
    return result


def _worst(results: Sequence[Result]) -> Result:
    return max(results, key=lambda result: result.outcome)


def _resizable_dims(sample: Sample) -> int:
    return sum(size > 1 for x in sample.tensors for size in x.shape)


def _observed(sample: Sample, result: Any, inputs: Sequence[torch.Tensor]) -> dict[str, Any]:
    """What a call leaves behind."""
    if canonical := WITHOUT_TIE_ORDER.get(sample.entry.full_name):
        args, kwargs = sample.arguments(inputs)
        result = canonical(result, *args, **kwargs)
    return {"result": result, "inputs": inputs}


def _eager(sample: Sample) -> dict[str, Any]:
    inputs = sample.copy_tensors()
    with torch.no_grad():
        return _observed(sample, sample.call(inputs), inputs)


def _eager_in_f64(sample: Sample) -> dict[str, Any] | None:
    torch.set_default_dtype(torch.float64)
    try:
        wide = sample.in_f64()
        return _eager(wide) if _eager_accepts(wide) else None
    finally:
        torch.set_default_dtype(torch.float32)


def _eager_accepts(sample: Sample) -> bool:
    return _succeeds(lambda: sample.call(sample.copy_tensors()))


def _succeeds(action: Callable[[], object]) -> bool:
    try:
        action()
    except Exception:  # PyTorch rejects things with every kind of error.
        return False
    return True
