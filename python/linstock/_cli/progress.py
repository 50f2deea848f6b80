"""Tells the user what a command is waiting for."""

import contextlib
import sys
import time
from collections.abc import Iterator


@contextlib.contextmanager
def progress(step: str) -> Iterator[None]:
    print(f"{step}...", file=sys.stderr)
    start = time.perf_counter()
    yield
    print(f"{step}: {time.perf_counter() - start:.1f} s", file=sys.stderr)
