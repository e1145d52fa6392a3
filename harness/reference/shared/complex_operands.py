"""Says what MUL and CAST must give where a tensor is complex. Data movement needs no rules of its own.

The real and imaginary parts of a complex result are two float32 results, each with its own bound. A failure's
index has one more axis, which is 0 for the real part and 1 for the imaginary one, and so has a reproducer's
`accepted_N.npy`. A check counts only if it would reject the conjugate of the right output.

Each part of a complex MUL is a sum of two products: `strict` allows 4 ULP or the cancellation, and the other
profiles 1.5e·S. Where an infinite part makes the formula give NaN, anything passes, since C recovers some of
these infinities. A complex MUL broadcasts, and has no fused activation.

CAST goes only from float32 to complex64 and back, which drops the imaginary part, and is exact. complex128 is
declined.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.model import Array, Operation
from harness.model.parts import parts
from harness.reference.registry import Reference
from harness.reference.shared.results import exact, open_where, within
from harness.reference.shared.sum_bounds import strict_error, sum_error


def _product(a: Array, b: Array, sign: int = 1) -> Array:
    """Multiplies pairs of parts. With a `sign` of -1 nothing cancels."""
    (p, q), (r, s) = np.moveaxis(a, -1, 0), np.moveaxis(b, -1, 0)
    return np.stack([p * r - sign * q * s, p * s + q * r], -1)


def _multiply(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """Each part is a sum of two products. C recovers some infinities where the formula gives NaN."""
    (a, b), fmt = (parts(x).astype(np.float64) for x in inputs), profile.precision(node.output.dtype)
    value, size = _product(a, b), _product(np.abs(a), np.abs(b), -1)
    width = strict_error(value, size, fmt) if profile.strict else sum_error(size, 2, fmt, flushing=True)
    if not profile.strict:  # a subnormal part may be read as 0
        a_read, b_read = (np.abs(x) * ~fmt.is_subnormal(x) for x in (a, b))
        width = width + (size - _product(a_read, b_read, -1))
    infinite = (np.isinf(a) | np.isinf(b)).any(-1, keepdims=True)
    return open_where(infinite & np.isnan(value), within(value, width, node.output, profile))


def _multiply_between(node: Operation, operands: Sequence[Interval], profile: Profile) -> tuple[Expected]:
    centre, pairs = _multiply(node, [x.value for x in operands], profile), [x.parts() for x in operands]
    sizes = [np.abs(x.value) for x in pairs]
    largest = [np.abs(x.value) + np.maximum(x.high - x.value, x.value - x.low) for x in pairs]
    moved = _product(largest[0], largest[1], -1) - _product(sizes[0], sizes[1], -1)
    return (replace(centre, interval=centre.interval.parts().widened(moved).joined()),)


def _cast(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    return exact(inputs[0] if node.output.dtype.kind == "c" else inputs[0].real, node.output, profile)


COMPLEX_PRODUCT = Reference(_multiply, between=_multiply_between)
COMPLEX_CAST = Reference(_cast, monotonic=True)
