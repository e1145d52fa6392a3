"""Bounds the sums that are so long that their worst case nears their own size.

A sum of n terms is long once n·e exceeds 1/16: from 65 terms in half precision, and from half a million in
float32. The worst case is then of no use. For 1,024 random products in half precision it is 12 times the
result, while adding them one by one is off by 0.5%. So a long sum must also meet a bound that comes from its
own terms, of which n counts those that are not 0:

- One addition is off by at most h = e/2·P, where P is the largest partial sum. Where subnormals may flush, h
  grows by twice the smallest normal number.
- Each result must be within h·min(n, d + 4√n) + 2e·S.
- The root mean square error must be within h·min(n, d/2 + √n) + e/2·S, in place of TOSA's limit.

d is the number by which the terms of one sign outnumber the others. Rounding to nearest treats t and -t
alike, so only those d roundings can all lean one way, as they do when terms are equal or too small for the
partial sum. The others are independent, and 4√n is seven standard deviations of their total.

For SUM, CUMSUM, MEAN and AVERAGE_POOL_2D, P is the total of the positive terms or of the negative ones, which
covers every order. A convolution or a matrix product may add in any order that does not depend on the values.
Its products are split into four blocks along each summed axis, and into eight lanes. P is the most that whole
parts of one split add up to, plus the products' Euclidean norm for what happens inside the parts, plus the
bias. For those 1,024 products the two limits are 25% and 7% of the results' size. Eleven orders of summation
on twelve kinds of data use at most a third of them (`test_long_sums.py`).

Where no term is negative, as in a softmax, a norm or a variance, the worst case holds, but a term t below h
counts only as 2t/h of a term. 32 terms always count.

More than 1,024 terms of one sign can be off by half in half precision without any fault. So in such cases all
but about 100 terms are neutral, and those that stay include the borders of blocks.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from harness.accuracy import Expected, FloatFormat, Interval
from harness.model import Array
from harness.reference.shared.sum_bounds import underflow

_LONG = 1 / 16  # of n * e
# n independent errors of up to h have a standard deviation of at most h * sqrt(n / 3). This is seven of them.
_SPREAD = 4
_OF_EACH_TERM = 4  # roundings besides the additions: a product, two scales, and storing the result
_ALWAYS_COUNTED = 32  # roundings that are left for whatever else a kernel does along a row, such as rescaling


def is_long(terms: int | Array, fmt: FloatFormat) -> bool:
    return bool((terms if isinstance(terms, int) else np.max(terms, initial=0)) * fmt.eps > _LONG)


@dataclass(frozen=True)
class Terms:
    """What the rounding error of each sum depends on."""

    size: Array  # the sum of their absolute values
    count: Array  # without zeros, since adding those rounds nothing
    excess: Array  # by how many those of one sign outnumber the others
    peak: Array  # the largest magnitude of a partial sum

    @classmethod
    def of(cls, add_up: Callable[[Array], Array], terms: Array) -> "Terms":
        """For any order of summation."""
        size, signs = add_up(np.abs(terms)), np.sign(terms)
        return cls(size, add_up(np.abs(signs)), np.abs(add_up(signs)), peak_of(add_up(terms), size))

    def errors(self, fmt: FloatFormat, flushing: bool) -> tuple[Array, Array]:
        """The limits on each sum's error, and on the errors' root mean square.

        An addition is off by at most `step`. Rounding to nearest treats t and -t alike, so only the excess of
        one sign can lean one way throughout, as equal or swallowed terms do. The rest add up as a root.
        How far each leans differs between the sums, and its root mean square is below half a step.
        """
        step, root = fmt.eps / 2 * self.peak + underflow(1, fmt, flushing), np.sqrt(self.count)
        return (
            step * np.minimum(self.count, self.excess + _SPREAD * root)
            + _OF_EACH_TERM * fmt.eps / 2 * self.size,
            step * np.minimum(self.count, self.excess / 2 + root) + fmt.eps / 2 * self.size,
        )


def peak_of(total: Array, size: Array) -> Array:
    """The most that some of the parts add up to: all the positive ones, or all the negative ones."""
    return (size + np.abs(total)) / 2


def peak_of_parts(parts: Iterable[Array]) -> Array:
    parts = list(parts)
    return peak_of(np.sum(parts, 0), np.sum(np.abs(parts), 0))


def with_limits(expected: Expected, worst: Array, typical: Array) -> Expected:
    """Narrows the interval to `worst`, and makes `typical` the limit on the root mean square error.

    That limit replaces the one for short sums, which takes all roundings as independent.
    """
    own, other = expected.interval, Interval.around(expected.interval.value, worst)
    low, high = np.asarray(np.fmax(own.low, other.low)), np.asarray(np.fmin(own.high, other.high))
    return replace(expected, interval=Interval(own.value, low, high), noise=np.asarray(typical))


def counted_terms(terms: Array, axes: int | tuple[int, ...], fmt: FloatFormat) -> Array | int:
    """How many terms the worst case of a sum must count, where none is negative. The axes stay, at size 1.

    A term below the last bit of the total can cost no more than itself, so it counts as that part of one.
    """
    total = terms.sum(axes, keepdims=True)
    count = terms.size // max(total.size, 1)
    if not is_long(count, fmt):
        return count
    parts = np.fmin(2 * terms / (fmt.eps / 2 * total), terms != 0)  # doubled for the sums among such terms
    return np.minimum(parts.sum(axes, keepdims=True) + _ALWAYS_COUNTED, count)
