"""Triton kernels on each version. `kernels/test_on_hexagon.py` checks the float contract."""

import pytest
import torch
import torch.nn.functional as F

import linstock
from benchmarks import triton_kernels as kernels


@pytest.fixture(params=["hexagon-v73", "hexagon-v75", "hexagon-v79"])
def _version(request):
    linstock.triton.activate(request.param)
    yield
    linstock.triton.activate()


@pytest.mark.usefixtures("_version")
def test_kernels_match_pytorch():
    x, (weight, bias), q = torch.randn(3, 50), torch.randn(2, 50), torch.randn(1, 1, 20, 16)
    pairs = [
        (kernels.gelu(x), F.gelu(x)),
        (kernels.softmax(x), x.softmax(1)),
        (kernels.layer_norm(x, weight, bias), F.layer_norm(x, [50], weight, bias)),
        (kernels.rms_norm(x, weight), F.rms_norm(x, [50], weight, 1e-5)),
        (kernels.matmul(x, x.T.contiguous(), (16, 32, 16)), x @ x.T),
        (
            kernels.attention(q, q, q, causal=True),
            F.scaled_dot_product_attention(q, q, q, None, 0, True),
        ),
    ]
    for actual, expected in pairs:
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
