"""Writes docs/ops.md."""

import collections
import textwrap
from collections.abc import Iterable, Mapping, Sequence

import torch

from conformance import gaps
from conformance.check import SAMPLES
from conformance.compare import ROUNDING_ALLOWANCE, WITHOUT_TIE_ORDER
from conformance.entries import DTYPES, ENTRIES
from conformance.results import Case, Outcome, Result
from linstock import _native

_METHOD = f"""
- Each entry runs in a process of its own, on {SAMPLES["f32"]} seeded samples in f32 and
  {SAMPLES["i64"]} in each other dtype, or on all if it has fewer. Its worst sample counts.
- One f32 sample is also compiled with every size above 1 as `Dim.AUTO`. It is then called at a
  smaller size too, if eager and export's guards allow one.
- A sample that plain `torch.export.export` rejects is left out. An entry is *not exported* if that
  leaves none. *Refused* means a `CompileError`; any other error, signal or time-out is a *crash*.
- Results, and inputs after the call, must have eager's structure, dtypes, shapes and values.
  Tolerances are `torch.testing.assert_close`'s, or those that the entry declares for all its tests.
- Beyond the tolerance, eager in f64 is the judge: Linstock's greatest error may be
  {ROUNDING_ALLOWANCE} times eager's own.
- Random and uninitialised results are compared only in dtype and shape. An index may be that of any
  equal element in {", ".join(f"`{name}`" for name in WITHOUT_TIE_ORDER)}.
"""


def summary(results: Mapping[Case, Result]) -> str:
    """The counts and shares of each dtype, as a table."""
    rows = []
    for dtype in DTYPES:
        outcomes = {case: r.outcome for case, r in results.items() if case.dtype == dtype}
        required = [
            outcome
            for case, outcome in outcomes.items()
            if outcome != Outcome.NOT_EXPORTED and not gaps.may_be_refused(case)
        ]
        every = list(outcomes.values())
        others = [str(every.count(outcome)) for outcome in Outcome if outcome != Outcome.PASS]
        rows.append([dtype, _share(required), _share(every), *others])
    names = [str(outcome).capitalize() for outcome in Outcome if outcome != Outcome.PASS]
    return _table(["Dtype", "Pass, of those in scope", "Pass, of all", *names], rows)


def page(results: Mapping[Case, Result]) -> str:
    passing = {case.entry for case, r in results.items() if r.outcome == Outcome.PASS}
    failing = {case.entry for case, r in results.items() if r.outcome != Outcome.PASS}
    resized = sum(result.resized for result in results.values())
    alike = collections.defaultdict(list)
    for entry in sorted(passing | failing):
        cases = [Case(entry, dtype) for dtype in DTYPES]
        alike[tuple(str(results[c].outcome) if c in results else "" for c in cases)].append(entry)
    rows = sorted(alike.items(), key=lambda row: (row[1][0] in failing, -len(row[1])))
    rules = {name.split(".")[1] for name in _native.ops_with_rules() if name.startswith("aten.")}
    sections = [
        "# Operators",
        _wrap(
            f"`./dev conformance` writes this page. It compares native code with eager on the "
            f"{len(ENTRIES)} entries of the OpInfo database of PyTorch "
            f"{torch.__version__.partition('+')[0]}. Of those, {len(passing - failing)} pass in "
            f"each dtype below that they support on the CPU, and {resized} ran at a second size. "
            "An entry is *in scope* if `torch.export` accepts it, unless it is of a kind that may "
            "be refused."
        ),
        summary(results),
        "## Known gaps",
        _reasons(gaps.GAPS),
        "These kinds may be refused:",
        _reasons(gaps.MAY_BE_REFUSED),
        "## Every entry",
        "A cell is empty if PyTorch does not support that dtype on the CPU.",
        _table([*DTYPES, "Entries"], ([*cells, _code(names)] for cells, names in rows)),
        "## Method",
        _METHOD.strip(),
        "## Operators in IR files",
        _wrap(
            "A program that comes through Python also has PyTorch's decompositions. An IR file has "
            "only the compiler's own rules, which cover overloads of these `aten` operators:"
        ),
        _wrap(_code(sorted(rules))),
    ]
    return "\n\n".join(sections) + "\n"


def _share(outcomes: Sequence[Outcome]) -> str:
    passed = outcomes.count(Outcome.PASS)
    return f"{passed} of {len(outcomes)} ({passed / len(outcomes):.1%})" if outcomes else ""


def _reasons(reasons: Mapping[str, str]) -> str:
    return "\n".join(
        _wrap(f"- {why}: {_code(names.split())}", "  ") for why, names in reasons.items()
    )


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 100, subsequent_indent=indent, break_on_hyphens=False)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
