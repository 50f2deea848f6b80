"""Branches, loops, sequences, functions and recurrent layers."""

import numpy as np
import pytest

import linstock
from from_onnx.models import assert_matches_runtime, integers, parse, randn


def test_branches_may_differ_in_size_and_one_may_never_work():
    model = parse(
        """(float[6] x, bool grows, bool fails) => (y, z) {
            y = If(grows) <
                then_branch = a () => (float[?] p) { p = Concat<axis=0>(x, x) },
                else_branch = b () => (float[?] q) { q = Neg(x) }>
            z = If(fails) <
                then_branch = c () => (float[?] r) { r = Reshape(x, five) },
                else_branch = d () => (float[?] s) { s = Abs(x) }>
        }""",
        five=[5],
    )
    yes, no = np.array(True), np.array(False)
    executable = assert_matches_runtime(model, (randn(6), yes, no), (randn(6), no, no))
    with pytest.raises(ValueError, match="number of elements"):
        executable(randn(6), no, yes)


def test_a_loop_stops_on_data_and_its_values_grow():
    model = parse(
        """(float[N] x, int64 most) => (last, all, steps) {
            last, all, steps = Loop(most, yes, x, x) <body = b
                (int64 i, bool goes, float[N] v, float[?] seen) =>
                (bool more, float[N] next, float[?] longer, float[N] step) {
                    next = Add(v, v)
                    longer = Concat<axis=0>(seen, next)
                    size = ReduceL1<keepdims=0>(next)
                    more = Less(size, limit)
                    number = Cast<to=1>(i)
                    step = Mul(next, number)
                }>
        }""",
        yes=True,
        limit=np.float32(50),
    )
    assert_matches_runtime(model, (randn(3), np.array(99)), (randn(5), np.array(2)))


def test_a_scan_goes_both_ways_along_any_axis():
    model = parse(
        """(float[B] first, float[B, T] x) => (last, sums) {
            last, sums = Scan(first, x) <num_scan_inputs=1, scan_input_axes=[1],
                scan_input_directions=[1], scan_output_axes=[-1], scan_output_directions=[1],
                body = b (float[B] total, float[B] one) => (float[B] next, float[B] copy) {
                    next = Add(total, one)  copy = Identity(next)
                }>
        }"""
    )
    assert_matches_runtime(model, (randn(2), randn(2, 5)), (randn(3), randn(3, 1)))


def test_a_sequence_of_known_length_grows_in_a_loop():
    model = parse(
        """(float[3, N] x, int64 at) => (y, z) {
            rows = SplitToSequence<keepdims=0>(x)
            count = SequenceLength(rows)
            none = SequenceEmpty()
            all = Loop(count, yes, none) <body = b (int64 i, bool goes, seq(float[N]) so_far) =>
                (bool more, seq(float[N]) longer) {
                    more = Identity(goes)
                    row = SequenceAt(rows, i)  negated = Neg(row)
                    longer = SequenceInsert(so_far, negated, zero)
                }>
            fewer = SequenceErase(all)
            y = ConcatFromSequence<axis=1, new_axis=1>(fewer)
            z = SequenceAt(all, at)
        }""",
        yes=True,
        zero=0,
    )
    assert_matches_runtime(model, (randn(3, 4), np.array(1)), (randn(3, 1), np.array(-1)))


def test_local_functions_take_attributes_and_call_each_other():
    model = parse(
        """(float[N, 4] x) => (float[N, 4] y) { a = local.Outer<slope=0.5>(x)  y = local.Inner(a) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Outer <slope> (x) => (y) { a = local.Inner<alpha: float = @slope>(x)  y = Shrink(a) }
        <domain: "local", opset_import: ["": 21]>
        Inner <alpha: float = 0.25> (x) => (y) { y = LeakyRelu<alpha: float = @alpha>(x) }"""
    )
    assert_matches_runtime(model, randn(3, 4))


def test_a_function_that_calls_itself_is_refused():
    model = parse(
        """(float[2] x) => (y) { [again] y = local.F(x) }
        <domain: "local", opset_import: ["local": 1]> F (x) => (y) { y = local.F(x) }"""
    )
    with pytest.raises(linstock.CompileError, match=r"node 'again'.*calls itself"):
        linstock.compile(model)


@pytest.mark.parametrize(
    ("operator", "gates", "options"),
    [
        ("LSTM", 4, "clip=0.9"),
        ("GRU", 3, "linear_before_reset=1"),
        ("RNN", 1, 'activations=["Tanh", "Relu"]'),
    ],
)
def test_a_recurrent_layer_is_a_loop_over_any_length(operator, gates, options):
    model = parse(
        f"""(float[T, B, 3] x, int32[B] lengths, float[2, B, 5] first) => (y, last) {{
            y, last = {operator}<hidden_size=5, direction="bidirectional", {options}>(
                x, w, r, b, lengths, first)
        }}""",
        w=randn(2, 5 * gates, 3),
        r=randn(2, 5 * gates, 5) / 2,
        b=randn(2, 10 * gates),
    )
    calls = [
        (randn(steps, batch, 3), integers(1, steps + 1, batch, dtype=np.int32), randn(2, batch, 5))
        for steps, batch in [(7, 3), (1, 1)]
    ]
    assert "torch.prim.Loop" in assert_matches_runtime(model, *calls).ir("torch")


def test_an_inner_loop_stacks_its_results_anew_on_each_outer_trip():
    model = parse(
        """(float[R, C, N] x) => (all, again) {
            all = Scan(x) <num_scan_inputs=1, body = outer (float[C, N] row) => (float[C, N] sums) {
                zero = ReduceMin<keepdims=0>(row, axes)
                last, sums = Scan(zero, row) <num_scan_inputs=1,
                    body = inner (float[N] total, float[N] one) => (float[N] next, float[N] copy) {
                        next = Add(total, one)  copy = Identity(next)
                    }>
            }>
            again = Add(all, x)
        }""",
        axes=[0],
    )
    assert_matches_runtime(model, randn(3, 4, 5), randn(2, 9, 1))
