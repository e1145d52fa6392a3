"""Operands and parameters for quantized nodes. They come from formulas, so every processor gets the same."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.cases import Rng
from harness.cases.quantization import covering, past_the_limits
from harness.cases.shared.products.float_data import (
    FloatSampler,
    channel_signs,
    dynamic_input,
    emphasis,
    float_source,
    one_term,
)
from harness.cases.shared.products.layer import Layer, Scheme
from harness.model import Array, Quantization, Shape
from harness.model.graph import dtype_of
from harness.model.limits import limits_of

REACH = {"qint4": 7, "qint16": 32767}  # of the weights; 127 for the others
_CHANNEL_FACTORS = (1.0, 0.31, 1.7, 0.55, 0.13, 0.77, 1.3)
_INPUT_RANGES = {
    "lowest_zero_point": (0, 7.9),
    "highest_zero_point": (-7.9, 0),
    "long": (0, 7.9),
    "middle_zero_point": (-6.4, 6.35),
}
_OUTPUT_FACTORS = {
    "saturating": 0.29,
    "coarse_output": 9.3,
    "finest_output": 2.0**-20,
    "coarsest_output": 2.0**20,
}
# These keep their sums small, and set the multiplier from a sum to the output's steps.
_MULTIPLIERS = {"ties": 0.25, "fine_output": 1.37}


def stored_scales(scales: Array, zero_point: int = 0, axis: int = 0) -> Quantization:
    return Quantization(tuple(scales.astype(np.float32).tolist()), (zero_point,) * scales.size, axis)


def draw_codes(rng: Rng, low: int, high: int, shape: Shape, dtype: np.dtype[Any]) -> Array:
    limits = limits_of(dtype)
    return np.asarray(rng.randint(max(low, limits.min), min(high, limits.max) + 1, shape, np.int64), dtype)


def _weights(layer: Layer, scheme: Scheme, topic: str, rng: Rng) -> tuple[Quantization, int]:
    """Their parameters and largest magnitude, with which a result spreads about as far as an input."""
    reach = 3 if topic in _MULTIPLIERS else REACH.get(scheme.weights, 127)
    count = layer.channels if scheme.per_channel else 1
    factors = np.resize(rng.permutation(_CHANNEL_FACTORS), count) if count > 1 else np.ones(1)
    if topic == "similar_scales":  # which a test of a few of them, or a loose one, takes for one scale
        factors = np.array([1, 1, *rng.uniform(1.005, 1.009, count - 3), 1])
    scales = factors * math.sqrt(3 / layer.terms) / reach
    if topic == "ties":
        scales = np.ldexp(1.0, np.frexp(factors)[1] - 5)
    elif topic == "fine_output":
        scales = factors / 16
    elif topic == "varied":
        scales = scales * emphasis(layer).max() * rng.uniform(0.6, 1)
    elif topic == "long" and scheme.type != "float32":
        scales = factors / layer.terms / reach
    return stored_scales(scales, scheme.weights_zero_point, layer.axis if count > 1 else 0), reach


def _weight_codes(layer: Layer, scheme: Scheme, topic: str, reach: int, rng: Rng) -> Array:
    dtype, zero = dtype_of(scheme.weights or scheme.type), scheme.weights_zero_point
    if topic == "long" and scheme.type != "float32":  # all terms of a sum have one sign, so it gets large
        codes = rng.randint(reach // 2, reach + 1, layer.weights) * channel_signs(layer) + zero
        return np.asarray(codes.clip(limits_of(dtype).min, limits_of(dtype).max), dtype)
    if (zero or dtype == np.uint8) and topic not in _MULTIPLIERS:  # asymmetric weights fill their type
        reach = 255
    codes = draw_codes(rng, zero - reach, zero + reach, layer.weights, dtype)
    if topic == "varied":
        factors = emphasis(layer)
        return np.asarray(np.rint((codes.astype(np.int64) - zero) * factors / factors.max()) + zero, dtype)
    if topic == "one_term":  # then the worst case of quantizing an input is reached
        return codes * one_term(layer, rng)
    return codes


def dynamic_source(layer: Layer, scheme: Scheme, topic: str, rng: Rng, fmt: FloatFormat) -> FloatSampler:
    parameters, reach = _weights(layer, scheme, topic, rng)
    return FloatSampler(
        lambda shape: dynamic_input(layer, shape, topic, rng, fmt),
        lambda: _weight_codes(layer, scheme, topic, reach, rng),
        float_source(layer, "float32", topic if topic == "small_x" else "", rng, fmt).bias,
        {"weights": parameters},
    )


def quantized_source(layer: Layer, scheme: Scheme, topic: str, rng: Rng) -> FloatSampler:
    dtype = dtype_of(scheme.type)
    source, output = (
        covering(_INPUT_RANGES.get(topic, (-5.3, 7.9)), dtype),
        past_the_limits(dtype_of(scheme.output or scheme.type)),
    )
    weights, reach = _weights(layer, scheme, topic, rng)
    low, high = (source.zero_point if topic == "long" else -(1 << 15)), 1 << 15
    if topic == "long" and scheme.type == "int8":  # it has no zero point
        low = 64
    output = Quantization.per_tensor(output.scale * _OUTPUT_FACTORS.get(topic, 1), output.zero_point)
    if topic == "middle_zero_point":  # symmetric, for which kernels leave terms out
        output = replace(output, zero_points=source.zero_points)
    elif topic == "positive_ranges":  # as between the layers of a network with RELU6
        source, output = covering((0, 6), dtype), covering((0, 6.9), dtype)
    elif topic == "same_parameters":  # with a zero point above the middle
        source = output = covering((-7.9, 5.3), dtype)
    elif topic == "similar_scales":  # so that results reach 255 steps
        output = covering((0, 9), dtype)
    elif topic == "varied":
        source = covering((-rng.uniform(2, 8), rng.uniform(2, 8)), dtype)
        output = covering((-rng.uniform(5, 14), rng.uniform(7, 14)), dtype_of(scheme.output or scheme.type))
    elif topic.endswith("zero_point"):  # the output's is at the other end
        output = replace(
            output, zero_points=(limits_of(dtype).min + limits_of(dtype).max - source.zero_point,)
        )
    if topic in _MULTIPLIERS:
        source = Quantization.per_tensor(1 / 16, source.zero_point)
        output = Quantization.per_tensor(1 / 256 / _MULTIPLIERS[topic], output.zero_point)
        low, high = source.zero_point - 5, source.zero_point + 5
    sum_scales = source.scale * np.array(weights.scales)
    bias_reach = 30 * output.scale if topic in _MULTIPLIERS else 3
    if topic == "wide_bias":  # beyond 32 bits, and so the larger part of each result
        bias_reach = 2.0**35 * sum_scales.min()
        output = Quantization.per_tensor(bias_reach / 30000)

    def draw_bias() -> Array:
        return np.rint(rng.uniform(-bias_reach, bias_reach, layer.channels) / sum_scales).astype(scheme.bias)

    parameters: dict[str, Quantization | None] = {
        "x": source,
        "weights": weights,
        "bias": stored_scales(sum_scales),
        "y": output,
    }
    return FloatSampler(
        lambda shape: draw_codes(rng, low, high, shape, dtype),
        lambda: _weight_codes(layer, scheme, topic, reach, rng),
        draw_bias,
        {} if scheme.type == "int8" else parameters,
    )
