"""Computes one row of a SOFTMAX in float32, within 4 ULP. This is staged code.

Subtracting the row's maximum would round, by up to 50 ULP of an exponential. So x itself is split into
k * ln(2) + r, which is exact, and the maximum's k is subtracted from the exponent. An exponential is then off
by at most 1.5 * 2^-24 of itself, and so is their sum, which is compensated. The product with the sum's
reciprocal is rounded once.
"""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import chain, product
from operator import add

import numpy as np

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.lanes import LANES
from harness.backends.cpu_acc.jit.staging import Value, Variable, repeat
from harness.backends.cpu_acc.kernels.coefficients import SHORT_EXP
from harness.backends.cpu_acc.kernels.floats import ROUNDER, bits, fma, from_bits, polynomial
from harness.backends.cpu_acc.runtime.memory import LINE

LARGEST_MAXIMUM = 200.0  # in magnitude. Every k is then below 2^9, so its product with _LN2_HIGH is exact
_LN2 = math.log(2)
_LN2_HIGH = round(_LN2 * 2**15) / 2**15
_HEADROOM = 26  # the maximum's term is near 2^26, so that those of the subnormal results are normal numbers
_UNROLLED = 4 * LANES


def _parts(count: Value) -> Iterator[tuple[Value, Value | None, int]]:
    """Yields the parts of a row: an offset in bytes, how many lanes count if not all, and the lanes."""
    whole = count >> _UNROLLED.bit_length() - 1
    for i in repeat(whole):
        yield i * (4 * _UNROLLED), None, _UNROLLED
    for i in repeat(lanes.vectors_for(count - whole * _UNROLLED)):
        at = whole * _UNROLLED + i * LANES
        yield at * 4, count - at, LANES


def store_sums(x: Value, mask: Value, out: Value, count: Value) -> None:
    for at, some, width in _parts(count):
        a, b = (lanes.load(row + at, np.float32, some, width) for row in (x, mask))
        lanes.store(a + b, out + at, some)


def store_maximum(x: Value, count: Value, to: Value) -> None:
    """Finds the largest number of a row, in which a NaN counts as -inf."""

    def larger(top: Value, new: Value) -> Value:
        return (new > top).choose(new, top)

    first = lanes.number(x, np.float32)
    first = larger(first.like(-math.inf), first)
    tops, last = Variable(lanes.splat(first, _UNROLLED)), Variable(first)
    whole = count >> _UNROLLED.bit_length() - 1
    for i in repeat(whole):
        tops.set(larger(tops.get(), lanes.load(x + i * (4 * _UNROLLED), np.float32, lanes=_UNROLLED)))
    for i in repeat(count - whole * _UNROLLED):
        last.set(larger(last.get(), lanes.number(x + (whole * _UNROLLED + i) * 4, np.float32)))
    top = tops.get()
    while top.code.type.count > 1:
        top = larger(*lanes.halves(top))
    lanes.store(larger(top, lanes.splat(last.get(), 1)), to)


def _terms(x: Value, top: Value) -> Value:
    """Computes exp(x) * 2^(_HEADROOM - top), for a whole `top`. What is too small to matter gives 0."""
    lowest, shift = ((top - (127 + _HEADROOM)) * _LN2, -top + (ROUNDER + 127 + _HEADROOM))
    lowest, shift = (lanes.splat(each, x.code.type.count) for each in (lowest, shift))
    x = (x < lowest).choose(lowest, x)
    rounded = fma(x, 1 / _LN2, shift)
    k = rounded - shift
    r = fma(k, _LN2_HIGH - _LN2, fma(k, -_LN2_HIGH, x))
    return polynomial(r, (*SHORT_EXP, 1, 1)) * from_bits(bits(rounded) << 23)


def _vectors(wide: Value) -> list[Value]:
    return [wide] if wide.code.type.count == LANES else [*chain(*map(_vectors, lanes.halves(wide)))]


def store_terms(
    x: Value, out: Value, count: Value, maximum: Value, inverse: Value, ahead: list[Value]
) -> None:
    """Writes the row's exponentials, and at `inverse` the reciprocal of their sum as a float64.

    Each lane's sum starts above every term, so that what an addition loses is exact, and can be added apart.
    It prefetches the rows at the addresses `ahead`.
    """
    top, start = fma(maximum, 1 / _LN2, ROUNDER) - ROUNDER, 2.0 ** (_HEADROOM + 1)
    total = Variable(lanes.splat(top.like(start)))
    lost = Variable(lanes.converted(total.get(), np.float64).like(0))
    for at, some, width in _parts(count):
        terms = _terms(lanes.load(x + at, np.float32, some, width), top)
        lanes.store(terms, out + at, some)
        if some is not None:  # the other lanes become 0
            terms = lanes.load(out + at, np.float32, some)
        for row, line in product(ahead, range(0, 4 * width, LINE)):
            lanes.prefetch(row + at + line)
        errors = []
        for vector in _vectors(terms):
            before = total.get()
            total.set(before + vector)
            errors.append(vector - (total.get() - before))
        lost.set(lost.get() + lanes.converted(reduce(add, errors), np.float64))
    whole = lanes.sum_of_lanes(lanes.converted(total.get(), np.float64) - start + lost.get())
    lanes.store(lanes.splat(whole.like(1) / whole, 1), inverse)


def normalize(out: Value, count: Value, inverse: Value) -> None:
    high = lanes.converted(inverse, np.float32)
    low = lanes.converted(inverse - lanes.converted(high, np.float64), np.float32)
    for at, some, width in _parts(count):
        terms = lanes.load(out + at, np.float32, some, width)
        lanes.store(fma(terms, lanes.splat(high, width), terms * lanes.splat(low, width)), out + at, some)
