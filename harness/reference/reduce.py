"""Says what MEAN, SUM and the REDUCE operators must give.

For n terms:

- A float SUM gets 4 ULP or the cancellation in `strict`, and otherwise the bound of a sum of its terms that
  are not 0.
- A float MEAN gets 4 ULP or 2^-23·S/n in `strict`, and otherwise ((n - 1)/2 + 2.5)·e·S/n, for a sum in any
  order and a division. In every profile its root mean square error has the limit of a sum, over n, plus 2.5
  ULP. The mean of no floats is NaN. An integer MEAN rounds towards zero.
- A quantized MEAN or SUM is within 1 LSB. If the output's scale is below 2^-16 of the input's, it also gets
  the error of a float32 sum of the codes and zero points.
- A float REDUCE_PROD gets 4 ULP in `strict`, and otherwise (exp(n·e/2) - 1)·|r|, since each multiplication
  rounds. A long product does not count factors of 1 and -1. The cases overflow in every order or in none.
- A quantized REDUCE_PROD gets 1 LSB, plus about n·2^-15·|r|, plus half a unit of each partial product times
  the largest factors that can follow it. TFLite rounds after every factor, with a 15-bit multiplier. This
  grows quickly, so the cases stop at 70 factors.
- REDUCE_MAX, REDUCE_MIN, REDUCE_ALL and REDUCE_ANY are exact. NaN is open: it is the result, as in
  TensorFlow, or is passed over. A float maximum of nothing is -inf, or the lowest finite value.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.model.graph import is_quantized
from harness.model.limits import limits_of
from harness.ops.reduce import MEAN, REDUCE_ALL, REDUCE_ANY, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, SUM
from harness.reference.shared import results
from harness.reference.shared.axes import (
    added_up,
    along_axes,
    float_product,
    grouped,
    integer_result,
    quantized_sum,
    with_other_answers,
)
from harness.reference.shared.long_sums import Terms, is_long
from harness.reference.shared.sum_bounds import mean_error, sum_noise

_SHORT_MULTIPLIER = 2.0**-15  # the relative error of the multiplier that TFLite applies to 64-bit products


@along_axes(SUM, monotonic=True)
def total(node: Operation, x: Array, axes: list[int], profile: Profile) -> Expected:
    return added_up(lambda terms: terms.sum(-1), grouped(x, axes, node.options["keep_dims"]), node, profile)


@along_axes(MEAN, monotonic=True)
def mean(node: Operation, x: Array, axes: list[int], profile: Profile) -> Expected:
    """The mean of no floats is NaN. For no integers there is no answer, and TFLite stores 0."""
    terms, y = grouped(x, axes, node.options["keep_dims"]), node.output
    count = terms.shape[-1]
    if is_quantized(y.type) and count:
        return quantized_sum(terms, count, node)
    if y.dtype.kind != "f":  # rounded towards zero
        sums = terms.sum(-1, np.int64)
        return results.exact(np.sign(sums) * (np.abs(sums) // max(count, 1)), y, profile)
    terms, fmt = terms.astype(np.float64), profile.precision(y.dtype)
    value, size = terms.sum(-1) / count, np.abs(terms).sum(-1) / count
    expected = results.within(value, mean_error(value, size, count, fmt, profile.strict), y, profile)
    if (noise := sum_noise(size * count, count, fmt, flushing=not profile.strict)) is not None:
        expected = replace(expected, noise=np.asarray(noise / count + 2.5 * fmt.ulp(value)))  # DIV's bound
    if is_long(count, fmt) and not profile.strict:
        expected = results.long_mean(expected, Terms.of(lambda each: each.sum(-1), terms), count, profile)
    return expected


def _partial_products_fit(node: Operation, inputs: Sequence[Array]) -> bool:
    """In any order of the factors, and in half precision."""
    x = np.abs(results.real(np.asarray(inputs[0]), node.inputs[0]))
    powers = np.log2(grouped(np.where(x > 0, x, 1), inputs[1].ravel().tolist(), False))
    return all(np.all(side.clip(0).sum(-1) <= 14) for side in (powers, -powers))


@along_axes(REDUCE_PROD, stays_in_range=_partial_products_fit)
def product(node: Operation, x: Array, axes: list[int], profile: Profile) -> Expected:
    factors, y = grouped(x, axes, node.options["keep_dims"]), node.output
    if is_quantized(y.type):
        return _quantized_product(results.real(factors, node.inputs[0]), node)
    if y.dtype.kind != "f":
        return integer_result(lambda each: each.prod(-1), factors, y, profile)
    value, fmt = factors.astype(np.float64).prod(-1), profile.precision(y.dtype)
    count = factors.shape[-1]
    if is_long(count, fmt):  # multiplying by 1 or -1 rounds nothing
        count = np.minimum(np.count_nonzero(np.abs(factors) != 1, -1) + 1, count)
    return float_product(value, count, y, profile)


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


def extreme(sign: int, node: Operation, x: Array, axes: list[int], profile: Profile) -> Expected:
    """A NaN is the result, as in TensorFlow; or it is passed over, as in C's fmax and TFLite's kernel.

    Where nothing is left to compare, the result is the far infinity, or the finite value next to it.
    """
    terms, y = grouped(x, axes, node.options["keep_dims"]), node.output
    if y.dtype.kind != "f":
        low, high = (0, 1) if y.dtype == bool else (limits_of(y.dtype).min, limits_of(y.dtype).max)
        chosen = terms.max(-1, initial=low) if sign > 0 else terms.min(-1, initial=high)
        return results.exact(chosen, y, profile)
    terms = sign * terms.astype(np.float64)
    expected = results.within(sign * terms.max(-1, initial=-np.inf), 0.0, y, profile)
    nothing, among_numbers = np.isnan(terms).all(-1), np.fmax.reduce(terms, -1, initial=-np.inf)
    starts = -np.inf, -profile.precision(y.dtype).max, float(np.finfo(y.dtype).min)
    return with_other_answers(
        expected, [sign * np.where(nothing, each, among_numbers) for each in starts], profile
    )


along_axes(REDUCE_MAX, monotonic=True)(partial(extreme, 1))
along_axes(REDUCE_MIN, monotonic=True)(partial(extreme, -1))
along_axes(REDUCE_ANY)(partial(extreme, 1))
along_axes(REDUCE_ALL)(partial(extreme, -1))
