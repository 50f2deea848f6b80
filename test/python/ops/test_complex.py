"""Complex tensors."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import linstock
from helpers import assert_matches_eager
from ops.operands import INF, NAN, dynamic, random

COMPLEX = [torch.complex64, torch.complex128]


def random_complex(*shape):
    return random(*shape, dtype=torch.complex64)


def test_parts_and_conversions():
    def convert(z, x):
        taken = z.real, z.imag, torch.view_as_real(z), z.abs(), z.angle(), x.angle(), z.sgn()
        made = torch.complex(x, x[0]), torch.polar(x.abs(), x), torch.view_as_complex(x[:, :2])
        return *taken, *made, z.conj(), z.mH.imag, z.cdouble(), z.bool(), x.int().cfloat()

    z = random_complex(3, 4) * (random(3, 4) > 0)
    assert_matches_eager(convert, z, random(3, 4))


@pytest.mark.parametrize("dtype", COMPLEX)
def test_functions_on_both_sides_of_their_cuts(dtype):
    names = (
        "sqrt rsqrt reciprocal exp exp2 expm1 sigmoid log log2 log10 log1p "
        "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"
    )

    def functions(z):
        return {name: getattr(z, name)() for name in names.split()}, z ** z.flip(0), z**-0.5

    parts = torch.tensor([0.0, -0.0, 1e-6, 0.3, -0.7, 2.0, -2.0, 5.5], dtype=dtype.to_real())
    z = torch.complex(parts[:, None], parts).flatten()
    assert_matches_eager(functions, z[z != 0])


def test_extreme_values():
    def functions(z):
        return z.abs(), z.sqrt(), z.log(), z.isnan(), z.isinf(), z[:3] / z[0], z[:3].tanh()

    z = torch.tensor([3e30 + 4e30j, -1e-30j, 0, complex(-INF, 1), complex(NAN, INF)])
    assert_matches_eager(functions, z)


def test_moving_and_summing_with_dynamic_sizes():
    def move(z, index):
        moved = z.T.flip(0)[1:], torch.cat([z, z.abs()]), F.pad(z, (1, 2), value=3), z[:, index]
        written = z.index_add(1, index, z[:, :3]), z.index_fill(1, index, 2), z.tril()
        summed = z.sum(0), z.mean(1), z.cumsum(0), z.prod(1), z.cumprod(0), z.var(1), z.norm()
        return *moved, *written, *summed, z.all(1), z[:0]

    index = torch.tensor([3, 0, 3])
    assert_matches_eager(
        move,
        random_complex(5, 4),
        index,
        dynamic_shapes=(dynamic(0), None),
        other_args=[(random_complex(2, 4), index)],
    )


def test_arrays_and_the_signature():
    z = random_complex(3)
    module = linstock.fx.export_and_import(lambda z: z * z, z, output_type="linalg-on-tensors")
    assert 'tensor<3x2xf32> {linstock.dtype = "complex64"' in str(module)
    assert "complex<" not in str(module)
    executable = linstock.compile(module)
    np.testing.assert_allclose(executable(z.numpy()), (z * z).numpy(), rtol=1e-6, strict=True)
    with pytest.raises(TypeError, match="expected dtype complex64, got float32"):
        executable(torch.view_as_real(z))


def test_an_operator_with_only_a_real_rule_is_refused():
    def scale(z):
        return z.scatter(0, torch.tensor([0]), 2, reduce="multiply")

    with pytest.raises(linstock.CompileError, match="no rule for it on complex tensors"):
        linstock.compile(scale, (random_complex(3),))
