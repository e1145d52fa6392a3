"""Says what SOFTMAX and LOG_SOFTMAX must give.

For a row of n, `strict` allows 4 ULP, and for LOG_SOFTMAX at least 2^-23. In the other profiles, with z =
beta·(x - max), each exponential may be off by e·(3 + 3.5|z|) of itself, for EXP's bound and three roundings
of z. Unless beta is 1, beta·x may be rounded first. The sum has the weighted mean of those errors, and e/2
for each addition.

- SOFTMAX gets the relative errors of its exponential and of the sum, and 2.5e for the division.
- LOG_SOFTMAX gets the sum's relative error, LOG's bound, and e·(|r| + |max|/2), since the logarithm may be
  added to the maximum first.
- With an 8-bit input, each term of the sum may be rounded to 19 bits, beyond the 1 LSB. For SOFTMAX's 8-bit
  results it is 16 bits, as in the optimized kernel on Arm. This matters on long rows with one peak.
- int16 SOFTMAX reads two tables of 513 nodes. Each exponential may be off by 2.4e-4 of itself plus 2^-14, and
  the reciprocal by 1.3e-4. That is at most 9 LSB on a row of two, and up to 2 more for each negligible
  element. So truncation is found on long flat rows, and not on short ones.

A row whose maximum is infinite is open: it gives NaN, the limit, or a share of 0 for all but +inf.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import Expected, FloatFormat, Interval, Profile
from harness.model import Array, Operation
from harness.model.graph import is_quantized
from harness.ops.softmax import LOG_SOFTMAX, SOFTMAX
from harness.reference.registry import expect_node, reference
from harness.reference.shared.intervals import radius_of, widened_centre
from harness.reference.shared.long_sums import counted_terms
from harness.reference.shared.results import real, within
from harness.reference.shared.row_bounds import at_fixed_scale
from harness.reference.shared.sum_bounds import strict_error


def _total(values: Array) -> Array:
    return np.asarray(values.sum(-1, keepdims=True))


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


def softmax_between(node: Operation, operands: Sequence[Interval], profile: Profile) -> tuple[Expected, ...]:
    """At worst one input rises as far as it may and all others in its row fall."""
    radius = radius_of(operands[0], node.inputs[0])
    (centre,) = expect_node(node, [operands[0].value], profile)
    # A share p moves only against the others' 1 - p. The 0.01 is for an output scale that is not quite 1/256,
    # and for the change in the kernel's own error.
    others = np.fmin(1.01 - real(centre.interval.value, node.output), 1)
    growth = others * np.expm1(abs(node.options["beta"]) * (radius + radius.max(-1, keepdims=True)))
    return widened_centre(node, operands, profile, real(centre.interval.high, node.output) * growth)


def _top(x: Array) -> Array:
    return np.asarray(x.max(-1, keepdims=True, initial=-np.inf))


def _with_limits(
    expected: Expected, x: Array, profile: Profile, finish: Callable[[Array], Array]
) -> Expected:
    """Where a row's maximum is infinite, the formula gives NaN. The limit is defensible, and so is 0."""
    undefined = np.isinf(_top(x))
    if profile.strict or not undefined.any():
        return expected
    winners, value = x == _top(x), expected.interval.value
    shared = finish(winners / winners.sum(-1, keepdims=True))
    nothing = finish(np.where(x < np.inf, 0, np.nan))
    slack = 4 * profile.precision(expected.dtype).eps * np.abs(shared)
    limit = Interval.around(np.where(undefined, shared, value), np.where(undefined, slack, 0))
    return replace(expected, others=(limit, Interval.exactly(np.where(undefined, nothing, value))))


@reference(SOFTMAX, between=softmax_between)
def softmax(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    beta = node.options["beta"]
    x = real(inputs[0], node.inputs[0]) * beta
    terms = np.exp(z := x - _top(x))
    r = terms / terms.sum(-1, keepdims=True)
    if node.type == "qint16":
        return at_fixed_scale(node, r, *table_softmax(terms))
    if is_quantized(node.type):
        # On Arm, TFLite's optimized kernel for 8-bit results has a table of 16 bits.
        error = r * accumulator_error(terms, 19 if node.output.type == "qint16" else 16)
        return at_fixed_scale(node, r, error, error)
    fmt = profile.precision(node.output.dtype)
    if profile.strict:
        return within(r, 4 * fmt.ulp(r), node.output, profile)
    # A kernel may multiply by beta before it subtracts the maximum.
    each, total = exponential_errors(z, terms, 0 if beta == 1 else abs(x) + abs(_top(x)), fmt)
    # DIV's 2.5 ULP, and EXP's allowance just above the subnormals.
    width = fmt.magnitude(r) * (each + total + 2.5 * fmt.eps) + np.minimum(1.5 * fmt.tiny, r / 2)
    return _with_limits(within(r, width, node.output, profile), x, profile, np.asarray)


def _log_softmax_between(
    node: Operation, operands: Sequence[Interval], profile: Profile
) -> tuple[Expected, ...]:
    """The logarithm of the sum moves no further than the input that moves most."""
    radius = radius_of(operands[0], node.inputs[0])
    return widened_centre(node, operands, profile, radius + radius.max(-1, keepdims=True))


@reference(LOG_SOFTMAX, between=_log_softmax_between)
def log_softmax(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    x = real(inputs[0], node.inputs[0])
    terms = np.exp(z := x - _top(x))
    logarithm = np.log(terms.sum(-1, keepdims=True))
    r = z - logarithm
    if is_quantized(node.type):
        error = accumulator_error(terms)
        return at_fixed_scale(node, r, error, error)
    fmt = profile.precision(node.output.dtype)
    if profile.strict:  # the sum is 1 plus what may be too little for float32 to hold
        return within(r, strict_error(r, np.ones(1), fmt), node.output, profile)
    _, total = exponential_errors(z, terms, 0, fmt)
    # LOG's bound and two subtractions. The logarithm may be added to the maximum first.
    width = total + fmt.eps * (np.maximum(5 * logarithm, 0.5) + abs(r) + abs(_top(x)) / 2)
    return _with_limits(within(r, width, node.output, profile), x, profile, np.log)
