"""Integer operands that are built for one step of the arithmetic: a type's ends, a shift, a rounding.

They need a layer without padding. Values are given less their zero points.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from harness.cases import Rng
from harness.cases.shared.products.float_data import FloatSampler
from harness.cases.shared.products.layer import Layer, Scheme
from harness.cases.shared.products.quantized_data import REACH, stored_scales
from harness.model import Array, Quantization, Shape
from harness.model.graph import dtype_of
from harness.model.limits import limits_of

# With the input's scale just above a power of two, this makes a product that rounds up to one.
_ABOVE_1, _BELOW_1 = 1 + 2.0**-23, 1 - 2.0**-23
MULTIPLIERS = {
    "multiplier_5": 5.3,
    "multiplier_below_1": _BELOW_1,
    "multiplier_0.7": 0.71,
    "multiplier_0.0000002": 1.9e-7,
}


def _zero(type_name: str, above_lowest: int) -> int:
    return 0 if type_name == "qint16" else int(limits_of(dtype_of(type_name)).min) + above_lowest


def _source(
    layer: Layer,
    scheme: Scheme,
    x: Callable[[Shape], Array],
    rows: Callable[[Shape], Array],
    bias: Callable[[], Array],
    multipliers: Array | float,
) -> FloatSampler:
    """`rows` draws the weights with a row for each channel."""
    factors = np.resize(multipliers, layer.channels if scheme.per_channel else 1)
    source = Quantization.per_tensor((_ABOVE_1 if _BELOW_1 in factors else 1) / 16, _zero(scheme.type, 102))
    weights = stored_scales(factors / 8, scheme.weights_zero_point, layer.axis * scheme.per_channel)
    shape = layer.channels, math.prod(layer.weights) // layer.channels

    def codes(values: Array, zero: int, type_name: str) -> Array:
        limits = limits_of(dtype_of(type_name))
        return np.clip(values + zero, limits.min, limits.max).astype(limits.dtype)

    return FloatSampler(
        lambda shape: codes(x(shape), source.zero_point, scheme.type),
        lambda: codes(
            layer.from_channels(rows(shape)), scheme.weights_zero_point, scheme.weights or scheme.type
        ),
        lambda: bias().astype(scheme.bias),
        {
            "x": source,
            "weights": weights,
            "bias": stored_scales(source.scale * np.array(weights.scales)),
            "y": Quantization.per_tensor(1 / 128, _zero(scheme.type, 131)),
        },
    )


def _within(rng: Rng, reach: int) -> Callable[[Shape], Array]:
    return lambda shape: rng.randint(-reach, reach + 1, shape, np.int64)


def _among(rng: Rng, *values: int) -> Callable[[Shape], Array]:
    return lambda shape: rng.choice(values, shape)


def _ends(type_name: str, zero: int) -> tuple[int, int]:
    limits = limits_of(dtype_of(type_name))
    low, high = (-8, 7) if type_name == "qint4" else (int(limits.min), int(limits.max))
    return low - zero, high - zero


def _top(scheme: Scheme) -> int:
    """A result that every output holds, in steps."""
    return 30000 if scheme.type == "qint16" else 110


def _extremes(layer: Layer, scheme: Scheme, rng: Rng) -> FloatSampler:
    """The largest products, side by side: they overflow instructions that add pairs in a narrow type."""
    x_ends, (low, high) = (
        _ends(scheme.type, _zero(scheme.type, 102)),
        _ends(scheme.weights or scheme.type, scheme.weights_zero_point),
    )
    if layer.op != "BATCH_MATMUL" and scheme.type != "quint8":  # TFLite's symmetric weights leave it out
        low += 1
    multiplier = _top(scheme) / (2.5 * x_ends[1] * high * math.sqrt(layer.terms))
    x, rows = _among(rng, *x_ends), _among(rng, low, high)
    return _source(layer, scheme, x, rows, lambda: _within(rng, 999)((layer.channels,)), multiplier)


def _input_ends(layer: Layer, scheme: Scheme, rng: Rng) -> FloatSampler:
    """Inputs at the ends of their type, under weights that add up to 0, so that a single step shows."""
    low, high = _ends(scheme.type, _zero(scheme.type, 102))

    def x(shape: Shape) -> Array:
        inwards = rng.randint(4, size=shape)
        return np.where(
            np.arange(inwards.size).reshape(shape) < inwards.size // 2, low + inwards, high - inwards
        )

    def rows(shape: Shape) -> Array:
        half = _within(rng, 3)((shape[0], shape[1] // 2))
        return np.concatenate([half, -half], 1)

    return _source(layer, scheme, x, rows, lambda: _within(rng, 9)((layer.channels,)), 1.37)


def _weight_ends(layer: Layer, scheme: Scheme, rng: Rng) -> FloatSampler:
    """Weights at the ends of their type, on so few and small inputs that a single step shows."""
    low, high = _ends(scheme.weights or scheme.type, scheme.weights_zero_point)
    return _source(
        layer,
        scheme,
        lambda shape: _within(rng, 2)(shape) * (rng.rand(*shape) < 3 / layer.terms),
        _among(rng, low, low + 1, high),
        lambda: _within(rng, 9)((layer.channels,)),
        min(_top(scheme) / (1.7 * high), 1.37),
    )


def _rounding(remainder: int, layer: Layer, scheme: Scheme, rng: Rng) -> FloatSampler:
    """Every result is 3/13 from a whole step, which is as near to a tie as the check of bias looks.

    That check measures each sign apart. Only the last channel is positive, so a scalar tail is seen alone.
    """
    signs, biased = np.where(np.arange(layer.channels) < layer.channels - 1, -1, 1), layer.bias == "given"

    def x(shape: Shape) -> Array:
        values = 13 * rng.randint(12, size=shape)
        if not biased:
            values[..., -1] = remainder
        return values

    def rows(shape: Shape) -> Array:
        values = signs[:, None] * rng.randint(1, 3, shape)
        if not biased:
            values[:, -1] = 1
        return values

    return _source(layer, scheme, x, rows, lambda: np.full(layer.channels, remainder), 1 / 13)


def _scaled(multipliers: Array | float, layer: Layer, scheme: Scheme, rng: Rng) -> FloatSampler:
    """Products as large as the largest multiplier allows. The bias covers the rest of the range."""
    product = _top(scheme) / np.max(multipliers) / math.sqrt(layer.terms)
    reach = int(np.clip(math.sqrt(product), 1, REACH.get(scheme.weights, 127)))
    x_reach = int(np.clip(product / reach, 2, 32767 if scheme.type == "qint16" else 153))
    bias_reach = np.minimum(
        _top(scheme) / 2 / np.asarray(multipliers), 2.0 ** (30 if scheme.bias == "int32" else 44)
    )

    def bias() -> Array:
        return np.rint(rng.uniform(0.5, 1, layer.channels) * rng.choice([-1, 1], layer.channels) * bias_reach)

    return _source(layer, scheme, _within(rng, x_reach), _within(rng, reach), bias, multipliers)


def _every_shift(layer: Layer, scheme: Scheme, rng: Rng) -> FloatSampler:
    """A channel for each shift that TFLite's multipliers have, from 3 to the left to 31 to the right."""
    fractions = rng.uniform(0.5, 1, layer.channels)
    fractions[3::8] = _BELOW_1
    return _scaled(
        np.ldexp(fractions, 3 - np.arange(layer.channels, dtype=np.int32) % 35), layer, scheme, rng
    )


ARITHMETIC: dict[str, Callable[[Layer, Scheme, Rng], FloatSampler]] = {
    "extremes": _extremes,
    "input_ends": _input_ends,
    "weight_ends": _weight_ends,
    "round_down": partial(_rounding, 3),
    "round_up": partial(_rounding, -3),
    "every_shift": _every_shift,
    **{topic: partial(_scaled, multiplier) for topic, multiplier in MULTIPLIERS.items()},
}
