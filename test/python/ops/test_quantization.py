"""The operators of PT2E quantisation, alone and in converted models."""

import pytest
import torch
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

from helpers import assert_matches_eager

ops = torch.ops.quantized_decomposed


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_levels_are_exact(dtype):
    def function(x, scales, zeros):
        signed, unsigned = (-100, 127, torch.int8), (0, 255, torch.uint8)
        level = ops.quantize_per_tensor(x, 0.1, 3, *signed)
        channels = ops.quantize_per_channel(x, scales, zeros, 1, *unsigned)
        results = [
            (level, ops.dequantize_per_tensor(level, 0.1, 3, *signed, out_dtype=dtype)),
            (channels, ops.dequantize_per_channel(channels, scales, zeros, 1, *unsigned)),
            ops.dequantize_per_channel(level, scales.float(), None, 1, *signed),
        ]
        for choose in (ops.choose_qparams.tensor, ops.choose_qparams_symmetric.tensor):
            chosen = choose(x, 0, 255, 1e-4, torch.uint8)
            level = ops.quantize_per_tensor.tensor(x, *chosen, *unsigned)
            results += [*chosen, level, ops.dequantize_per_tensor.tensor(level, *chosen, *unsigned)]
        return results

    halves = (torch.arange(-300, 450) * 0.05).view(2, 3, -1).to(dtype)
    parameters = torch.tensor([0.1, 0.3, 0.07], dtype=torch.float64), torch.tensor([128, 0, 9])
    others = [(x, *parameters) for x in (torch.randn_like(halves), halves * 0, halves + 20)]
    assert_matches_eager(function, halves, *parameters, other_args=others, rtol=0, atol=0)


def cnn():
    features = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(72, 4)), torch.randn(2, 3, 8, 8)


def mlp():
    return nn.Sequential(nn.Linear(12, 20), nn.GELU(), nn.Linear(20, 4)), torch.randn(5, 12)


@pytest.mark.parametrize(("build", "is_dynamic"), [(cnn, False), (mlp, True)])
def test_converted_model(build, is_dynamic):
    model, x = build()
    quantizer = x86.X86InductorQuantizer()
    quantizer.set_global(x86.get_default_x86_inductor_quantization_config(is_dynamic=is_dynamic))
    observed = prepare_pt2e(torch.export.export(model.eval(), (x,)).module(), quantizer)
    observed(x)
    executable = assert_matches_eager(convert_pt2e(observed), x)
    assert "quantized_decomposed.dequantize_per_channel" in executable.ir("torch")
