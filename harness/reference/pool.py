"""Says what AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D must give.

- AVERAGE_POOL_2D has MEAN's bound, since it is a sum in any order and a division. In half precision an
  average of 289 cells of one sign may still be off by 14%.
- MAX_POOL_2D is exact, but for 1 LSB at an activation's limit. NaN in a window is open: it wins, or is passed
  over. A window of only NaN may then give -inf or the lowest number.
- L2_POOL_2D gets 4 ULP in `strict`. In the other profiles its sum of n squares may be off by (n + 1)·e/2 of
  itself, and the root and the quotient add 4.25e·r.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import Expected, Interval, Profile, QuantizedRules
from harness.model import Array, Operation
from harness.model.graph import is_quantized
from harness.ops.pool import AVERAGE_POOL_2D, L2_POOL_2D, MAX_POOL_2D
from harness.reference.registry import reference
from harness.reference.shared.long_sums import Terms, is_long
from harness.reference.shared.results import activated, long_mean, within
from harness.reference.shared.row_bounds import below_a_mean_of_four, sum_of_squares
from harness.reference.shared.sliding import patches
from harness.reference.shared.sum_bounds import mean_error, sum_noise


def _pooled(node: Operation, x: Array, combine: np.ufunc, neutral: float) -> Array:
    """Down the columns, then along the rows."""
    for taps, stride in (("filter_height", "stride_h"), ("filter_width", "stride_w")):
        # Once a window is twice the input's size, a larger one sees the same.
        count = min(node.options[taps], 2 * x.shape[1] + 1)
        seen = patches(x, node.options["padding"], [count], [node.options[stride]], fill=neutral)
        x = combine.reduce(seen, -1).swapaxes(1, 2)
    return x


def _sums(node: Operation, x: Array) -> tuple[Array, Array]:
    """Each window's sum, and how many cells it has."""
    return _pooled(node, x, np.add, 0), _pooled(node, np.ones((1, *x.shape[1:3], 1)), np.add, 0)


def _clamped(node: Operation, codes: Array, profile: Profile) -> Expected:
    """Applies the fused activation to a quantized result."""
    y = node.output
    return activated(Expected(y.dtype, Interval.exactly(codes), QuantizedRules(y.zero_point)), node, profile)


@reference(AVERAGE_POOL_2D, monotonic=True)
def average(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    x, y = inputs[0].astype(np.float64), node.output
    total, cells = _sums(node, x)
    mean = total / cells
    if is_quantized(node.type):
        clamped = _clamped(node, mean, profile)
        value, zero = clamped.interval.value, max(y.zero_point, 128 if y.dtype == np.uint8 else 0)
        below = below_a_mean_of_four((cells == 4) & (mean > zero) & (abs(value - mean) < 1e-6))
        return replace(clamped, interval=Interval.around(value, (below, np.ones(()))))
    fmt, terms = profile.precision(y.dtype), int(cells.max(initial=1))
    size = _pooled(node, abs(x), np.add, 0) / cells
    expected = within(mean, mean_error(mean, size, terms, fmt, profile.strict), y, profile)
    # A division counts as five roundings.
    noise = sum_noise(size, terms + 5, fmt, flushing=not profile.strict)
    expected = replace(expected, noise=noise)
    if is_long(terms, fmt) and not profile.strict:
        expected = long_mean(
            expected, Terms.of(lambda each: _pooled(node, each, np.add, 0), x), cells, profile
        )
    return activated(expected, node, profile)


@reference(MAX_POOL_2D, monotonic=True)
def maximum(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """TFLite leaves NaN open. It may win, or be passed over, which can leave the search's starting value."""
    x, y = inputs[0].astype(np.float64), node.output
    top = _pooled(node, x, np.maximum, -np.inf)
    if is_quantized(node.type):
        clamped = _clamped(node, top, profile)
        value = clamped.interval.value  # only an activation's limit is rounded
        return replace(clamped, interval=Interval.around(value, np.where(value == top, 0.0, 1.0)))
    expected = within(top, 0.0, y, profile)
    if not profile.strict and np.isnan(top).any():
        starts = -np.inf, -profile.precision(y.dtype).max
        passed_over = (
            _pooled(node, np.where(np.isnan(x), start, x), np.maximum, -np.inf) for start in starts
        )
        expected = replace(expected, others=tuple(map(Interval.exactly, passed_over)))
    return activated(expected, node, profile)


@reference(L2_POOL_2D)
def root_mean_square(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    total, cells = _sums(node, np.square(inputs[0].astype(np.float64)))
    fmt, root = profile.precision(node.output.dtype), np.sqrt(total / cells)
    expected = within(root, 4 * fmt.ulp(root), node.output, profile)
    if not profile.strict:
        terms = int(cells.max(initial=1))
        counted = _pooled(node, 1.0 * (inputs[0] != 0), np.add, 0) if is_long(terms, fmt) else None
        roots = sum_of_squares(total, terms, fmt, counted).through(lambda each: np.sqrt(each / cells))
        # SQRT's 3 ULP, and half of DIV's 2.5.
        expected = replace(expected, interval=roots.widened(4.25 * fmt.eps * fmt.magnitude(root)))
    return activated(expected, node, profile)
