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


def test_arithmetic_promotes_as_pytorch_does():
    def combine(z, x, n, point):
        with_numbers = z * 2j + 1, x * (1 - 3j), n + 1j, 2j / z, z.add(x, alpha=0.5j), z**2
        with_tensors = z - x, z * z, z / n, x / z, z * point, x.float() * point, z * point.real
        chosen = torch.where(x > 0, z, x), z.masked_fill(x > 0, 2 - 1j), torch.full((2,), 1j)
        return *with_numbers, *with_tensors, *chosen, z == z.conj(), z != 1j, n * point

    point = random(dtype=torch.complex128)
    z = torch.tensor([1j, 2, -3 + 0.5j])
    assert_matches_eager(combine, z, random(3, dtype=torch.float64), torch.arange(1, 4), point)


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


def test_products():
    def multiply(a, b):
        return (
            a @ b.mH,
            torch.einsum("bij,kj->bki", a, b),
            torch.vdot(b[0], b[1]),
            torch.addmm(b[:, :1], b, b.T, beta=2j, alpha=1 - 1j),
            F.conv1d(a, b.view(1, 3, 7)[..., :2], padding=1),
        )

    assert_matches_eager(multiply, random_complex(2, 3, 7), random_complex(3, 7))


class Rotate(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(random_complex(5, 6))
        self.register_buffer("phase", random_complex(6).conj())

    def forward(self, z):
        self.phase.mul_(1j)
        return z.mul_(self.weight) * self.phase + torch.tensor([2j] * 6)


def test_weights_writes_and_lazy_conjugates():
    z = random_complex(5, 6)
    assert_matches_eager(Rotate(), z)
    ours, eager = z.clone(), z.clone()
    model = Rotate()
    executable = linstock.compile(model, (z.conj(),))
    with torch.no_grad():
        torch.testing.assert_close(executable(ours.conj()), model(eager.conj()))
    torch.testing.assert_close(ours, eager)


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
