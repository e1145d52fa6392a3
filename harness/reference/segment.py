"""Says what SEGMENT_SUM and the four UNSORTED_SEGMENT operators must give.

SEGMENT_SUM and UNSORTED_SEGMENT_SUM have SUM's bound, and UNSORTED_SEGMENT_PROD has REDUCE_PROD's.

UNSORTED_SEGMENT_MAX and UNSORTED_SEGMENT_MIN are exact. NaN is open: it is the result, or is passed over. A
maximum of only -inf is the lowest finite value, from which it starts, or -inf. An empty segment must be
finite, unless the working precision cannot hold float32's lowest value.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.model.limits import limits_of
from harness.ops.segment import (
    SEGMENT_SUM,
    UNSORTED_SEGMENT_MAX,
    UNSORTED_SEGMENT_MIN,
    UNSORTED_SEGMENT_PROD,
    UNSORTED_SEGMENT_SUM,
)
from harness.reference.registry import reference, register_reference
from harness.reference.shared import results
from harness.reference.shared.axes import (
    added_up,
    by_segment,
    float_product,
    integer_result,
    with_other_answers,
)


@reference(SEGMENT_SUM, UNSORTED_SEGMENT_SUM, monotonic=True)
def total(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    x, ids, *given = inputs
    count = given[0].item() if given else ids.max(initial=-1) + 1
    return added_up(partial(by_segment, np.add, 0, ids, count), x, node, profile)


def _partial_products_fit(node: Operation, inputs: Sequence[Array]) -> bool:
    """In any order of the factors, and in half precision."""
    x, ids, count = inputs
    powers = np.log2(np.where(x != 0, np.abs(x, dtype=np.float64), 1))
    return all(
        np.all(by_segment(np.add, 0, ids, count.item(), side.clip(0)) <= 14) for side in (powers, -powers)
    )


@reference(UNSORTED_SEGMENT_PROD, stays_in_range=_partial_products_fit)
def product(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    (x, ids, count), y = inputs, node.output
    multiply = partial(by_segment, np.multiply, 1, ids, count.item())
    if y.dtype.kind != "f":
        return integer_result(multiply, x, y, profile)
    roundings = by_segment(np.add, 0, ids, count.item(), np.abs(x) != 1)
    return float_product(multiply(x.astype(np.float64)), roundings, y, profile)


def extreme(sign: int, node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """A maximum starts from the type's lowest finite value, which is the result of an empty segment.

    Outside `strict` a NaN may be passed over, and a segment that holds only -inf may give that.
    """
    (x, ids, count), y = inputs, node.output

    def largest(function: np.ufunc, start: float, terms: Array) -> Array:
        return sign * by_segment(function, start, ids, count.item(), sign * terms)

    if y.dtype.kind != "f":
        start = limits_of(y.dtype).min if sign > 0 else -limits_of(y.dtype).max
        return results.exact(largest(np.maximum, start, x.astype(np.int64)), y, profile)
    x, lowest = x.astype(np.float64), float(np.finfo(y.dtype).min)
    value = largest(np.maximum, lowest, x)
    others = [largest(np.fmax, start, x) for start in (lowest, -profile.precision(y.dtype).max)]
    is_empty = by_segment(np.add, 0, ids, count.item(), np.ones(x.shape)) == 0
    others.append(np.where(is_empty, value, largest(np.fmax, -np.inf, x)))
    return with_other_answers(results.within(value, 0.0, y, profile), others, profile)


register_reference(UNSORTED_SEGMENT_MAX, partial(extreme, 1), monotonic=True)
register_reference(UNSORTED_SEGMENT_MIN, partial(extreme, -1), monotonic=True)
