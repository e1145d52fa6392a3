"""CpuAcc's shorter paths for convolutional networks give CpuRef's results."""

from dataclasses import replace

import numpy as np
import pytest
from models import tensor

import harness
from harness.backends.cpu_acc.kernels import loops
from harness.model import Quantization, write_model
from harness.ops.builder import GraphBuilder, outputs_for


def codes(rng, shape, dtype):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def layer(op, inputs, quantization=None, **options):
    g, (y,) = GraphBuilder(), outputs_for(op, inputs, options, ["y"])
    y = replace(y, quantization=Quantization.per_tensor(*quantization)) if quantization else y
    g.add(op, inputs, y, options)
    return write_model(g.graph(y))


def constant(name, values, quantization=None):
    return tensor(name, values.shape, values.dtype, quantization, data=values)


def assert_as_cpu_ref(model, *inputs):
    (wanted,) = harness.get_backend("CpuRef").load(model).run(list(inputs))
    assert len(np.unique(wanted)) > 2
    for threads in (1, 3):
        (got,) = harness.get_backend("CpuAcc", threads=threads).load(model).run(list(inputs))
        np.testing.assert_array_equal(got, wanted)


def window(stride=1, dilation=1, padding="SAME"):
    dilations = {"dilation_h_factor": dilation, "dilation_w_factor": dilation}
    return {"padding": padding, "stride_h": stride, "stride_w": stride, **dilations}


@pytest.mark.parametrize(("taps", "stride"), [((3, 3), 1), ((2, 5), 2)])
@pytest.mark.parametrize(
    ("shape", "dilation", "padding"),
    [
        ((1, 1, 1, 16), 1, "SAME"),
        ((2, 5, 13, 19), 1, "VALID"),
        ((2, 9, 35, 40), 2, "SAME"),
        ((1, 4, 5, 33), 7, "SAME"),
        ((3, 61, 67, 129), 1, "SAME"),
    ],
)
def test_a_float_depthwise_layer(taps, stride, shape, dilation, padding):
    rng = np.random.default_rng(0)
    sizes = shape, (1, *taps, shape[-1]), shape[-1]
    x, weights, bias = (rng.integers(-9, 9, size).astype("f4") for size in sizes)  # sums of these are exact
    inputs = tensor("x", shape), constant("w", weights), constant("b", bias)
    assert_as_cpu_ref(layer("DEPTHWISE_CONV_2D", inputs, **window(stride, dilation, padding)), x)


def test_an_infinite_weight_does_not_meet_the_padding():
    x, weights = np.arange(1, 145, dtype="f4").reshape(1, 3, 3, 16), np.ones((1, 3, 3, 16), "f4")
    weights[0, 0, 0] = np.inf
    inputs = tensor("x", x.shape), constant("w", weights), constant("b", np.zeros(16, "f4"))
    assert_as_cpu_ref(layer("DEPTHWISE_CONV_2D", inputs, **window()), x)


