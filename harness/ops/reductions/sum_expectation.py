"""What MEAN, SUM, REDUCE_PROD and CUMSUM must give."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from harness.accuracy.expected import Expected, Window
from harness.accuracy.formats import FLOAT32, limits_of
from harness.accuracy.long_sums import Terms, is_long, with_limits
from harness.accuracy.profiles import Profile
from harness.accuracy.row_bounds import below_a_mean_of_four
from harness.accuracy.sum_bounds import mean_error, strict_error, sum_error, sum_noise
from harness.model import Array, Operation, Tensor
from harness.model.graph import is_quantized
from harness.ops import results

_FINE = 2.0**-16
_SHORT_MULTIPLIER = 2.0**-15  # the relative error of the multiplier that TFLite applies to 64-bit products


def grouped(x: Array, axes: list[int], keep_dims: bool = False) -> Array:
    """The output's shape, and then one axis with the elements that go into each result."""
    reduced = sorted({axis % x.ndim for axis in axes}) if x.ndim else []
    kept = x.ndim - len(reduced)
    moved = np.moveaxis(x, reduced, range(kept, x.ndim))
    terms = moved.reshape(*moved.shape[:kept], math.prod(moved.shape[kept:]))
    return np.expand_dims(terms, tuple(reduced)) if keep_dims else terms


def _integer(function: Callable[[Array], Array], terms: Array, y: Tensor, profile: Profile) -> Expected:
    """TFLite leaves overflow open. It wraps as a rule, and outside strict it may saturate."""
    limits, roughly = limits_of(y.dtype), function(terms.astype(np.float64))
    wrapped = np.asarray(function(terms.astype(np.int64))).astype(y.dtype).astype(np.int64)
    overflows = np.abs(roughly - wrapped) > 2.0 ** (limits.bits - 1)  # wrapping moves it twice as far
    saturated = np.where(overflows, np.where(roughly > 0, limits.max, limits.min), wrapped)
    others = () if profile.strict else (Window.exactly(saturated),)
    return Expected(y.dtype, Window.exactly(wrapped), others=others)


def _quantized_sum(terms: Array, divisor: int, node: Operation) -> Expected:
    """A kernel may work in float32, whose error counts once the output's step is far below the input's."""
    x, y, codes = node.inputs[0], node.output, terms.astype(np.int64)
    value = (codes - x.zero_point).sum(-1) * x.scale / divisor
    if divisor == 4 and x.scale == y.scale:
        positive = codes.mean(-1) > max(x.zero_point, 128 * (y.dtype == np.uint8))
        return results.quantized(value, y, (below_a_mean_of_four(positive), np.ones(())))
    if y.scale >= _FINE * x.scale:
        return results.quantized(value, y)
    size = (np.abs(codes) + abs(x.zero_point)).sum(-1) * x.scale / divisor
    return results.quantized(value, y, 1 + sum_error(size, terms.shape[-1], FLOAT32, False) / y.scale)


def _sum(add_up: Callable[[Array], Array], terms: Array, node: Operation, profile: Profile) -> Expected:
    y = node.output
    if is_quantized(y.type):
        return _quantized_sum(terms, 1, node)
    if y.dtype.kind != "f":
        return _integer(add_up, terms, y, profile)
    terms = terms.astype(np.float64)
    value, size, fmt = add_up(terms), add_up(np.abs(terms)), profile.precision(y.dtype)
    if profile.strict:
        return results.within(value, strict_error(value, size, fmt), y, profile)
    count = add_up(terms != 0)  # adding a zero rounds nothing
    expected = results.summed(value, size, count, y, profile)
    if not is_long(count, fmt):
        return expected
    return with_limits(expected, *Terms.of(add_up, terms).errors(fmt, flushing=True))


def total(node: Operation, x: Array, axes: list[int], profile: Profile) -> tuple[Expected, ...]:
    return (_sum(lambda terms: terms.sum(-1), grouped(x, axes, node.options["keep_dims"]), node, profile),)


def running_total(node: Operation, x: Array, axes: list[int], profile: Profile) -> tuple[Expected, ...]:
    step, first = -1 if node.options["reverse"] else 1, 0 if node.options["exclusive"] else 1

    def add_up(terms: Array) -> Array:
        lines = np.moveaxis(terms, axes[0], 0)[::step]
        from_none_to_all = np.concatenate([np.zeros((1, *lines.shape[1:]), lines.dtype), lines]).cumsum(0)
        return np.moveaxis(from_none_to_all[first : first + len(lines)][::step], 0, axes[0])

    return (_sum(add_up, x, node, profile),)


def mean(node: Operation, x: Array, axes: list[int], profile: Profile) -> tuple[Expected, ...]:
    """The mean of no floats is NaN. For no integers there is no answer, and TFLite stores 0."""
    terms, y = grouped(x, axes, node.options["keep_dims"]), node.output
    count = terms.shape[-1]
    if is_quantized(y.type) and count:
        return (_quantized_sum(terms, count, node),)
    if y.dtype.kind != "f":  # rounded towards zero
        sums = terms.sum(-1, np.int64)
        return (results.exact(np.sign(sums) * (np.abs(sums) // max(count, 1)), y, profile),)
    terms, fmt = terms.astype(np.float64), profile.precision(y.dtype)
    value, size = terms.sum(-1) / count, np.abs(terms).sum(-1) / count
    expected = results.within(value, mean_error(value, size, count, fmt, profile.strict), y, profile)
    if (noise := sum_noise(size * count, count, fmt, flushing=not profile.strict)) is not None:
        expected = replace(expected, noise=np.asarray(noise / count + 2.5 * fmt.ulp(value)))  # DIV's bound
    if is_long(count, fmt) and not profile.strict:
        expected = results.long_mean(expected, Terms.of(lambda each: each.sum(-1), terms), count, profile)
    return (expected,)


def product(node: Operation, x: Array, axes: list[int], profile: Profile) -> tuple[Expected, ...]:
    factors, y = grouped(x, axes, node.options["keep_dims"]), node.output
    if is_quantized(y.type):
        return (_quantized_product(results.real(factors, node.inputs[0]), node),)
    if y.dtype.kind != "f":
        return (_integer(lambda each: each.prod(-1), factors, y, profile),)
    value, fmt = factors.astype(np.float64).prod(-1), profile.precision(y.dtype)
    count = factors.shape[-1]
    if is_long(count, fmt):  # multiplying by 1 or -1 rounds nothing
        count = np.minimum(np.count_nonzero(np.abs(factors) != 1, -1) + 1, count)
    # Each multiplication costs e/2 of its result, and they compound.
    share = np.expm1(count * fmt.eps / 2)
    width = 4 * fmt.ulp(value) if profile.strict else share * fmt.magnitude(value)
    return (results.within(value, width, y, profile),)


def _quantized_product(factors: Array, node: Operation) -> Expected:
    """TFLite spreads the output's scale over the n factors, and rounds every partial product.

    Each is held in units of `step`, and the factors still to come multiply its error. In the worst order
    those are the largest.
    """
    y, count = node.output, factors.shape[-1]
    value = np.where((factors == 0).any(-1), 0, factors.prod(-1))  # even after float64 has overflowed
    root = y.scale ** (1 / max(count, 1))
    step, largest_first = node.inputs[0].scale / root, -np.sort(-np.abs(factors) / root)
    gains = (count > 1) + np.nansum(np.cumprod(largest_first[..., :-2], -1), -1)
    drift = np.expm1(count * _SHORT_MULTIPLIER)
    return results.quantized(value, y, 1 + step / 2 * gains * (1 + drift) + drift * np.abs(value) / y.scale)
