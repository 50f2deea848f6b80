"""The table of every entry. It is also the record that a run of some columns is merged into."""

import collections
import itertools
from collections.abc import Iterable, Mapping, Sequence

from conformance.results import Case, Outcome, Result
from conformance.routes import ROUTES

_RESIZED = "+"
_LAST_COLUMN = "Entries"


def columns(results: Iterable[Case]) -> dict[str, tuple[str, str]]:
    """The route and dtype of each column that has results, by its heading."""
    used = {(case.route, case.dtype) for case in results}
    return {heading: column for heading, column in _all_columns().items() if column in used}


def write(results: Mapping[Case, Result]) -> str:
    """Entries that fared alike share a row."""
    shown = columns(results)
    alike = collections.defaultdict(list)
    for entry in sorted({case.entry for case in results}):
        row = (results.get(Case(entry, dtype, route)) for route, dtype in shown.values())
        alike[tuple(f"{r.outcome}{_RESIZED * r.resized}" if r else "" for r in row)].append(entry)

    def rank(cells: Sequence[str]) -> int:
        return sum(not cell.startswith(str(Outcome.PASS)) for cell in cells if cell)

    rows = sorted(alike.items(), key=lambda row: (rank(row[0]), -len(row[1])))
    return markdown([*shown, _LAST_COLUMN], ([*cells, code(names)] for cells, names in rows))


def read(page: str) -> dict[Case, Result]:
    """The results that `write` put in `page`, without their details."""
    lines = iter(page.splitlines())
    *headings, _ = _cells(next(line for line in lines if line.endswith(f"| {_LAST_COLUMN} |")))
    known, outcomes = _all_columns(), {str(outcome): outcome for outcome in Outcome}
    results: dict[Case, Result] = {}
    for *cells, names in map(_cells, itertools.takewhile(bool, itertools.islice(lines, 1, None))):
        for heading, cell in zip(headings, cells, strict=True):
            if cell and heading in known:
                route, dtype = known[heading]
                result = Result(outcomes[cell.rstrip(_RESIZED)], resized=cell.endswith(_RESIZED))
                results |= {Case(n.strip("` "), dtype, route): result for n in names.split(",")}
    return results


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _all_columns() -> dict[str, tuple[str, str]]:
    return {f"{r.title} {dtype}": (name, dtype) for name, r in ROUTES.items() for dtype in r.dtypes}


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("|")[1:-1]]
