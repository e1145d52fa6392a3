"""Says what RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR must give.

RESIZE_NEAREST_NEIGHBOR is exact. In every profile, a coordinate on the border of two pixels may choose
either, unless the scale is a power of two.

A float RESIZE_BILINEAR gets 4 ULP in `strict`, or 2^-23 of the nearby pixels' size where they cancel. The
other profiles allow e·(4·size + 3·spread) of those pixels, for four products or three interpolations, plus
their spread times the coordinates' error. A coordinate is float32 in every profile, and may be off by 2^-21
of itself. NaN or an infinity beside the point is open: it counts if it has a weight, or gives NaN or that
infinity anyway.

A quantized RESIZE_BILINEAR gets 1 LSB, or half an LSB plus the spread times the coordinates' error with
weights of 10 bits. For 8 bits the latter is more only beyond 2,000 pixels. In int8 and int16 anything up to
the value at TFLite's own coordinates passes too, unless those drift by half a pixel. Their scale has 10 bits,
so they drift by up to 1/2048 pixel per output, and not at all for ratios such as 2 or 8.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from itertools import product

import numpy as np

from harness.accuracy import FLOAT32, Expected, Interval, Profile, QuantizedRules, hull
from harness.model import Array, Operation
from harness.model.graph import is_quantized
from harness.ops.resize import RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR
from harness.reference.registry import reference
from harness.reference.shared.results import exact, within
from harness.reference.shared.sum_bounds import strict_error

_ROUNDING = 4 * FLOAT32.eps  # of a coordinate: a quotient's 2.5 ULP, a product and an offset


def _scale(node: Operation, size: int, outputs: int) -> Fraction:
    aligned = node.options["align_corners"] and outputs > 1
    return Fraction(size - 1, outputs - 1) if aligned else Fraction(size, outputs)


def _scaled(node: Operation, scale: Fraction, outputs: int) -> Array:
    """Each output's index, or its centre, times the scale. One division keeps the ties exact."""
    doubled = 2 * np.arange(outputs, dtype=np.float64) + node.options["half_pixel_centers"]
    return np.asarray(doubled * scale.numerator / (2 * scale.denominator))


def _axes(inputs: Sequence[Array]) -> list[tuple[int, int]]:
    """The input's and the output's size, for the height and for the width."""
    return list(zip(inputs[0].shape[1:3], inputs[1].ravel().tolist(), strict=True))


@reference(RESIZE_NEAREST_NEIGHBOR, monotonic=True)
def nearest(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """On the border of two pixels, rounding may choose either. A power of two as the scale rounds nothing."""

    def choices(size: int, outputs: int) -> list[Array]:
        scale = _scale(node, size, outputs)
        at, offset = _scaled(node, scale, outputs), 0.5 * node.options["align_corners"]
        rounding = 0 if (scale.numerator * scale.denominator).bit_count() == 1 else _ROUNDING
        first, *rest = (
            np.minimum(at * (1 + side * rounding) + offset, size - 1).astype(np.int64) for side in (0, -1, 1)
        )
        return [first, *(other for other in rest if (other != first).any())]

    first, *others = (
        exact(inputs[0][:, rows[:, None], columns], node.output, profile)
        for rows, columns in product(*(choices(*axis) for axis in _axes(inputs)))
    )
    return replace(first, others=tuple(other.interval for other in others))


def _interpolated(x: Array, coordinates: Sequence[Array]) -> Array:
    for axis, at in enumerate(coordinates, 1):
        before, after = (x.take(end(at).astype(np.int64), axis) for end in (np.floor, np.ceil))
        share = (at % 1).reshape(-1, *(1,) * (3 - axis))
        x = np.where(share == 0, before, before * (1 - share) + after * share)
    return x


def _nearby(x: Array, coordinates: Sequence[Array], errors: Sequence[Array], combine: np.ufunc) -> Array:
    """Over the pixels that have a weight anywhere within the errors."""
    for axis, (at, error) in enumerate(zip(coordinates, errors, strict=True), 1):
        places = np.floor(at - error), np.rint(at), np.ceil(at + error)
        x = reduce(combine, (x.take(each.astype(np.int64), axis, mode="clip") for each in places))
    return x


def _coordinates(node: Operation, size: int, outputs: int, ten_bits: bool = False) -> Array:
    """With `ten_bits` as TFLite's integer kernels have them, unless that drifts by half a pixel or more."""
    scale, centred = _scale(node, size, outputs), node.options["half_pixel_centers"]
    at = _scaled(node, scale, outputs)
    if ten_bits:
        step = int(scale * 1024 + Fraction(1, 2))
        coarse = (np.arange(outputs) * step + step // 2 * centred) / 1024
        at = coarse if abs(coarse[-1] - at[-1]) < 0.5 else at
    return np.clip(at - 0.5 * centred, 0, size - 1)


@reference(RESIZE_BILINEAR, monotonic=True)
def bilinear(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    x, y, axes = inputs[0].astype(np.float64), node.output, _axes(inputs)
    coordinates = [_coordinates(node, *axis) for axis in axes]
    value, errors = _interpolated(x, coordinates), [_ROUNDING * (at + 0.5) for at in coordinates]
    if is_quantized(node.type):  # a weight may have 10 bits
        errors = [
            error + abs(at - np.rint(at * 1024) / 1024) for at, error in zip(coordinates, errors, strict=True)
        ]
    finite = np.where(np.isfinite(x), x, 0)
    lowest, highest = (_nearby(finite, coordinates, errors, end) for end in (np.minimum, np.maximum))
    # No slope is steeper than the spread of the pixels nearby.
    shifted = (errors[0][:, None, None] + errors[1][:, None]) * (highest - lowest)
    if is_quantized(node.type):
        interval = Interval.around(value, np.maximum(1, 0.5 + shifted))
        if node.type != "quint8":
            coarse = _interpolated(x, [_coordinates(node, *axis, ten_bits=True) for axis in axes])
            interval = hull(interval, Interval.around(coarse, 1.0))
        return Expected(y.dtype, interval, QuantizedRules(y.zero_point))
    fmt, size = profile.precision(y.dtype), np.maximum(-lowest, highest)
    if profile.strict:
        return within(value, strict_error(value, size, fmt), y, profile)
    # Four products and their sum, or a + (b - a) * t along each axis. Any of those steps may be flushed.
    width = shifted + fmt.eps * (4 * size + 3 * (highest - lowest)) + 4 * fmt.tiny
    expected = within(value, width, y, profile)
    if np.isfinite(x).all():
        return expected
    # A weight of 0 or a difference makes NaN of an infinity, and a weight just above 0 lets it through.
    reached = _nearby(x - finite, coordinates, errors, np.add)
    others = (np.where(reached == 0, value, each) for each in (reached, np.nan))
    return replace(expected, others=tuple(map(Interval.exactly, others)))
