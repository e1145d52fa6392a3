"""Operands for nodes with a float input. Results spread over about ±10, across every activation's bends."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.cases import Rng, floats
from harness.cases.block_boundaries import kept_terms
from harness.cases.building import HAZARDS
from harness.cases.shared.products.layer import Layer
from harness.model import Array, Quantization, Shape
from harness.ops.shared.product_operands import CONVOLUTIONS

_TYPICAL = 3.8  # the root mean square of `floats.typical`


@dataclass(frozen=True)
class FloatSampler:
    """Each call draws new values."""

    x: Callable[[Shape], Array]
    weights: Callable[[], Array]
    bias: Callable[[], Array]
    quantization: dict[str, Quantization | None] = field(default_factory=dict)


def channel_signs(layer: Layer) -> Array:
    """1 and -1 in turn, along the weights' channels."""
    return np.resize([1, -1], layer.channels).reshape(-1, *[1] * (len(layer.weights) - layer.axis - 1))


def emphasis(layer: Layer) -> Array:
    """Factors for the weights, with a mean square near 1. In a long sum a lost term would not show.

    So the channels share the terms out, and each weighs its own much more than the rest.
    """
    period = 1 if layer.op == "DEPTHWISE_CONV_2D" else max(min(layer.channels, layer.terms // 32), 1)
    places = np.add.outer(np.arange(layer.channels), np.arange(math.prod(layer.weights) // layer.channels))
    return layer.from_channels(np.where(places % period, 1 / 32, 1) * math.sqrt(period))


def one_term(layer: Layer, rng: Rng) -> Array:
    """A mask with one weight for each channel. The bound of a sum is tightest where one term is all of it."""
    count = math.prod(layer.weights) // layer.channels
    return layer.from_channels(np.arange(count) == rng.randint(count, size=(layer.channels, 1)))


def pruned(source: FloatSampler, layer: Layer, rng: Rng) -> FloatSampler:
    """Real zeros, which kernels skip: half of all values, a stretch of the input, a channel and a bias."""

    def cleared(name: str, values: Array, also: Array) -> Array:
        zero = parameters.zero_points[0] if (parameters := source.quantization.get(name)) else 0
        lost = (also | (rng.rand(*values.shape) < 0.5)) & np.isfinite(values)
        return np.where(lost, zero, values).astype(values.dtype)

    def x(shape: Shape) -> Array:
        ninth = np.arange(math.prod(shape)).reshape(shape) * 9 // math.prod(shape)
        values = cleared("x", source.x(shape), ninth // 3 == 1)
        if source.quantization.get("x"):  # the code 0 is no real zero, and must not be skipped
            values[ninth == 7] = 0
        return values

    channel = np.arange(layer.channels)
    empty = layer.from_channels(np.repeat(channel % 8 == 1, math.prod(layer.weights) // layer.channels))
    return FloatSampler(
        x,
        lambda: cleared("weights", source.weights(), empty),
        lambda: source.bias() * (channel % 3 > 0),
        source.quantization,
    )


def thinned(source: FloatSampler, layer: Layer, rng: Rng) -> FloatSampler:
    """For a sum so long that its bound would exceed it. That does not count weights of 0, so most become 0.

    A channel keeps those at block boundaries and some more. They grow, or the bias would dwarf their sum.
    """
    count = math.prod(layer.weights) // layer.channels
    kept = kept_terms(rng, layer.channels, count)
    mask, gain = layer.from_channels(kept), 1 << (count // 128).bit_length() // 2
    if parameters := source.quantization.get("weights"):
        scaled = replace(parameters, scales=tuple(scale * gain for scale in parameters.scales))
        return replace(source, weights=lambda: source.weights() * mask, quantization={"weights": scaled})
    return replace(source, weights=lambda: np.where(mask, source.weights() * gain, 0))


def far_from_one(fmt: FloatFormat) -> float:
    """A power of two by which operands and their products may grow or shrink, and stay ordinary."""
    return 2.0 ** int(-math.log2(fmt.tiny) / 3)


def _sprinkled(rng: Rng, values: Array, hazards: tuple[float, ...], count: int) -> Array:
    """At both ends and at a few more places, so that most results stay ordinary."""
    places = [0, values.size - 1, *rng.randint(values.size, size=count)]
    values.flat[places] = np.resize(rng.permutation(hazards), len(places))
    return values


def float_source(layer: Layer, dtype: str, topic: str, rng: Rng, fmt: FloatFormat) -> FloatSampler:
    # Where all terms of a sum have one sign, no order of summation overflows before the result does.
    leaning = topic in ("long", "large", "huge", "overflow")
    w_gain: Array | float = 1 / (_TYPICAL * math.sqrt(layer.terms))
    bias_gain: Array | float = 0.5
    x_gain = 1.0
    if topic == "long":
        w_gain = 4 / layer.terms
    elif topic == "large":  # sums on both sides of 65504, of values that half precision holds
        x_gain, w_gain = 128.0, 64 / layer.terms
    elif topic in ("huge", "overflow"):  # up to 1/2 of the largest number, or around it
        x_gain, w_gain = fmt.max / 16, (1 / 8 if topic == "huge" else 2) / layer.terms
    elif topic == "subnormal":  # with normal products, so that a flushed input shows
        x_gain, w_gain, bias_gain = fmt.tiny / 16, 512.0, 0.0
    elif topic == "varied":
        w_gain = w_gain * emphasis(layer)
    elif topic == "one_term":
        w_gain, bias_gain = one_term(layer, rng) / _TYPICAL, 1 / 16
    elif topic == "small_x":
        x_gain = bias_gain = 1 / far_from_one(fmt)
    elif topic == "uneven_channels":
        exponents = rng.permutation(np.linspace(-1, 1, layer.channels)) * math.log2(far_from_one(fmt))
        bias_gain = np.ldexp(1.0, exponents.astype(np.int32))
        w_gain = w_gain * bias_gain.reshape(channel_signs(layer).shape)
    hazard, _, holder = topic.removeprefix("pruned-").partition("_")
    hazards = HAZARDS.get(hazard)

    def draw(name: str, shape: Shape, gain: Array | float) -> Array:
        values = np.array(floats.typical(rng, shape, fmt, leaning) * gain)
        if topic == "small_x" and name == "x":  # beside it the others must still count
            values.flat[-1] = 1
        if topic == "subnormal" and name == "x":  # a backend that flushes must still give more than zeros
            values.flat[0] = 1024 * fmt.tiny
        if hazards and name == holder:
            values = _sprinkled(rng, values, hazards, 2 * (name != "bias"))
            if topic.startswith("pruned"):  # where a kernel that reads past the row before meets it
                values.reshape(-1, shape[-1])[2::7, 0] = hazards[0]
        return fmt.round(values).astype(dtype)

    signs = channel_signs(layer) if leaning else 1
    return FloatSampler(
        lambda shape: draw("x", shape, x_gain),
        lambda: draw("weights", layer.weights, w_gain * signs),
        lambda: draw("bias", (layer.channels,), bias_gain),
    )


def dynamic_input(layer: Layer, shape: Shape, topic: str, rng: Rng, fmt: FloatFormat) -> Array:
    """Each image or row has a range of its own, and every other one has one sign, as after a RELU."""
    values = np.asarray(floats.typical(rng, shape, fmt))
    if layer.options.get("adj_x"):
        values = np.swapaxes(values, -1, -2)
    units = values.reshape(-1, math.prod(shape[1:]) if layer.op in CONVOLUTIONS else layer.terms).copy()
    one_sign = slice(None) if topic == "positive" else slice(rng.randint(2), None, 2)
    units[one_sign] = abs(units[one_sign])
    units *= np.resize(rng.permutation([1, 1 / 8, 1 / 2]), (len(units), 1))
    if topic == "zeros":  # these have no range to divide into steps
        first = rng.randint(2)
        units[first::2], units[1 - first] = 0, units[1 - first, 0]
    elif topic == "two_levels":  # every grid holds these, so only float rounding is left in the bound
        units = (rng.rand(*units.shape) < 0.7) * fmt.round(rng.uniform(2, 8, 1) * rng.choice([-1, 1]))
    elif topic in ("small_x", "large_x"):
        units *= far_from_one(fmt) ** (1 if topic == "large_x" else -1)
    elif topic in ("varied", "one_term"):  # either sign; and a range that the first or last value sets
        units *= rng.choice([-1, 1], (len(units), 1))
        units[rng.randint(2) :: 2, -rng.randint(2)] = 12 * rng.choice([-1, 1])
    values = units.reshape(values.shape).astype(np.float32)
    return np.ascontiguousarray(np.swapaxes(values, -1, -2)) if layer.options.get("adj_x") else values
