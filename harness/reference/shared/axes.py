"""Holds what the references of the operators along axes share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy import FLOAT32, Expected, Interval, Profile
from harness.model import Array, Operation, Tensor
from harness.model.graph import is_quantized
from harness.model.limits import limits_of
from harness.ops.record import Operator
from harness.reference.registry import Outputs, reference
from harness.reference.shared import results
from harness.reference.shared.long_sums import Terms, is_long, with_limits
from harness.reference.shared.row_bounds import below_a_mean_of_four
from harness.reference.shared.sum_bounds import strict_error, sum_error, swallowed

_FINE = 2.0**-16


def grouped(x: Array, axes: list[int], keep_dims: bool = False) -> Array:
    """The output's shape, and then one axis with the elements that go into each result."""
    reduced = sorted({axis % x.ndim for axis in axes}) if x.ndim else []
    kept = x.ndim - len(reduced)
    moved = np.moveaxis(x, reduced, range(kept, x.ndim))
    terms = moved.reshape(*moved.shape[:kept], math.prod(moved.shape[kept:]))
    return np.expand_dims(terms, tuple(reduced)) if keep_dims else terms


def by_segment(function: np.ufunc, start: float, ids: Array, count: int, terms: Array) -> Array:
    """Reduces the rows that have each id below `count`, from `start` on. The ids span the leading axes."""
    rows = terms.reshape(ids.size, *terms.shape[ids.ndim :]).astype(np.result_type(terms, np.int64))
    order = np.argsort(ids, None, kind="stable")[np.count_nonzero(ids < 0) :]
    present, first = np.unique(ids.ravel()[order], return_index=True)
    result = np.full((count, *rows.shape[1:]), start, rows.dtype)
    result[present] = function(result[present], function.reduceat(rows[order], first))
    return result


def float_product(value: Array, roundings: int | Array, y: Tensor, profile: Profile) -> Expected:
    """Each multiplication costs e/2 of its result, and they compound."""
    fmt = profile.precision(y.dtype)
    width = 4 * fmt.ulp(value) if profile.strict else np.expm1(roundings * fmt.eps / 2) * fmt.magnitude(value)
    return results.within(value, width, y, profile)


def integer_result(function: Callable[[Array], Array], terms: Array, y: Tensor, profile: Profile) -> Expected:
    """TFLite leaves overflow open. It wraps as a rule, and outside strict it may saturate."""
    limits, roughly = limits_of(y.dtype), function(terms.astype(np.float64))
    wrapped = np.asarray(function(terms.astype(np.int64))).astype(y.dtype).astype(np.int64)
    overflows = np.abs(roughly - wrapped) > 2.0 ** (limits.bits - 1)  # wrapping moves it twice as far
    saturated = np.where(overflows, np.where(roughly > 0, limits.max, limits.min), wrapped)
    others = () if profile.strict else (Interval.exactly(saturated),)
    return Expected(y.dtype, Interval.exactly(wrapped), others=others)


def quantized_sum(terms: Array, divisor: int, node: Operation) -> Expected:
    """A kernel may work in float32, whose error counts once the output's step is far below the input's."""
    x, y, codes = node.inputs[0], node.output, terms.astype(np.int64)
    value = (codes - x.zero_point).sum(-1) * x.scale / divisor
    if divisor == 4 and x.scale == y.scale:
        positive = codes.mean(-1) > max(x.zero_point, 128 if y.dtype == np.uint8 else 0)
        return results.quantized(value, y, (below_a_mean_of_four(positive), np.ones(())))
    if y.scale >= _FINE * x.scale:
        return results.quantized(value, y)
    size = (np.abs(codes) + abs(x.zero_point)).sum(-1) * x.scale / divisor
    return results.quantized(value, y, 1 + sum_error(size, terms.shape[-1], FLOAT32, False) / y.scale)


def added_up(add_up: Callable[[Array], Array], terms: Array, node: Operation, profile: Profile) -> Expected:
    y = node.output
    if is_quantized(y.type):
        return quantized_sum(terms, 1, node)
    if y.dtype.kind != "f":
        return integer_result(add_up, terms, y, profile)
    terms = terms.astype(np.float64)
    value, size, fmt = add_up(terms), add_up(np.abs(terms)), profile.precision(y.dtype)
    if profile.strict:
        return results.within(value, strict_error(value, size, fmt), y, profile)
    count = add_up(terms != 0)  # adding a zero rounds nothing
    expected = results.summed(value, size, count, y, profile)
    totals = size[..., None] if np.shape(size) == terms.shape[:-1] else np.max(size, initial=0)
    if expected.noise is not None and (small := swallowed(np.abs(terms), totals, fmt)).any():
        expected = replace(expected, noise=expected.noise + add_up(small))
    if not is_long(count, fmt):
        return expected
    return with_limits(expected, *Terms.of(add_up, terms).errors(fmt, flushing=True))


Reduce: TypeAlias = Callable[[Operation, Array, list[int], Profile], Expected | Outputs]


def along_axes(*ops: Operator, **details: Any) -> Callable[[Reduce], Reduce]:
    """Registers `function(node, x, integers, profile)`. The integers are the second input: axes, or k."""

    def add(function: Reduce) -> Reduce:
        @reference(*ops, **details)
        def expect(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected | Outputs:
            return function(node, np.asarray(inputs[0]), inputs[1].ravel().tolist(), profile)

        return function

    return add


def with_other_answers(expected: Expected, answers: list[Array], profile: Profile) -> Expected:
    """With the answers that are defensible too."""
    if profile.strict:
        return expected
    value = expected.interval.value
    others = (np.asarray(each, value.dtype) for each in answers if not np.array_equal(each, value))
    return replace(expected, others=tuple(map(Interval.exactly, others)))


def float_readings(x: Array, node: Operation, profile: Profile) -> list[Array]:
    """The floats as they are, and as a backend may see them where that differs."""
    exact, fmt = x.astype(np.float64), profile.precision(node.inputs[0].dtype)
    rounded = fmt.round(exact)
    seen = rounded, np.where(fmt.is_subnormal(rounded), 0, rounded)
    return [exact, *(each for each in seen if not np.array_equal(each, exact, equal_nan=True))]
