"""Bounds for sums, through the same sum over absolute values.

Let S be the sum of the absolute values of n terms or products. Added in any order, they are within (n +
1)·e/2·S of the exact sum, since each addition rounds by at most e/2·S. A product with a weight of 0 is no
term.

That worst case would hide arithmetic in fewer bits. So from 32 distinct results on, the root mean square of
the errors must also be within √(1.6(n + 1))·e/2·S, which is TOSA's limit for dot products.

In float32 matrix products and sums along axes, terms below 2e of the total are added to that limit in full.
Behind one large term, as in attention, they are lost whole, and their errors do not cancel.

Where a bound says *4 ULP or the cancellation*, `strict` allows the larger of 4 ULP and 2^-23·S, because
float32 knows no more of terms that cancel.
"""

import numpy as np

from harness.accuracy import FLOAT32, FloatFormat
from harness.model import Array


def strict_error(r: Array, terms: Array, fmt: FloatFormat) -> Array:
    """4 ULP; or where terms of this total size cancel, what float32 knows of them."""
    return np.maximum(4 * fmt.ulp(r), FLOAT32.eps * terms)


def mean_error(r: Array, mean_size: Array, count: int | Array, fmt: FloatFormat, strict: bool) -> Array:
    """`mean_size` is the mean of the absolute values."""
    if strict:
        return strict_error(r, mean_size, fmt)
    # In any order, each of the count - 1 additions is off by at most e/2 of the sum of absolute values.
    # Dividing costs DIV's 2.5 ULP, and each term or partial sum that is flushed costs the smallest normal.
    return ((count - 1) / 2 + 2.5) * fmt.eps * mean_size + 2 * fmt.tiny


def underflow(terms: int | Array, fmt: FloatFormat, flushing: bool) -> Array | float:
    """Each product and each partial sum may be flushed, or else rounded to a subnormal."""
    return 2 * terms * fmt.tiny * (1 if flushing else fmt.eps / 2)


def sum_error(size: Array, terms: int | Array, fmt: FloatFormat, flushing: bool) -> Array:
    """A term passes through at most `terms` roundings of e/2 each. One more is for storing the result."""
    return (terms + 1) * fmt.eps / 2 * size + underflow(terms, fmt, flushing)


def sum_noise(size: Array, terms: int | Array, fmt: FloatFormat, flushing: bool) -> Array | None:
    """Independent roundings add up as a square root. 1.6 is TOSA's factor for dot products.

    They are not independent once a partial sum can dwarf the terms, which it then swallows.
    """
    if (terms if isinstance(terms, int) else np.max(terms, initial=0)) * fmt.eps > 1 / 4:
        return None
    return np.asarray(np.sqrt(1.6 * (terms + 1)) * fmt.eps / 2 * size + underflow(terms, fmt, flushing))


def swallowed(sizes: Array, totals: Array, fmt: FloatFormat) -> Array:
    """Keeps the sizes that are about an ULP of their total or less, and gives 0 for the others.

    A sum that has met one large term loses such terms whole, so those errors add up and do not cancel.
    In a narrow format that is the rule and no exception, and `long_sums.py` deals with it.
    """
    return np.zeros(()) if fmt.is_narrow else np.where(sizes < 2 * fmt.eps * totals, sizes, 0)


def quantizing_error(values: Array, axes: tuple[int, ...], step: Array, fmt: FloatFormat) -> Array:
    """In steps, how far rounding to 8 bits may move the values along these axes.

    That is half a step, and the roundings of the step's reciprocal, of a product and of a sum, each up to
    255. A grid holds 0 and ends at the largest magnitude, so with one value besides 0 only those are left.
    """
    ends = sum(each(values, axes, initial=0, keepdims=True) for each in (np.min, np.max))
    on_the_grid = ((values == 0) | (values == ends)).all(axes, keepdims=True) & (step > 2 * fmt.tiny)
    return np.where(on_the_grid, 0, 1 / 2) + 255 * 3 * fmt.eps / 2
