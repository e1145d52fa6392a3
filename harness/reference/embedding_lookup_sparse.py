"""Says what EMBEDDING_LOOKUP_SPARSE must give.

In every profile, EMBEDDING_LOOKUP_SPARSE of n entries with the combiner SUM is within E = (n + 1)·e/2·S, as
any sum of products is. With MEAN and SQRTN it is within (E + 2.5e·S + |r|·D)/(|d| - D), where d is the
divisor and D is the divisor's own bound, because a kernel may divide each weight first. A divisor of 0 is
open: the result is the quotient's, or 0.
"""

import math
from collections.abc import Sequence

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.model import Array, Operation
from harness.ops.embedding_lookup_sparse import EMBEDDING_LOOKUP_SPARSE
from harness.reference.registry import register_reference
from harness.reference.shared import results
from harness.reference.shared.axes import by_segment, with_other_answers
from harness.reference.shared.intervals import radius_of
from harness.reference.shared.sum_bounds import sum_error


def combined(node: Operation, operands: Sequence[Interval], profile: Profile) -> tuple[Expected]:
    """Each row of the output is a weighted sum of the table's rows, over a divisor from the weights."""
    (ids, indices, dense, weights, table), y = (each.value for each in operands), node.output
    fmt, flushing, sizes = profile.precision(y.dtype), not profile.strict, dense.tolist()[:-1]
    rows = np.arange(math.prod(sizes)).reshape(1, *sizes)[(np.zeros(len(ids), int), *indices.T[:-1])]

    def add_up(terms: Array) -> Array:
        return by_segment(np.add, 0, rows, math.prod(sizes), terms).reshape(*sizes, *terms.shape[1:])

    column = (-1, *[1] * (table.ndim - 1))
    w, x = weights.astype(np.float64).reshape(column), table[ids].astype(np.float64)
    # These say how far each operand may be off, after an earlier node's error or after flushing.
    dw = radius_of(operands[3], node.inputs[3]).reshape(column) + np.where(
        flushing & fmt.is_subnormal(w), abs(w), 0
    )
    dx = radius_of(operands[4].take(ids), node.inputs[4]) + np.where(
        flushing & fmt.is_subnormal(x), abs(x), 0
    )
    count, size = add_up(np.ones(w.shape)), add_up((abs(w) + dw) * (abs(x) + dx))
    total, error = (
        add_up(w * x),
        sum_error(size, count, fmt, flushing) + add_up(abs(w) * dx + (abs(x) + dx) * dw),
    )
    if node.options["combiner"] == "SUM":
        return (results.within(total, error, y, profile),)
    if node.options["combiner"] == "MEAN":
        divisor = add_up(w)
        slack = sum_error(add_up(abs(w) + dw), count, fmt, flushing) + add_up(dw)
    else:
        divisor, squares = np.sqrt(add_up(w * w)), add_up(np.maximum(abs(w) - dw, 0) ** 2)
        least = np.sqrt(np.maximum(squares - sum_error(squares, count, fmt, flushing), 0))
        slack = divisor - least + np.sqrt(add_up(dw * dw)) + 3 * fmt.eps * divisor  # with SQRT's bound
    value, room = np.where(count > 0, total / divisor, 0), abs(divisor) - slack
    # A kernel may divide each weight first, so DIV's bound applies to every term.
    width = np.where(room > 0, (error + 2.5 * fmt.eps * size + abs(value) * slack) / room, np.inf)
    expected = results.within(value, np.where(count > 0, width, 0), y, profile)
    return (with_other_answers(expected, [np.where(divisor == 0, 0, value)], profile),)


def _between(node: Operation, operands: Sequence[Interval], profile: Profile) -> tuple[Expected]:
    with np.errstate(all="ignore"):
        return combined(node, operands, profile)


register_reference(
    EMBEDDING_LOOKUP_SPARSE,
    lambda node, inputs, profile: combined(node, list(map(Interval.exactly, inputs)), profile),
    between=_between,
)
