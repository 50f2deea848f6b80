"""The arithmetic and the memory that a model needs."""

import copy

from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.results import Memory, Work
from benchmarks.zoo import Workload
from linstock import Executable


def count_work(workload: Workload) -> Work:
    """Counts the FLOPs of products and direct convolutions, and one pass over the tensors."""
    model = copy.deepcopy(workload.model)
    # The counter sees attention's products only when they are separate ops.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        output = model(*workload.args)
    # An embedding reads only a few rows. A tied one is counted through its other use.
    tensors = {
        tensor
        for module in model.modules()
        if not isinstance(module, nn.Embedding)
        for tensor in [*module.parameters(recurse=False), *module.buffers(recurse=False)]
    }
    traffic = sum(tensor.nbytes for tensor in [*tensors, *workload.args, output])
    return Work(flops=counter.get_total_flops(), bytes=traffic)


def count_memory(workload: Workload, executable: Executable) -> Memory:
    """Counts a tied weight once, and leaves state out on both sides."""
    model, profile = workload.model, executable.profile(*workload.args)
    constants = [buffer for name, buffer in model.named_buffers() if name not in workload.state]
    return Memory(
        model=sum(tensor.nbytes for tensor in [*model.parameters(), *constants]),
        weights=profile.weight_bytes,
        arena=profile.arena_bytes,
        uses_winograd="not_finite" in " ".join(s.kernel for s in executable._signature.sites),
    )
