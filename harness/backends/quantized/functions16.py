"""The int16 functions that TFLite computes by interpolating in a table."""

from collections.abc import Callable
from functools import cache

import numpy as np

from harness.backends.quantized.fixed_point import saturate
from harness.backends.rounding import round_half_away
from harness.model import Array

_f32 = np.float32


def interpolate(
    function: Callable[[Array], Array], input_scale: float, output_scale: float, x: Array
) -> Array:
    """513 nodes over the input range, each moved by half the error at the next midpoint. All in float32."""
    first, last = _f32(input_scale) * np.array([-32768, 32767], _f32)
    lowest, highest = _f32(output_scale) * np.array([-32768, 32767], _f32)
    step, gain = (last - first) / 512, 65536 / (highest - lowest)

    def sample(at: Array) -> Array:
        # Limited so that an overflow saturates, where TFLite would subtract two infinities.
        return np.clip(function(at.astype(np.float64)).astype(_f32) * gain, -1e30, 1e30)

    starts = first + np.arange(513, dtype=_f32) * step
    at_starts = sample(starts)
    nodes = round_half_away(at_starts[:-1])
    chord = round_half_away((at_starts[1:] + nodes.astype(_f32)) / 2)
    nodes -= round_half_away((chord - round_half_away(sample(starts[:-1] + step / 2))) / 2)
    nodes = saturate(np.append(nodes, round_half_away(sample(np.array([last])))), 16).astype(np.int64)

    segment, offset = 256 + (x >> 7), x & 127
    return nodes[segment] + ((nodes[segment + 1] - nodes[segment]) * offset + 64 >> 7)


@cache
def _sigmoid_nodes() -> Array:
    """sigmoid(i / 24) in 16 bits, each less half the chord error around it, and the last at the top."""
    at, before, after = (65536 / (1 + np.exp(-(np.arange(255) + offset) / 24)) for offset in (0, -0.5, 0.5))
    return np.append(np.rint(at - ((before + after) / 2 - at) / 2), 65535).astype(np.int64)


def _in_twelve_thousandths(scale: float, x: Array) -> Array:
    """x in steps of 1 / (3 * 4096), by a multiplier of 15 bits."""
    multiplier, shift = min(scale * 3 * 4096, 2.0**31), 0
    while multiplier <= 32767 / 2 and shift <= 30:
        multiplier, shift = multiplier * 2, shift + 1
    return (x * int(multiplier) + ((1 << shift) >> 1)) >> shift


def _sigmoid(magnitude: Array, fraction_bits: int, beyond: int) -> Array:
    """The table at magnitude / 2^fraction_bits, with 16 + fraction_bits bits."""
    nodes, segment = _sigmoid_nodes(), np.minimum(magnitude >> fraction_bits, 254)
    slope = nodes[segment + 1] - nodes[segment]
    inside = (nodes[segment] << fraction_bits) + slope * (magnitude & (1 << fraction_bits) - 1)
    return np.where(magnitude >> fraction_bits < 255, inside, beyond)


def logistic(scale: float, x: Array) -> Array:
    z = _in_twelve_thousandths(scale, x)
    upper_half = _sigmoid(np.abs(z), 9, beyond=32767 << 10)
    return (np.where(z >= 0, upper_half, (1 << 25) - upper_half - 1) + 512) >> 10


def tanh(scale: float, x: Array) -> Array:
    """2 * sigmoid(2x) - 1"""
    z = _in_twelve_thousandths(scale, x)
    upper_half = _sigmoid(np.abs(z), 8, beyond=65535 << 8) - (1 << 23)
    return (np.where(z >= 0, upper_half, -upper_half - 1) + 128) >> 8
