"""The tables and constants of quantized SOFTMAX, LOG_SOFTMAX and L2_NORMALIZATION."""

import math
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from harness.backends.quantized.fixed_point import (
    INT32_MAX,
    high_multiply,
    rescale,
    saturate,
    shift_right,
    split,
)
from harness.backends.quantized.roundings import rounding
from harness.backends.rounding import round_half_away
from harness.model import Array, Operation


def _fraction(value: float) -> int:
    return round(value * 2**31)


FOURTH_ROOT_HALF, LN2 = _fraction(0.5**0.25), _fraction(math.log(2))
# The coefficients of TFLite's rational approximation of the logarithm.
LOG_RATIO = tuple(map(_fraction, (11 / 240 * 2**0.25, 2**0.25 / 20, 2**0.75 - 2**0.25, 2**0.25 / 4)))


def tables(node: Operation) -> tuple[Array, Array]:
    """exp for each distance below the row's maximum, with 31 bits behind the point, or 15 for int16.

    Then for int16 the nodes of 1 / (1 + x), and otherwise exp's arguments with 26 bits behind the point.
    """
    scale, beta = node.inputs[0].scale, node.options.get("beta", 1.0)
    if node.type == "qint16":
        return _exp16(scale, beta, rounding()), _nodes(lambda x: 1 / (1 + x), 0, 1)
    return _tables8(scale * beta)


@lru_cache(maxsize=32)
def _tables8(step: float) -> tuple[Array, Array]:
    arguments = rescale(-np.arange(256, dtype=np.int64), *split(min(step * 2**26, INT32_MAX)))
    # A polynomial around -1/8 covers the last quarter. Each higher bit of the argument has its factor.
    rest = (arguments & (1 << 24) - 1) - (1 << 24)
    x = (rest << 5) + (1 << 28)
    square = high_multiply(x, x)
    higher = shift_right(high_multiply(square, square), 2) + high_multiply(square, x)
    series = x + shift_right(high_multiply(higher, _fraction(1 / 3)) + square, 1)
    result = _fraction(math.exp(-1 / 8)) + high_multiply(series, _fraction(math.exp(-1 / 8)))
    for bit in range(24, 31):
        factor = _fraction(math.exp(-(2.0 ** (bit - 26))))
        result = np.where((rest - arguments) >> bit & 1, high_multiply(result, factor), result)
    return np.where(arguments == 0, INT32_MAX, result), arguments


def _nodes(function: Callable[[Array], Array], first: float, last: float) -> Array:
    """513 of them in 15 bits, each moved by half the error at the next midpoint. TFLite uses float64 here."""
    samples = function(np.linspace(first, last, 1025)) * 32768
    nodes = round_half_away(samples[::2])
    chords = round_half_away((samples[2::2] + nodes[:-1]) / 2)
    nodes[:-1] -= round_half_away((chords - round_half_away(samples[1::2])) / 2)
    return saturate(nodes, 16).astype(np.int64)


def interpolate(nodes: Array, at: Array) -> Array:
    """`at` goes from 0 to 65535."""
    segment = at >> 7
    return np.asarray(nodes[segment] + ((nodes[segment + 1] - nodes[segment]) * (at & 127) + 64 >> 7))


@cache
def _exp_from_minus_ten() -> Array:
    return interpolate(_nodes(np.exp, -10, 0), np.arange(1 << 16))


@lru_cache(maxsize=8)
def _exp16(scale: float, beta: float, _rounding: str) -> Array:
    """The rounding is only a key of the cache."""
    with np.errstate(over="ignore"):
        multiplier = split(float(np.float32(scale) * np.float32(beta)) / (10 / 65535))
    steps = rescale(-np.arange(1 << 16, dtype=np.int64), *multiplier)
    return np.asarray(_exp_from_minus_ten()[np.maximum(steps + 65535, 0)])
