"""Says what REAL, IMAG and COMPLEX_ABS must give.

COMPLEX_ABS gets 4 ULP in `strict`, and otherwise 4e·r. The two squares and their sum cost e, which the root
halves, and SQRT has 3 ULP. A subnormal square may flush. A square that overflows is a fault, which only the
case `huge` shows. An infinity beside NaN is open: it gives inf, as `hypot` does, or NaN.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import Expected, Interval, Profile, hull
from harness.model import Array, Operation
from harness.model.parts import joined, parts
from harness.ops.complex import COMPLEX_ABS, IMAG, REAL
from harness.reference.registry import reference
from harness.reference.shared.results import exact_reference, within


@exact_reference(REAL, IMAG, monotonic=True)
def part(node: Operation, z: Array) -> Array:
    return z.real if node.op == REAL.name else z.imag


def _magnitude_between(node: Operation, operands: Sequence[Interval], profile: Profile) -> tuple[Expected]:
    """The input lies in a rectangle, of which one point is nearest to 0 and one is furthest."""
    z = operands[0].parts()
    points = z.value, np.clip(0, z.low, z.high), np.maximum(np.abs(z.low), np.abs(z.high))
    centre, *ends = (magnitude(node, [joined(point)], profile) for point in points)
    return (replace(centre, interval=hull(centre.interval, *(each.interval for each in ends))),)


@reference(COMPLEX_ABS, between=_magnitude_between)
def magnitude(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    fmt, z = profile.precision(node.output.dtype), parts(inputs[0]).astype(np.float64)
    squares = np.square(z).sum(-1)
    value = np.where(np.isinf(z).any(-1), np.inf, np.sqrt(squares))  # as C's hypot, even beside a NaN
    if profile.strict:
        return within(value, 4 * fmt.ulp(value), node.output, profile)
    # The squares and their sum cost e, which the root halves, and SQRT has 3 ULP. Either square may flush.
    rounding = 4 * fmt.eps * fmt.magnitude(value)
    flushed = value - np.sqrt(np.maximum(squares - 2 * fmt.tiny, 0))
    expected = within(value, (rounding + flushed, rounding), node.output, profile)
    return replace(expected, others=(Interval.exactly(np.sqrt(squares)),)) if np.isnan(z).any() else expected
