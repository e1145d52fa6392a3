"""Says what L2_NORMALIZATION and LOCAL_RESPONSE_NORMALIZATION must give.

In `strict`, L2_NORMALIZATION and LOCAL_RESPONSE_NORMALIZATION get 4 ULP. In the other profiles their sum of n
squares may be off by (n + 1)·e/2 of itself. L2_NORMALIZATION then gets 6e·|r| for a root, a quotient and a
product. Its norm is at least 1e-6. LOCAL_RESPONSE_NORMALIZATION may keep a running sum, and then gets
e·(16.5 + 8|beta·log(base)|)·|r|, which covers OpenCL's pow, and exp of a logarithm.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.model import Array, Operation
from harness.model.graph import is_quantized
from harness.ops.normalization import L2_NORMALIZATION, LOCAL_RESPONSE_NORMALIZATION
from harness.reference.registry import reference
from harness.reference.shared.intervals import radius_of, widened_centre
from harness.reference.shared.long_sums import counted_terms
from harness.reference.shared.results import real, within
from harness.reference.shared.row_bounds import at_fixed_scale, sum_of_squares
from harness.reference.shared.sliding import patches

_SMALLEST_NORM = float(np.float32(1e-6))


def _l2_between(node: Operation, operands: Sequence[Interval], profile: Profile) -> tuple[Expected, ...]:
    """An element moves by its own radius, and the norm by at most that of all the radii."""
    x, radius = real(operands[0].value, node.inputs[0]), radius_of(operands[0], node.inputs[0])
    norm, change = (np.linalg.norm(each, axis=-1, keepdims=True) for each in (x, radius))
    moved = (radius + abs(x) * change / norm.clip(_SMALLEST_NORM)) / (norm - change).clip(_SMALLEST_NORM)
    return widened_centre(
        node, operands, profile, np.where(norm - change > _SMALLEST_NORM, moved, 2 * (change > 0))
    )


@reference(L2_NORMALIZATION, between=_l2_between)
def l2_normalization(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """The norm is at least 1e-6. Quantized kernels have no such floor, but leave a row of zeros as it is."""
    x = real(inputs[0], node.inputs[0])
    total = np.square(x).sum(-1, keepdims=True)
    if is_quantized(node.type):
        return at_fixed_scale(node, x / np.where(total > 0, np.sqrt(total), 1), 0, 0)
    fmt = profile.precision(node.output.dtype)
    squares = sum_of_squares(total, x.shape[-1], fmt, counted_terms(np.square(x), -1, fmt))
    window = squares.through(lambda each: x / np.maximum(np.sqrt(each), _SMALLEST_NORM))
    return _norm(window, 6, node, profile)  # SQRT's 3 ULP, DIV's 2.5 and a product


@reference(LOCAL_RESPONSE_NORMALIZATION)
def local_response(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """x * (bias + alpha * s)^-beta, where s sums the squares up to `radius` channels away on both sides."""
    x, fmt = inputs[0].astype(np.float64), profile.precision(node.output.dtype)
    bias, alpha, beta = (node.options[name] for name in ("bias", "alpha", "beta"))
    taps = 2 * min(node.options["radius"], x.shape[3]) + 1
    total = patches(np.square(x).swapaxes(1, 3), "SAME", [taps], [1]).sum(-1).swapaxes(1, 3)
    # A running sum, which adds the new square and takes off the old, keeps two roundings from each channel.
    carried = fmt.eps * np.cumsum(np.where(np.isfinite(total), total, 0), -1)
    base = sum_of_squares(total, taps, fmt).widened(carried).through(lambda s: bias + alpha * s)
    base = base.widened(2 * fmt.eps * (abs(bias) + abs(alpha) * total))  # two constants and two operations
    base = replace(base, low=np.where(base.value > 0, np.maximum(base.low, fmt.tiny * fmt.eps), base.low))
    # OpenCL allows pow 16 ULP. As exp(-beta * log(base)) it also has the errors that grow with the exponent.
    exponent = np.nan_to_num(np.abs(beta * np.log(np.abs(base.value))), posinf=0)
    return _norm(base.through(lambda each: x * each**-beta), 16.5 + 8 * exponent, node, profile)


def _norm(window: Interval, roundings: Array | float, node: Operation, profile: Profile) -> Expected:
    fmt, r = profile.precision(node.output.dtype), window.value
    expected = within(r, 4 * fmt.ulp(r), node.output, profile)
    if profile.strict:
        return expected
    return replace(expected, interval=window.widened(roundings * fmt.eps * fmt.magnitude(r)))