@pytest.mark.parametrize(("dtype", "activation"), [("int8", "NONE"), ("uint8", "RELU")])
@pytest.mark.parametrize("op", ["CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize(("factor", "reach"), [(2.5, 2), (0.5, 3), (0.25, 4), (0.0031, 127), (2.0**-25, 127)])
def test_requantization_at_ties_and_at_any_shift(op, dtype, activation, factor, reach):
    rng, middle, channels = np.random.default_rng(0), 128 * (dtype == "uint8"), 27
    sizes = (2, 6, 11, channels), (channels if op == "CONV_2D" else 1, 3, 3, channels)
    x, weights = ((rng.integers(-reach, reach, size) + middle).astype(dtype) for size in sizes)
    bias = (rng.uniform(-50, 50, channels) / factor).astype(np.int32)
    inputs = (
        tensor("x", x.shape, dtype, (1.0, middle - 1)),
        constant("w", weights, (factor, middle)),
        constant("b", bias, (factor, 0)),
    )
    options = window() | {"fused_activation_function": activation}
    assert_as_cpu_ref(layer(op, inputs, (1.0, middle - 9), **options), x)


@pytest.mark.parametrize(
    ("op", "dtype", "shape"),
    [("SUB", "int8", (3, 70, 21)), ("MUL", "uint8", (21,)), ("PRELU", "int8", (1, 21))],
)
def test_quantized_arithmetic_by_table(op, dtype, shape):
    rng = np.random.default_rng(0)
    a, b = codes(rng, (3, 70, 21), dtype), codes(rng, shape, dtype)
    inputs = tensor("a", a.shape, dtype, (0.031, 7)), tensor("b", b.shape, dtype, (0.017, 90))
    assert_as_cpu_ref(layer(op, inputs, (0.043, 11)), a, b)


@pytest.mark.parametrize(
    ("scales", "finder"), [((0.031, 0.017, 0.043), "on_plane"), ((0.3, 0.1, 0.4), "look_up_pair")]
)
def test_a_sum_of_any_two_bytes(scales, finder, monkeypatch):
    """With the second scales, many sums are so near a tie that no plane rounds them all as TFLite does."""
    used, binary = [], loops.binary
    monkeypatch.setattr(loops, "binary", lambda *given: used.append(given[1].__name__) or binary(*given))
    a, b = np.indices((256, 256)).astype("int8")
    inputs = tensor("a", a.shape, "int8", (scales[0], -7)), tensor("b", b.shape, "int8", (scales[1], 30))
    assert_as_cpu_ref(layer("ADD", inputs, (scales[2], 11), fused_activation_function="NONE"), a, b)
    assert used[-1] == finder


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("channels", [1, 21, 70])
def test_a_pooled_pixel_leaves_its_neighbours_whole(dtype, channels):
    x = codes(np.random.default_rng(0), (2, 9, 11, channels), "int8").astype(dtype)
    quantization = None if dtype == "float32" else (0.05, 3)
    x[0, 0, 0] = 0 if quantization else np.nan
    options = {"padding": "SAME", "stride_h": 2, "stride_w": 1, "filter_height": 2, "filter_width": 3}
    inputs = [tensor("x", x.shape, dtype, quantization)]
    assert_as_cpu_ref(layer("MAX_POOL_2D", inputs, quantization, **options), x)


@pytest.mark.parametrize(
    "shapes", [((9001, 37), (37,)), ((37,), (301, 37)), ((300, 300), (300, 1)), ((3, 5000), (5000,))]
)
def test_an_operand_that_repeats_from_block_to_block(shapes):
    a, b = (np.random.default_rng(0).normal(size=shape).astype("f4") for shape in shapes)
    assert_as_cpu_ref(layer("SUB", (tensor("a", a.shape), tensor("b", b.shape))), a, b)


@pytest.mark.parametrize("op", ["ARG_MAX", "ARG_MIN"])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("terms", [3, 16, 21, 700])
def test_the_first_extreme_of_a_row_of_bytes(op, dtype, terms):
    x = codes(np.random.default_rng(0), (99, terms), dtype)
    x[:2] = [[np.iinfo(dtype).min], [np.iinfo(dtype).max]]
    inputs = tensor("x", x.shape, dtype), constant("axis", np.array(1, "i4"))
    assert_as_cpu_ref(layer(op, inputs, output_type="INT64"), x)


@pytest.mark.parametrize("op", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
@pytest.mark.parametrize("channels", [1, 3, 21, 130])
def test_a_resized_pixel_leaves_its_neighbours_whole(op, channels):
    x = codes(np.random.default_rng(0), (2, 7, 9, channels), "uint8")
    inputs = tensor("x", x.shape, "uint8", (1.0, 0)), constant("size", np.array([90, 101], "i4"))
    assert_as_cpu_ref(layer(op, inputs, (1.0, 0), half_pixel_centers=True), x)


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize(("stride", "padding"), [(1, "SAME"), (2, "SAME"), (3, "VALID")])
def test_a_first_layer_on_bytes(depth, stride, padding):
    rng = np.random.default_rng(0)
    x, weights = codes(rng, (2, 8, 11, depth), "int8"), codes(rng, (9, 3, 4, depth), "int8")
    inputs = (
        tensor("x", x.shape, "int8", (1.0, -50)),
        constant("w", weights, (0.002, 0)),
        constant("b", np.arange(9, dtype="i4"), (0.002, 0)),
    )
    assert_as_cpu_ref(layer("CONV_2D", inputs, (1.0, 4), **window(stride, 1, padding)), x)
