"""torch.compile's own back end, with frozen weights."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch._inductor import config

from benchmarks.zoo import Workload


@contextmanager
def frozen(threads: int) -> Iterator[None]:
    # Dynamo reads `freezing` too, so it can't go in torch.compile's options. Naming the
    # thread count puts it in the cache's key.
    with config.patch({"freezing": True, "cpp.threads": threads}):
        yield


def prepare(workload: Workload, threads: int, *, autotune: bool) -> Callable[[], object]:
    mode = "max-autotune" if autotune else "default"
    compiled = torch.compile(workload.model, mode=mode, fullgraph=True, dynamic=False)
    call = partial(compiled, *workload.args)
    quiet = {"autotune_num_choices_displayed": 0, "max_autotune_report_choices_stats": False}
    with frozen(threads), config.patch(quiet):
        call()
    return call
