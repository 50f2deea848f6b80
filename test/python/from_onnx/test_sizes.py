"""Arithmetic on shapes, at several sizes from one compilation."""

import numpy as np
import pytest

import linstock
from from_onnx.models import assert_matches_runtime, assert_same, parse, randn, run_reference

LARGEST = 2**63 - 1


def test_arithmetic_on_shapes_leaves_no_tensor_work():
    model = parse(
        """(float[B, T, 6] x) => (y) {
            shape = Shape(x)
            b = Gather(shape, first)  t = Gather(shape, second)
            rows = Mul(b, t)  narrow = Cast<to=6>(rows)  wide = Cast<to=7>(narrow)
            column = Unsqueeze(wide, zeros)
            wanted = Concat<axis=0>(column, rest)
            flat = Reshape(x, wanted)
            keeps = Equal(wanted, minus)  target = Where(keeps, one, wanted)
            y = Expand(flat, target)
        }""",
        first=0, second=1, zeros=[0], rest=[-1, 2], minus=-1, one=1,
    )  # fmt: skip
    executable = assert_matches_runtime(model, randn(2, 5, 6), randn(1, 1, 6))
    assert "si64" not in executable.ir("torch")
    assert "tensor.extract" not in executable.ir("core")


def test_sizes_that_come_from_data():
    model = parse(
        """(float[N, M] x, int64[3] shape, int64[3] target, int64[4] pads) => (a, b, c) {
            a = Reshape(x, shape)  b = Expand(x, target)  c = Pad(x, pads)
        }"""
    )
    calls = [
        (randn(2, 6), [0, -1, 2], [3, 1, 1], [1, 0, 0, 2]),
        (randn(1, 4), [-1, 0, 1], [1, 5, 4], [0, -1, 3, 0]),
    ]
    assert_matches_runtime(model, *(tuple(map(np.asarray, call)) for call in calls))


def test_slices_of_a_dynamic_axis():
    bounds = [(1, LARGEST, 1), (-2, 2**31 - 1, 1), (0, -1, 2), (-1, -LARGEST, -1), (-9, -20, -2)]
    bounds += [(LARGEST, 0, -3), (2, 1, 1)]
    nodes = [f"y{i} = Slice(x, start{i}, end{i}, axes, step{i})" for i in range(len(bounds))]
    weights = {
        f"{name}{i}": [value]
        for i, three in enumerate(bounds)
        for name, value in zip(("start", "end", "step"), three, strict=True)
    }
    outputs = ", ".join(f"y{i}" for i in range(len(bounds)))
    model = parse(f"(float[N] x) => ({outputs}) {{ {' '.join(nodes)} }}", axes=[0], **weights)
    assert_matches_runtime(model, randn(1), randn(2), randn(11))


def test_a_dynamic_size_of_one_broadcasts():
    model = parse("(float[N, 3] x, float[M, K] y) => (z) { s = Add(x, y)  z = Mul(s, y) }")
    pairs = [((4, 3), (4, 3)), ((1, 3), (5, 1)), ((4, 3), (1, 3)), ((0, 3), (1, 1))]
    executable = assert_matches_runtime(model, *((randn(*a), randn(*b)) for a, b in pairs))
    with pytest.raises(ValueError, match="must match in dimension 0"):
        executable(randn(2, 3), randn(4, 3))


def test_a_slice_of_one_row_broadcasts():
    model = parse("(float[N, 3] x) => (y) { r = Slice(x, a, b)  y = Sub(x, r) }", a=[0], b=[1])
    assert_matches_runtime(model, randn(4, 3), randn(1, 3))


def test_the_backend_compiles_again_for_a_broadcast_that_was_ruled_out():
    model = parse("(float[N, 3] x, float[M, 1] y) => (z) { r = Relu(x)  z = Add(r, y) }")
    args = randn(1, 3), randn(4, 1)
    with pytest.raises(ValueError, match="must match"):
        linstock.compile(model)(*args)
    assert_same(linstock.onnx.run_model(model, args), run_reference(model, *args))


def test_equal_names_are_equal_sizes_and_examples_fix_them():
    model = parse("(float[N] a, float[N] b, float[M] c) => (y) { y = Concat<axis=0>(a, b, c) }")
    with pytest.raises(ValueError, match="dimension 0 of 'b' must match dimension 0 of 'a'"):
        linstock.compile(model)(randn(2), randn(3), randn(1))
    fixed = linstock.compile(model, kwargs={"a": randn(2)})
    assert fixed(randn(2), c=randn(5), b=randn(2)).shape == (9,)
    with pytest.raises(ValueError, match="'b'"):
        fixed(randn(2), randn(3), randn(5))
    with pytest.raises(ValueError, match="'N' is 3, but is 2 elsewhere"):
        linstock.compile(model, (randn(2), randn(3)))


def test_an_input_that_decides_an_axis_is_fixed_and_checked():
    model = parse("(float[N, M] x, int64[1] axes) => (y) { y = ReduceSum<keepdims=0>(x, axes) }")
    x, rows, columns = randn(2, 3), np.array([0]), np.array([1])
    with pytest.raises(linstock.CompileError, match=r"node 'y'.*compile time\n.*an example"):
        linstock.compile(model)
    executable = linstock.compile(model, kwargs={"axes": rows})
    np.testing.assert_allclose(executable(x, rows), x.sum(0))
    with pytest.raises(RuntimeError, match=r"'axes' decides a rank or an axis.*\[0\]"):
        executable(x, columns)
    prepared = linstock.onnx.prepare(model)
    for axes in (rows, columns, rows):
        np.testing.assert_allclose(prepared.run([x, axes])["y"], x.sum(axes[0]), rtol=1e-6)


def test_windows_and_resizing_at_any_size():
    model = parse(
        """(float[1, 2, H, W] x) => (a, b, c, d, e, f, at) {
            a = Conv<auto_pad="SAME_LOWER", strides=[2, 2]>(x, w)
            b = ConvTranspose<strides=[2, 2], pads=[0, 1, 1, 0]>(x, w)
            c = AveragePool<kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 0, 1], ceil_mode=1>(x)
            d = Resize<mode="linear">(x, "", scales)
            e = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(
                x, "", scales)
            f, at = MaxPool<kernel_shape=[2, 3], pads=[1, 0, 0, 2], storage_order=1>(x)
        }""",
        w=randn(2, 2, 3, 3),
        scales=np.float32([1, 1, 2, 0.7]),
    )
    assert_matches_runtime(model, randn(1, 2, 7, 10), randn(1, 2, 4, 5))
