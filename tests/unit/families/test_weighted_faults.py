"""The general cases of convolutions and matrix products find planted faults, and pass honest arithmetic."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from running import cases

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import FP16, STANDARD
from harness.backends.cpu_ref import weighted as kernels
from harness.backends.weighted import layout, scaling
from harness.model import Quantization

FUSED = "fused_activation_function"


@cache
def built(name, profile):
    return cases(name)[0].build(profile)


def failures(pattern, load, profile=STANDARD):
    """Lazily, the cases that get a wrong answer. A refusal or a wrong shape does not count."""
    for case in cases(pattern):
        trial = built(case.name, profile)
        try:
            run = load(trial.graph)
            pairs = [
                pair
                for each in trial.runs
                for pair in zip(run(list(each.inputs)), each.expected, strict=True)
            ]
        except (harness.InvalidModel, harness.InvalidInput):
            continue
        if any(got.shape == right.shape and not compare(got, right).ok for got, right in pairs):
            yield case.name


def reference(graph):
    return harness.get_backend("CpuRef").load_graph(graph).run


def reading(**misread):
    """A backend that takes these values for options. A function gets the node's options."""

    def load(graph):
        node = graph.nodes[0]
        options = {name: value(node.options) if callable(value) else value for name, value in misread.items()}
        return reference(
            replace(graph, nodes=(replace(node, options={**node.options, **options}), *graph.nodes[1:]))
        )

    return load


def seeing(name, field, change):
    """A backend that gets one field of one tensor wrong."""

    def load(graph):
        def seen(tensor):
            value = getattr(tensor, field)
            return (
                replace(tensor, **{field: change(value)})
                if tensor.name == name and value is not None
                else tensor
            )

        return reference(replace(graph, tensors=tuple(map(seen, graph.tensors))))

    return load


def keeping_the_first_weights(graph):
    run, kept = reference(graph), []

    def stale(inputs):
        kept.append(inputs)
        return run([inputs[0], *kept[0][1:]])

    return stale


def with_inputs(change):
    return lambda graph: lambda inputs: reference(graph)([change(x) for x in inputs])


def with_outputs(change):
    return lambda graph: lambda inputs: [change(y) for y in reference(graph)(inputs)]


def first_scale(q):
    return Quantization(q.scales[:1], q.zero_points[:1])


def no_zero_point(q):
    return replace(q, zero_points=(0,) * len(q.scales))


def drop_low_bits(x):
    return (x.view(np.uint32) + 0x40 & 0xFFFFFF80).view(np.float32)  # 16 bits are left


MISREAD = {
    "dilation ignored": ("CONV_2D-quint8-images*", reading(dilation_h_factor=1)),
    "dilations swapped": (
        "DEPTHWISE_CONV_2D-float32-images*",
        reading(dilation_w_factor=lambda o: o["dilation_h_factor"]),
    ),
    "depth dilation ignored": ("CONV_3D-float32-images*", reading(dilation_d_factor=1)),
    "padding ignored": ("TRANSPOSE_CONV-float32-images*", reading(padding="SAME")),
    "strides swapped": ("TRANSPOSE_CONV-quint8-images*", reading(stride_w=lambda o: o["stride_h"])),
    "RELU6 as RELU": (
        "FULLY_CONNECTED-qint8-per_tensor-rows*",
        reading(**{FUSED: lambda o: o[FUSED].rstrip("6")}),
    ),
    "TANH ignored": ("CONV_2D-float32-fused_TANH*", reading(**{FUSED: "NONE"})),
    "adj_x ignored": ("BATCH_MATMUL-float32-batches*", reading(adj_x=False)),
    "adj_y ignored": ("BATCH_MATMUL-qint8-batches*", reading(adj_y=False)),
    "always symmetric": (
        "FULLY_CONNECTED-float32-*-asymmetric-positive",
        reading(asymmetric_quantize_inputs=False),
    ),
    "one scale for all channels": (
        "DEPTHWISE_CONV_2D-qint8-per_channel-cal*",
        seeing("weights", "quantization", first_scale),
    ),
    "one scale in dynamic range": (
        "CONV_2D-float32-dynamic_per_channel-values",
        seeing("weights", "quantization", first_scale),
    ),
    "weights' zero point ignored": (
        "BATCH_MATMUL-qint8-calibrated",
        seeing("weights", "quantization", no_zero_point),
    ),
    "filter flipped": (
        "TRANSPOSE_CONV-float32-values",
        seeing("weights", "data", lambda w: w[:, ::-1].copy()),
    ),
    "int4 without a sign": ("CONV_2D-qint8-int4-*", seeing("weights", "data", lambda w: w & 15)),
    "bias cut to 32 bits": (
        "CONV_2D-qint16-per_channel-[cw]*",
        seeing("bias", "data", lambda b: b.astype("i4").astype(b.dtype)),
    ),
    "fed weights cached": ("FULLY_CONNECTED-float32-fed*", keeping_the_first_weights),
    "products in 16 bits": ("FULLY_CONNECTED-float32-values", with_inputs(drop_low_bits)),
    "products in 16 bits under Winograd's bound": (
        "CONV_2D-float32-large_tensor",
        with_inputs(lambda x: x.astype("f2").astype("f4")),
    ),
    "NaN lost": ("CONV_3D-float32-nan_*", with_outputs(lambda y: np.where(np.isnan(y), 0, y))),
    "results kept within half precision": (
        "BATCH_MATMUL-float32-large",
        with_outputs(lambda y: y.clip(-65504, 65504)),
    ),
}


