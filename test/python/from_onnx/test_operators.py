"""What ONNX's node tests leave out: older opsets, and the operators of com.microsoft."""

import numpy as np
import pytest

import linstock
from from_onnx.models import assert_matches_runtime, integers, parse, randn

OLDER = {
    7: """a = Softmax(x)  b = Clip<min=-0.5>(x)  c = Upsample<scales=[1., 1., 2., 1.5]>(x)
          d = Pad<pads=[0, 0, 1, 2, 0, 0, 0, 1], value=3.>(x)
          e = Slice<starts=[1], ends=[-1], axes=[2]>(x)""",
    9: """a, b = TopK<k=2>(x)  c = Upsample<mode="linear">(x, up)
          d = Unsqueeze<axes=[0, 5]>(x)  e = ReduceLogSumExp<axes=[1]>(x)""",
    10: """a = Resize(x, down)  b = Hardmax<axis=2>(x)  c, d = Split<axis=3, split=[1, 5]>(x)
           e = LogSoftmax(x)""",
    11: """a = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn">(x, none, up)
           b = Resize<mode="cubic">(x, none, none, sizes)
           c = MaxRoiPool<pooled_shape=[2, 3]>(x, rois)
           d = Pad<mode="reflect">(x, pads)  e = LRN<size=3>(x)""",
}


@pytest.mark.parametrize("opset", OLDER)
def test_each_version_has_its_own_rules(opset):
    model = parse(
        f"(float[N, 3, 5, 6] x) => (a, b, c, d, e) {{ {OLDER[opset]} }}",
        opset,
        up=np.float32([1, 1, 2, 3]),
        down=np.float32([1, 1, 0.6, 0.5]),
        none=np.float32([]),
        sizes=[2, 3, 7, 4],
        pads=[0, 0, 2, 1, 0, 0, 1, 3],
        rois=np.float32([[1, 0, 1, 4.6, 3], [0, 2, 2, 9, 9]]),
    )
    assert_matches_runtime(model, randn(2, 3, 5, 6))


def test_reductions_of_what_data_selects_may_be_empty():
    model = parse(
        """(float[N] x) => (y) {
            is = Greater(x, limit)  kept = Compress(x, is)  y = ReduceMax(kept)
        }""",
        limit=np.float32(0),
    )
    assert_matches_runtime(model, randn(9), -np.ones(3, np.float32))


def test_noise_is_drawn_anew_at_each_call():
    model = parse(
        """(float[N] x) => (a, b) {
            a = RandomNormalLike<mean=3., scale=2.>(x)  b = RandomUniform<shape=[9999], low=-4.>()
        }"""
    )
    executable = linstock.compile(model)
    (a, b), (again, _) = executable(randn(9999)), executable(randn(9999))
    assert (a.mean(), a.std(), b.min(), b.max()) == pytest.approx((3, 2, -4, 1), abs=0.2)
    assert not np.array_equal(a, again)


def test_fused_layers():
    model = parse(
        """(float[B, T, 8] x) => (a, b, c, d, e, f, g) {
            a = com.microsoft.FastGelu(x, bias)
            b, "", "", c = com.microsoft.SkipLayerNormalization(x, a, scale, bias, bias)
            d, "", "", e = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=1e-5>(x, a, scale)
            f = SimplifiedLayerNormalization(x, scale)
            g = com.microsoft.FusedMatMul<transA=1, alpha=0.5>(x, a)
        }""",
        bias=randn(8),
        scale=randn(8) + 1,
    )
    assert_matches_runtime(model, randn(2, 3, 8), randn(1, 5, 8))


ANGLES = {"cos": np.cos(randn(32, 8)), "sin": np.sin(randn(32, 8))}


def test_multi_head_attention_with_rotary_embeddings():
    model = parse(
        """(float[B, S, 32] x, int64[B, S] at, int32[B, T] mask, float[B, 2, P, 16] past) =>
           (y, keys, values) {
            q = com.microsoft.RotaryEmbedding(x, at, cos, sin)
            k = com.microsoft.RotaryEmbedding<interleaved=1>(x, at, cos, sin)
            y, keys, values = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>(
                q, k, x, bias, mask, "", past, past)
        }""",
        bias=randn(96),
        **ANGLES,
    )
    calls = []
    for batch, new, old in [(2, 3, 4), (1, 1, 6)]:
        mask = np.ones((batch, old + new), np.int32)
        mask[0, 1] = 0
        calls.append(
            (randn(batch, new, 32), integers(0, 32, batch, new), mask, randn(batch, 2, old, 16))
        )
    assert_matches_runtime(model, *calls)


@pytest.mark.parametrize("options", ["do_rotary=1", "local_window_size=3, softcap=2."])
def test_group_query_attention_from_a_prompt_on(options):
    model = parse(
        f"""(float[B, S, 64] q, float[B, S, 32] k, float[B, 2, P, 16] past, int32[B] lengths,
             int32 total) => (y, keys, values) {{
            v = Neg(k)
            y, keys, values = com.microsoft.GroupQueryAttention<
                num_heads=4, kv_num_heads=2, {options}>(
                q, k, v, past, past, lengths, total, cos, sin)
        }}""",
        **ANGLES,
    )
    calls = [
        (
            *(randn(batch, new, 64), randn(batch, new, 32), randn(batch, 2, old, 16)),
            *(np.full(batch, old + new - 1, np.int32), np.array(old + new, np.int32)),
        )
        for batch, new, old in [(2, 5, 0), (2, 1, 5), (1, 3, 4)]
    ]
    assert_matches_runtime(model, *calls)
