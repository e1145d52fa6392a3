"""Operands for nodes with a float input. Results spread over about ±10, across every activation's bends."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.cases import Rng, floats
from harness.model import Array, Quantization, Shape
from harness.ops.weighted.layer import Layer
from harness.ops.weighted.operands import CONVOLUTIONS

_TYPICAL = 3.8  # the root mean square of `floats.typical`


@dataclass(frozen=True)
class Source:
    """Each call draws new values."""

    x: Callable[[Shape], Array]
    weights: Callable[[], Array]
    bias: Callable[[], Array]
    quantization: dict[str, Quantization | None] = field(default_factory=dict)


def channel_signs(layer: Layer) -> Array:
    """1 and -1 in turn, along the weights' channels."""
    return np.resize([1, -1], layer.channels).reshape(-1, *[1] * (len(layer.weights) - layer.axis - 1))


def _sprinkled(rng: Rng, values: Array, hazards: tuple[float, ...], count: int) -> Array:
    """At both ends and at a few more places, so that most results stay ordinary."""
    places = [0, values.size - 1, *rng.randint(values.size, size=count)]
    values.flat[places] = np.resize(rng.permutation(hazards), len(places))
    return values


def float_source(layer: Layer, dtype: str, topic: str, rng: Rng, fmt: FloatFormat) -> Source:
    # Where all terms of a sum have one sign, no order of summation overflows before the result does.
    leaning = topic in ("long", "large", "huge", "overflow")
    x_gain, w_gain, bias_gain = 1.0, 1 / (_TYPICAL * math.sqrt(layer.terms)), 0.5
    if topic == "long":
        w_gain = 4 / layer.terms
    elif topic == "large":  # sums on both sides of 65504, of values that half precision holds
        x_gain, w_gain = 128.0, 64 / layer.terms
    elif topic in ("huge", "overflow"):  # up to 1/2 of the largest number, or around it
        x_gain, w_gain = fmt.max / 16, (1 / 8 if topic == "huge" else 2) / layer.terms
    elif topic == "subnormal":  # with normal products, so that a flushed input shows
        x_gain, w_gain, bias_gain = fmt.tiny / 16, 512.0, 0.0
    hazard, _, holder = topic.partition("_")
    hazards = {"nan": (np.nan,), "inf": (np.inf, -np.inf)}.get(hazard)

    def draw(name: str, shape: Shape, gain: Array | float) -> Array:
        values = np.array(floats.typical(rng, shape, fmt, leaning) * gain)
        if hazards and name == holder:
            values = _sprinkled(rng, values, hazards, 2 * (name != "bias"))
        return fmt.round(values).astype(dtype)

    signs = channel_signs(layer) if leaning else 1
    return Source(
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
        units[rng.randint(2) :: 2] = 0
    values = units.reshape(values.shape).astype(np.float32)
    return np.ascontiguousarray(np.swapaxes(values, -1, -2)) if layer.options.get("adj_x") else values