@pytest.mark.parametrize("fault", MISREAD)
def test_a_misread_model_is_caught(fault):
    assert next(failures(*MISREAD[fault]), None)


def odd_cell_in_front(padding, size, taps, stride, dilation=1, slide=layout.slide):
    right = slide(padding, size, taps, stride, dilation)
    return right._replace(before=max((right.outputs - 1) * stride + (taps - 1) * dilation + 2 - size, 0) // 2)


def one_step_for_all(units, asymmetric, quantized=kernels._quantized):
    codes, step = quantized(units.reshape(1, -1), asymmetric)
    return codes.reshape(units.shape), np.repeat(step, len(units))


def sums_in(dtype, sums=kernels._sums):
    return lambda *operands: sums(*operands).astype(np.int64).astype(dtype).astype(np.float64)


PLANTED = {
    "odd padding in front": ("DEPTHWISE_CONV_2D-quint8-mobile*", layout, "slide", odd_cell_in_front),
    "truncation": (
        "CONV_2D-qint8-per_channel-calibrated",
        kernels,
        "rescale",
        lambda x, m, s: np.floor(x * m * 2.0 ** (s - 31)),
    ),
    "truncation in int16": (
        "FULLY_CONNECTED-qint16-per_channel-calibrated",
        kernels,
        "round_half_away",
        np.trunc,
    ),
    "no left shift": (
        "CONV_2D-quint8-fine_output",
        scaling,
        "split",
        lambda f, split=scaling.split: (split(f)[0], min(split(f)[1], 0)),
    ),
    "int16 sums in 32 bits": ("FULLY_CONNECTED-qint16-per_channel-long", kernels, "_sums", sums_in(np.int32)),
    "one step for all rows": (
        "FULLY_CONNECTED-float32-dynamic_per_tensor-rows*",
        kernels,
        "_quantized",
        one_step_for_all,
    ),
    "inputs truncated": ("CONV_2D-float32-dynamic_per_tensor-images*", kernels, "round_half_away", np.trunc),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_wrong_arithmetic_is_caught(monkeypatch, fault):
    pattern, *patch = PLANTED[fault]
    monkeypatch.setattr(*patch)
    assert next(failures(pattern, reference), None)


def one_by_one(dtype):
    """A FULLY_CONNECTED that rounds each product and each partial sum, and flushes subnormals."""

    def flushed(values):
        return np.where(abs(values) < np.finfo(dtype).tiny, 0, values).astype(dtype)

    def load(graph):
        w, bias = (flushed(graph.tensors[index].data) for index in graph.nodes[0].inputs[1:])

        def run(inputs):
            with np.errstate(all="ignore"):
                sums = np.add.accumulate(flushed(flushed(inputs[0])[:, None] * w), 2, dtype)
                return [flushed(sums[..., -1] + bias).astype(np.float32)]

        return run

    return load


@pytest.mark.parametrize(("dtype", "profile"), [("float32", STANDARD), ("float16", FP16)])
@pytest.mark.parametrize(
    "topic", ["values", "long", "large", "huge", "overflow", "subnormal", "[ni][an][nf]_*"]
)
def test_plain_loops_raise_no_alarm(topic, dtype, profile):
    assert not list(failures(f"FULLY_CONNECTED-float32-{topic}", one_by_one(dtype), profile))


def winograd(dtype):
    """F(4x4, 3x3) on the points 0, ±1, ±2 and infinity, for a stride of 1 and SAME padding."""
    powers = np.vander([0, 1, -1, 2, -2], 6, increasing=True)
    inverse = np.linalg.inv(np.vstack([powers, np.eye(6)[5]])).T
    outputs, taps = (np.vstack([powers[:, :n], np.eye(n)[-1]]) for n in (4, 3))

    def both_sides(matrix, tiles):
        return (matrix.astype(dtype) @ tiles.astype(dtype)) @ matrix.T.astype(dtype)

    def load(graph):
        w, bias = (graph.tensors[index].data for index in graph.nodes[0].inputs[1:])
        filters = both_sides(taps, w.transpose(0, 3, 1, 2))

        def run(inputs):
            batch, height, width, _ = inputs[0].shape
            x = np.pad(inputs[0], [(0, 0), (1, 1 + -height % 4), (1, 1 + -width % 4), (0, 0)])
            tiles = both_sides(
                inverse, np.lib.stride_tricks.sliding_window_view(x, (6, 6), (1, 2))[:, ::4, ::4]
            )
            sums = sum(tiles[:, :, :, None, channel] * filters[:, channel] for channel in range(x.shape[3]))
            y = (
                both_sides(outputs.T, sums)
                .transpose(0, 1, 4, 2, 5, 3)
                .reshape(batch, x.shape[1] - 2, -1, len(w))
            )
            return [(y[:, :height, :width] + bias.astype(dtype)).astype(np.float32)]

        return run

    return load


@pytest.mark.parametrize(("dtype", "profile"), [("float32", STANDARD), ("float16", FP16)])
def test_winograds_method_raises_no_alarm(dtype, profile):
    assert not list(failures("CONV_2D-float32-winograd-*", winograd(dtype), profile))


def test_dequantized_weights_raise_no_alarm():
    def load(graph):
        x, w, *rest = graph.tensors
        real = (w.data.T * np.float32(w.quantization.scales)).T
        return reference(
            replace(graph, tensors=(x, replace(w, dtype=real.dtype, data=real, quantization=None), *rest))
        )

    assert not list(failures("CONV_2D-float32-dynamic_per_channel-[vlpz]*", load))
