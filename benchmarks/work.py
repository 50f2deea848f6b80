"""The arithmetic and the memory traffic that a model needs, whatever runs it."""

import copy

from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.results import Work
from benchmarks.zoo import Workload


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
