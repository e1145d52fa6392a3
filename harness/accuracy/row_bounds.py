"""Bounds for SOFTMAX and for norms, whose results each depend on a whole row. e is the format's epsilon."""

import math

import numpy as np

from harness.accuracy.expected import Window
from harness.accuracy.formats import FloatFormat
from harness.accuracy.long_sums import counted_terms
from harness.model import Array


def _total(values: Array) -> Array:
    return np.asarray(values.sum(-1, keepdims=True))


def below_a_mean_of_four(positive: Array) -> Array:
    """How many LSB a mean of four codes may be too low. `positive` holds from whichever code a kernel counts.

    The bias check passes over quarters, so it is blind to a shift by 2 that does not round. But no rounding,
    single or double, takes a positive 3/4 down. The width lies between that and a tie.
    """
    return np.where(positive, 0.625, 1.0)


def sum_of_squares(total: Array, terms: int, fmt: FloatFormat, counted: Array | int | None = None) -> Window:
    """Nothing cancels, so the error is relative. Each square and each partial sum may be flushed.

    `counted` is the result of `counted_terms`, where not all terms need count in full.
    """
    growth, flushed = 1 + ((terms if counted is None else counted) + 1) * fmt.eps / 2, 2 * terms * fmt.tiny
    return Window(total, np.maximum(total / growth - flushed, 0), total * growth + flushed)


def exponential_errors(
    z: Array, terms: Array, operands: Array | float, fmt: FloatFormat
) -> tuple[Array, Array]:
    """The relative errors of `terms`, which are exp(z), and of their sum, which is at least 1.

    z is a difference times beta. `operands` is the size of what is rounded before that subtraction.
    """
    # EXP's bound, and e/2 of z for each of the subtraction, beta and the product.
    reach = np.minimum(np.abs(z), -math.log(fmt.tiny * fmt.eps))
    each = fmt.eps * (3 + 3.5 * reach + np.where(terms > 0, operands, 0) / 2)
    flushed, additions = (z.shape[-1] - 1) * 1.5 * fmt.tiny, counted_terms(terms, -1, fmt) - 1
    return each, (_total(each * terms) + flushed) / _total(terms) + additions * fmt.eps / 2


def accumulator_error(terms: Array, bits: int = 19) -> Array:
    """The relative error of an 8-bit kernel's sum, which rounds each term to `bits` behind the point."""
    # The last term is for exp's polynomial.
    return _total(np.minimum(terms, 0.5 ** (bits + 1))) / _total(terms) + 2.0**-20


def table_softmax(terms: Array) -> tuple[Array, Array]:
    """How far below and above int16 SOFTMAX may be before it is rounded, in units of 1.

    TFLite reads exp from 513 nodes over [-10, 0], and the reciprocal from 513 over [1, 2], both in 15 bits.
    """
    step, segment, bit = 10 / 65535, 10 / 512, 2.0**-15
    # The argument is rounded twice (3/4 of a step), and the nodes lie up to half a step from their common
    # offset. Then the chord's error. The entry, its correction and the interpolation are each rounded, and
    # the last entry saturates; those two bits also cover the floor of exp(-10) below the table.
    error = terms * (1.25 * step + segment**2 / 8) + 2 * bit
    least, most = np.maximum(terms - error, 0), terms + error
    # The same two bits of an entry that is at least 1/2; its argument's rounding; the chord's error.
    reciprocal = 4 * bit + 2.0**-17 + 2.0**-20
    low = least / (least + _total(most) - most) * (1 - reciprocal)
    high = most / (most + _total(least) - least) * (1 + reciprocal)
    exact = terms / _total(terms)
    return exact - low, high - exact
