"""The convolutions and matrix products: their expectations, and what our kernels do beyond the cases."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from product_models import OPS, graph_of, model_of, ones, run
from running import backend_or_skip, cases

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import FP16, STANDARD, STRICT
from harness.model import Node, Quantization, write_model
from harness.reference.propagation import expect_graph

i8, f32 = np.int8, np.float32
UNIT = [(1, 0)] * 3


@pytest.fixture(params=["CpuRef", "CpuAcc", "CudaOnHost"])
def backend(request):
    return backend_or_skip(request.param)


def expected(op, x, *arguments, profile=STRICT, **keywords):
    with np.errstate(all="ignore"):
        return expect_graph(graph_of(op, x, *arguments, **keywords), [x], profile)[0]


def integers(seed, *shape):
    return np.random.RandomState(seed).randint(-9, 10, shape).astype(f32)


def test_a_grouped_convolution_by_its_definition():
    x, w, bias = integers(0, 2, 6, 7, 4), integers(1, 6, 3, 2, 2), integers(2, 6)
    right = np.zeros((2, 3, 7, 6)) + bias
    padded = np.pad(x, [(0, 0), (0, 1), (1, 2), (0, 0)])  # the odd cell is behind
    for n, h, c, o, i, j, k in itertools.product(*map(range, (2, 3, 7, 6, 3, 2, 2))):
        right[n, h, c, o] += padded[n, 2 * h + i, c + 3 * j, o // 3 * 2 + k] * w[o, i, j, k]
    got = expected("CONV_2D", x, w, bias, stride_h=2, dilation_w_factor=3)
    np.testing.assert_array_equal(got.interval.value, right)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_the_other_convolutions_agree_with_conv_2d(padding):
    options = {"padding": padding, "stride_h": 2, "stride_w": 3}
    x, w = integers(0, 2, 8, 7, 3), integers(1, 6, 3, 4, 3)
    y = expected("CONV_2D", x, w, **options).interval.value
    volume = expected("CONV_3D", x[:, None], w.transpose(1, 2, 3, 0)[None], **options)
    np.testing.assert_array_equal(volume.interval.value[:, 0], y)
    np.testing.assert_array_equal(
        expected("DEPTHWISE_CONV_2D", x, w[..., :1].transpose(3, 1, 2, 0), **options).interval.value,
        expected("CONV_2D", x, w[..., :1], **options).interval.value,
    )
    gradient = integers(2, *y.shape)  # <conv(x), g> = <x, transposed(g)>
    back = expected("TRANSPOSE_CONV", gradient, w.transpose(3, 1, 2, 0), shape=x.shape, **options)
    assert (back.interval.value * x).sum() == (y * gradient).sum()


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("steps", [(2, 2, 3, 1, 1, 2), (4, 6, 2, 3, 3, 2)])
def test_conv_3d_transpose_is_the_gradient_of_conv_3d(backend, padding, steps):
    names = [name for axis in "dhw" for name in (f"stride_{axis}", f"dilation_{axis}_factor")]
    options = {"padding": padding, **dict(zip(names, steps, strict=True))}
    x, w = integers(0, 2, 17, 9, 8, 3), integers(1, 3, 2, 4, 3, 5)
    y = expected("CONV_3D", x, w, **options).interval.value
    gradient = integers(2, *y.shape)
    back = expected("CONV_3D_TRANSPOSE", gradient, w, shape=x.shape, **options).interval.value
    assert (back * x).sum() == (y * gradient).sum()
    np.testing.assert_array_equal(
        run(backend, "CONV_3D_TRANSPOSE", gradient, w, shape=x.shape, **options), back
    )


def test_quantized_values_by_hand():
    x, w, scales = i8([[5, 1]]), i8([[1, 2], [-3, 4]]), [(0.5, 3), Quantization((2, 0.25), (0, 0)), (4, -1)]
    got = expected("FULLY_CONNECTED", x, w, np.int32([10, 6]), scales=scales)
    assert got.interval.value.tolist() == [[(2 - 4 + 10) / 4 - 1, (-6 - 8 + 6) / 32 - 1]]


def test_the_bound_of_dynamic_range_is_half_a_step_for_each_row():
    x, w, scales = f32([[127, 3], [1, 255]]), i8([[1, -3]]), [None, (1, 0), None]
    for asymmetric, steps in ((False, [1, 255 / 127]), (True, [127 / 255, 1])):
        interval = expected(
            "FULLY_CONNECTED", x, w, scales=scales, asymmetric_quantize_inputs=asymmetric
        ).interval
        np.testing.assert_allclose(
            (interval.high - interval.value).ravel(), np.multiply(steps, 4 / 2), rtol=1e-3
        )


@pytest.mark.parametrize("asymmetric", [False, True])
def test_a_row_with_one_value_besides_0_is_not_moved_by_quantizing(asymmetric):
    x, w = f32([[3, 0, 3], [0, -5, 0], [3, 0, -3]]), i8([[1, 1, 1]])
    keywords = {"scales": [None, (1, 0), None], "asymmetric_quantize_inputs": asymmetric}
    interval = expected("FULLY_CONNECTED", x, w, **keywords).interval
    assert (interval.high - interval.value < 1e-4).ravel().tolist() == [True, True, False]


def test_weights_of_0_add_nothing_to_the_bound():
    w = np.pad(ones(1, 2), [(0, 0), (0, 98)])
    few, padded = (expected("FULLY_CONNECTED", ones(1, n), w[:, :n]).interval for n in (2, 100))
    assert few.high == padded.high


@pytest.mark.parametrize("op", OPS)
def test_a_long_sum_in_half_precision_cannot_be_a_quarter_off(op):
    for case in cases(f"{op}-float*"):
        if case.name.endswith(("-long", "_terms", "long_row")):
            runs = (run.expected[0] for run in case.build(FP16).runs)
            assert not all(compare((y.interval.value * 0.75).astype(y.dtype), y).ok for y in runs), case.name


def test_an_infinite_weight_over_the_padding_is_skipped_or_gives_nan(backend):
    x, w = ones(1, 1, 9, 1), f32([np.inf, 1, 1]).reshape(1, 1, 3, 1)
    skipped = f32([2, *[np.inf] * 8]).reshape(x.shape)
    np.testing.assert_array_equal(run(backend, "CONV_2D", x, w), skipped)
    answers = skipped, np.where(skipped == 2, np.nan, skipped), skipped * np.nan
    for profile, verdicts in ((STRICT, [True, False, False]), (STANDARD, [True, True, False])):
        assert [compare(y, expected("CONV_2D", x, w, profile=profile)).ok for y in answers] == verdicts


def test_a_row_that_cannot_be_quantized_gives_nan_and_leaves_the_others(backend):
    x, w = f32([[1, np.nan], [127, 2], [-np.inf, 1], [1e-44, 0]]), i8([[1, 1]])
    for asymmetric in (False, True):
        keywords = {"scales": [None, (1, 0), None], "asymmetric_quantize_inputs": asymmetric}
        y = run(backend, "FULLY_CONNECTED", x, w, **keywords)
        assert np.isnan(y).ravel().tolist() == [True, False, True, False]
        assert compare(y, expected("FULLY_CONNECTED", x, w, **keywords)).ok


def test_the_first_converters_uint8_weights_hold_int8_values(backend):
    x, w = f32([[127, 2]]), i8([[-1, 3]]).view(np.uint8)
    assert run(backend, "FULLY_CONNECTED", x, w, scales=[None, (0.5, 0), None]).item() == -60.5


def test_sums_beyond_32_bits(backend):
    x = np.full((1, 140_000), -128, i8)
    assert run(backend, "FULLY_CONNECTED", x, x, scales=[(1, 0), (1, 0), (2**26, 0)]).item() == 34


def test_an_odd_sum_beyond_float32s_integers(backend):
    x, w = np.full((1, 521), 127, i8), np.full((1, 521), 127, i8)
    bias = np.int32([-521 * 255 * 127])
    assert run(backend, "FULLY_CONNECTED", x, w, bias, scales=[(1, -128), (1, 0), (1, 0)]).item() == 0


def test_cpu_ref_multiplies_no_infinite_weight_by_the_padding():
    x, w = ones(1, 1, 2, 1), f32([np.inf, 1, 1]).reshape(1, 1, 3, 1)
    assert run(harness.get_backend("CpuRef"), "CONV_2D", x, w).ravel().tolist() == [2, np.inf]


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_extreme_scales_and_biases_saturate(backend, dtype):
    x, w = np.array([1, 0, -1], dtype).reshape(1, 1, 3, 1), ones(1, 1, 1, 1, dtype="int8")
    limits = np.iinfo(dtype)
    got = run(backend, "CONV_2D", x, w, scales=[(1e30, 0), (1e7, 0), (1e-30, 0)])
    assert got.ravel().tolist() == [limits.max, 0, limits.min]
    bias = np.array([2**63 - 1]) if dtype == "int16" else np.int32([2**31 - 1])
    assert run(backend, "CONV_2D", x, w, bias, scales=UNIT).min() == limits.max


def test_huge_strides_and_dilations_cost_nothing(backend):
    x, w, most = integers(0, 1, 3, 3, 1), integers(1, 1, 3, 3, 1), 2**31 - 1
    dilated = run(backend, "CONV_2D", x, w, dilation_h_factor=most, dilation_w_factor=most)
    np.testing.assert_array_equal(dilated, x * w[0, 1, 1])
    assert run(backend, "CONV_2D", x, w, stride_h=most, stride_w=most).item() == (x * w).sum()
    spread = run(backend, "TRANSPOSE_CONV", x, w, shape=x.shape, stride_h=most, stride_w=most)
    np.testing.assert_array_equal(spread, w * x[0, 0, 0])
    assert run(backend, "CONV_2D", x, w, padding="VALID", dilation_h_factor=most).shape == (1, 0, 1, 1)


@pytest.mark.parametrize("shape", [(1, 3, 2, 2), (1, 14, 15, 2), (1, 0, 4, 2)])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_an_output_shape_that_no_convolution_gives_is_cut_or_filled(backend, padding, shape):
    operands = "TRANSPOSE_CONV", integers(0, 1, 3, 4, 2), integers(1, 2, 5, 3, 2), integers(2, 2)
    options = {"shape": shape, "padding": padding, "stride_h": 2, "stride_w": 3}
    np.testing.assert_array_equal(
        run(backend, *operands, **options), expected(*operands, **options).interval.value
    )


def test_a_resize_may_change_the_number_of_groups(backend):
    w = integers(0, 6, 2, 2, 2)
    session = backend.load(model_of("CONV_2D", ones(1, 3, 3, 2), w))
    for x in (integers(1, 1, 3, 3, 6), integers(2, 2, 4, 3, 2)):
        np.testing.assert_array_equal(session.run([x])[0], expected("CONV_2D", x, w).interval.value)
    with pytest.raises(harness.InvalidInput, match="same number of groups"):
        session.run([ones(1, 3, 3, 8)])


@pytest.mark.parametrize("name", ["CpuRef", "CpuAcc", "CudaOnHost"])
@pytest.mark.parametrize("scheme", ["qint8-per_channel-calibrated", "float32-dynamic_per_channel-values"])
def test_a_folded_curve_gives_what_its_own_node_gives(name, scheme):
    built = cases(f"CONV_2D-{scheme}")[0].build(STRICT)
    graph, (y,) = built.graph, built.graph.outputs
    z = len(graph.tensors)
    tensors = (*graph.tensors, replace(graph.tensors[y], name="z"))
    model = write_model(
        replace(graph, tensors=tensors, nodes=(*graph.nodes, Node("HARD_SWISH", (y,), (z,))), outputs=(z,))
    )
    backend_or_skip(name)
    fused, apart = (harness.get_backend(name, fusion=each).load(model) for each in (True, False))
    assert ["CONV_2D + HARD_SWISH" in each.plan for each in (fused, apart)] == [True, False]
    feed = list(built.runs[0].inputs)
    np.testing.assert_allclose(fused.run(feed)[0], apart.run(feed)[0], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("pattern", ["CONV_2D-*-large_tensor", "BATCH_MATMUL-*-large_tensor"])
def test_threads_change_nothing(pattern):
    for case in cases(pattern):
        built = case.build(STRICT)
        model, feed = write_model(built.graph), list(built.runs[0].inputs)
        one, three = (harness.get_backend("CpuAcc", threads=n).load(model).run(feed)[0] for n in (1, 3))
        assert one.tobytes() == three.tobytes()


def changed(graph, options=None, **tensors):
    """With other options, and other fields in the tensors of these names."""
    return replace(
        graph,
        tensors=tuple(replace(each, **tensors.get(each.name, {})) for each in graph.tensors),
        nodes=(replace(graph.nodes[0], options={**graph.nodes[0].options, **(options or {})}),),
    )


def fed(*shape, dtype="float32"):
    return {
        "shape": shape,
        "dtype": np.dtype(dtype),
        "data": None if not shape else ones(*shape, dtype=dtype),
    }


def scaled(*scales, zero=0, axis=0):
    return {"quantization": Quantization(scales, (zero,) * len(scales), axis)}


CONV = graph_of("CONV_2D", ones(1, 3, 3, 4), ones(2, 1, 1, 4), ones(2))
INT8 = graph_of(
    "CONV_2D", ones(1, 3, 3, 4, dtype="i1"), ones(2, 1, 1, 4, dtype="i1"), np.int32([1, 2]), scales=UNIT
)
INT16 = changed(INT8, x={"dtype": np.dtype("i2")}, y={"dtype": np.dtype("i2")})
DEPTHWISE = graph_of("DEPTHWISE_CONV_2D", ones(1, 3, 3, 2), ones(1, 1, 1, 2))
DENSE = graph_of("FULLY_CONNECTED", ones(2, 3), ones(4, 3))
PRODUCT = graph_of("BATCH_MATMUL", ones(2, 2, 3), ones(2, 3, 4))
TO_INT32 = graph_of(
    "BATCH_MATMUL",
    ones(2, 3, dtype="i1"),
    ones(3, 4, dtype="i1"),
    dtype="int32",
    scales=[(1, 1), (1, 0), None],
)
TRANSPOSED = graph_of("TRANSPOSE_CONV", ones(1, 2, 2, 1), ones(3, 1, 1, 1), shape=(1, 2, 2, 3))
INVALID = {
    "needs 2 to 3 inputs": replace(CONV, nodes=(replace(CONV.nodes[0], inputs=(0,)),)),
    "not optional": replace(CONV, nodes=(replace(CONV.nodes[0], inputs=(0, -1, 2)),)),
    "at least 1": changed(CONV, {"stride_w": 0}),
    "rank 4": changed(CONV, w=fed(2, 4)),
    "same number of groups": changed(CONV, w=fed(2, 1, 1, 3)),
    "no channels": changed(CONV, x={"shape": (1, 3, 3, 0)}),
    "there are 2 output channels": changed(CONV, bias=fed(3)),
    "it must be float32": changed(CONV, bias=fed(2, dtype="int32")),
    "output's dtype must be float32": changed(CONV, y={"dtype": np.dtype("float16")}),
    "3 scales for 2": changed(INT8, w=scaled(1, 2, 3)),
    "the scale nan": changed(INT8, w=scaled(1, np.nan)),
    "the bias .* zero point": changed(INT8, bias=scaled(1, zero=1)),
    "it must be int64": changed(INT16, {"quantized_bias_type": "INT64"}),
    "INT32 or INT64": changed(INT16, {"quantized_bias_type": "INT8"}),
    "a multiple of the input's channels": changed(DEPTHWISE, w=fed(1, 1, 1, 3)),
    "rows of 4": changed(DENSE, w=fed(4, 4)),
    "last dimensions differ": changed(DENSE, {"keep_num_dims": True}, w=fed(4, 2)),
    "do not multiply": changed(PRODUCT, {"adj_y": True}),
    "do not broadcast": changed(PRODUCT, w=fed(3, 3, 4)),
    "at least 2": changed(PRODUCT, w=fed(3)),
    r"not \[1, height, width, 3\]": changed(TRANSPOSED, shape={"data": np.int32([1, -2, 2, 3])}),
    "int32 or int64": changed(TRANSPOSED, shape=fed(4)),
}
UNSUPPORTED = {
    "with float16 weights": changed(CONV, w=fed(2, 1, 1, 4, dtype="float16")),
    "fused SIGN_BIT": changed(CONV, {"fused_activation_function": "SIGN_BIT"}),
    "fused TANH is not defined for qint8": changed(INT8, {"fused_activation_function": "TANH"}),
    "must be symmetric": changed(INT8, w=scaled(1, zero=3)),
    "along axis 3": changed(INT8, w=scaled(1, 2, 3, 4, axis=3)),
    "scratch memory": changed(DENSE, {"weights_format": "SHUFFLED4x16INT8"}),
    "every zero point must be 0": TO_INT32,
}


@pytest.mark.parametrize("words", [*INVALID, *UNSUPPORTED])
def test_a_bad_node_is_refused_with_its_cause(backend, words):
    with pytest.raises(harness.InvalidModel if words in INVALID else harness.Unsupported, match=words):
        backend.load(write_model({**INVALID, **UNSUPPORTED}[words]))


def test_what_converters_write_and_kernels_do_not_read(backend):
    odd = changed(INT8, w=scaled(1, 0), bias=scaled(1, 0, axis=3))
    assert backend.load(write_model(odd)).run([ones(1, 1, 1, 4, dtype="i1")])[0].ravel().tolist() == [5, 0]
    stale = changed(DEPTHWISE, {"depth_multiplier": 7}, x={"shape": (1, 1, 1, 5), "signature": (-1,) * 4})
    assert backend.load(write_model(stale)).run([ones(1, 2, 2, 2)])[0].shape == (1, 2, 2, 2)
