"""Factorisations of matrices, and what follows from them."""

import pytest
import torch
from torch import linalg

from helpers import assert_matches_eager
from ops.operands import INF, dynamic, random

DOUBLES = [torch.float64, torch.complex128]


def test_determinants_inverses_and_solutions_of_any_size():
    dtype = torch.float64

    def solve(a, b):
        return a.det(), *a.slogdet(), a.inverse(), linalg.solve(a, b.mT, left=False)

    def system(batch, size):
        return random(batch, size, size, dtype=dtype), random(size, 2, dtype=dtype)

    assert_matches_eager(
        solve,
        *system(3, 5),
        dynamic_shapes=(dynamic(0, 1, 2), dynamic(0)),
        other_args=[system(4, 19)],
    )


def test_two_factorisations_of_one_complex_matrix():
    def solve(a):
        return a.det(), *a.slogdet(), linalg.solve(a, a[0, :2], left=False)

    assert_matches_eager(solve, random(3, 5, 5, dtype=torch.complex128))


def test_factors_of_tall_wide_and_empty_matrices():
    def factor(a):
        unpacked = torch.lu_unpack(*linalg.lu_factor(a))
        return *linalg.lu_factor_ex(a), *unpacked, *linalg.lu(a.mT), a[:, :0, :0].det()

    assert_matches_eager(factor, random(2, 6, 4))


@pytest.mark.parametrize("dtype", DOUBLES)
def test_only_one_triangle_is_read(dtype):
    def solve(a, b):
        upper = linalg.cholesky(a, upper=True)
        return (
            upper,
            torch.cholesky_solve(b, upper, upper=True),
            linalg.solve_triangular(a, b.mT, upper=True, left=False, unitriangular=True),
        )

    x = random(2, 5, 5, dtype=dtype)
    a = (x @ x.mH + torch.eye(5)).masked_fill(torch.ones(5, 5).tril(-1).bool(), INF)
    assert_matches_eager(solve, a, random(5, 3, dtype=dtype))


def test_singular_matrices_are_reported():
    def report(a):
        return linalg.inv_ex(a).info, linalg.cholesky_ex(a).info, a.det(), *a.slogdet()

    a = torch.tensor([[[2.0, 1], [1, 2]], [[1, 2], [2, 4]], [[0, 0], [0, 1]], [[1, 2], [2, 1]]])
    assert_matches_eager(report, a)


@pytest.mark.parametrize(
    ("function", "message"),
    [(linalg.inv, "the input matrix is singular"), (linalg.cholesky, "not positive-definite")],
)
def test_singular_matrices_raise(function, message):
    executable = assert_matches_eager(lambda a: function(a), torch.eye(3))
    with pytest.raises(RuntimeError, match=message):
        executable(torch.ones(3, 3))


def test_exponentials_and_reflections():
    def functions(a, tau):
        return (
            linalg.matrix_exp(a),
            linalg.householder_product(a[..., :3], tau),
            torch.ormqr(a[..., :2], tau, a, left=False),
        )

    scales = torch.tensor([0, 0.1, 9]).view(3, 1, 1)
    a, tau = random(3, 4, 4, dtype=torch.complex128), random(3, 2, dtype=torch.complex128)
    assert_matches_eager(functions, a * scales, tau)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128])
def test_singular_values(dtype):
    low_rank = random(9, 2, dtype=dtype) @ random(2, 6, dtype=dtype)
    a = torch.stack([random(9, 6, dtype=dtype), low_rank, torch.eye(9, 6), low_rank * 0])
    assert_matches_eager(
        lambda a: (linalg.svdvals(a), linalg.matrix_rank(a)),
        a,
        dynamic_shapes=(dynamic(1),),
        other_args=[(a[:, :7],)],
    )
