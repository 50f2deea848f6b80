"""Checks each entry in a process of its own, forked from this one when PyTorch is warm."""

import gc
import itertools
import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

import torch

from conformance.check import check
from conformance.results import Case, Outcome, Result
from conformance.routes import Route

_SECONDS_PER_CASE = 300


def run(cases: Sequence[Case], route: Route, jobs: int) -> Iterator[tuple[Case, Result]]:
    """Gives each result as it arrives. An entry's cases must be adjacent."""
    if cases:
        _warm_up(route)
    waiting = [list(group) for _, group in itertools.groupby(cases, lambda case: case.entry)]
    running: dict[Connection, tuple[BaseProcess, list[Case]]] = {}
    while waiting or running:
        while waiting and len(running) < jobs:
            left = waiting.pop(0)
            reader, writer = multiprocessing.Pipe(duplex=False)
            process: BaseProcess = multiprocessing.get_context("fork").Process(
                target=_work, args=(left, route, writer), daemon=True
            )
            process.start()
            writer.close()
            running[reader] = process, left
        ready = wait(running)
        for reader in [reader for reader in running if reader in ready]:
            process, left = running[reader]
            try:
                result = reader.recv()
                yield left.pop(0), result
            except EOFError:
                del running[reader]
                process.join()
                if left:
                    yield left.pop(0), Result(Outcome.CRASH, _describe_exit(process.exitcode or 0))
                if left:
                    waiting.insert(0, left)


def _warm_up(route: Route) -> None:
    """Pays once for PyTorch's lazy imports and tables, and starts no thread."""
    os.environ["LINSTOCK_CACHE"] = "off"
    torch.set_num_threads(1)
    route(torch.nn.Softsign(), (torch.ones(2),), None)
    route(torch.nn.ELU(inplace=True), (torch.ones(2),), ({0: torch.export.Dim.AUTO},))
    gc.freeze()  # Or else each child's collector would copy every page.


def _work(cases: Sequence[Case], route: Route, results: Connection) -> None:
    # Export prints whole graphs when it fails.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    for case in cases:
        signal.alarm(_SECONDS_PER_CASE)
        results.send(check(case, route))


def _describe_exit(code: int) -> str:
    if code == -signal.SIGALRM:
        return f"no result within {_SECONDS_PER_CASE} s"
    return f"killed by {signal.Signals(-code).name}" if code < 0 else f"exit status {code}"
