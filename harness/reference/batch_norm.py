"""Says what BATCH_NORM must give.

For BATCH_NORM, let g = scale/√(variance + epsilon) and t = (x - mean)·g. `strict` allows 4 ULP, or
2^-23·(|t| + |bias|) where the two cancel. The other profiles add up:

- 6e·|t| for the root, the quotient and the product in g, and the effect of the variance's error;
- 3e·(|x| + |mean|)·|g| + e·(|bias| + |r|), because most kernels compute x·g + (bias - mean·g);
- in training, MEAN's bound for the batch's mean, and for its variance that of deviations which are each off
  by the mean's bound. Two passes and Welford's method meet this. E[x²] - E[x]² fails the case `large_mean`.

In half precision these bounds are wide for hundreds of samples per channel, and for about half of the
elements of `large_mean`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from harness.accuracy import Expected, FloatFormat, FloatRules, Interval, Profile
from harness.model import Array, Operation
from harness.ops.batch_norm import BATCH_NORM
from harness.ops.builder import operation
from harness.ops.record import FUSED
from harness.reference.propagation import expect_between, stored
from harness.reference.registry import reference
from harness.reference.shared.long_sums import counted_terms
from harness.reference.shared.sum_bounds import mean_error, strict_error


class _Statistic(NamedTuple):
    value: Array
    error: Array | float = 0.0  # outside strict


@reference(BATCH_NORM)
def expect(node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
    fmt, options = profile.precision(node.inputs[0].dtype), node.options
    x = inputs[0].astype(np.float64)
    others = [axis for axis in range(x.ndim) if axis != options["axis"] % x.ndim]
    over = tuple(others) if options["spatial"] else (0,)
    scale, bias, old_mean, old_variance = (
        np.asarray(default) if given is None else np.expand_dims(given.astype(np.float64), over)
        for given, default in zip(node.spread(inputs)[1:], (1.0, 0.0, 0.0, 1.0), strict=True)
    )
    if options["training"]:
        mean, variance = _of_the_batch(x, over, fmt)
    else:
        mean, variance = _Statistic(old_mean), _Statistic(old_variance)
    intervals = [_normalized(x, scale, bias, mean, variance, options["epsilon"], fmt, profile.strict)]
    for old, new in ((old_mean, mean), (old_variance, variance)) if options["training"] else ():
        interval = _running(old, new, options["momentum"], fmt, profile.strict)
        intervals.append(Interval(*(np.squeeze(each, over) for each in vars(interval).values())))
    rules = FloatRules(fmt, not profile.strict, False)
    y, *running = (Expected(node.inputs[0].dtype, interval, rules) for interval in intervals)
    if options[FUSED] != "NONE":
        activation = operation(options[FUSED], node.inputs[:1], node.inputs[:1], {})
        y = replace(expect_between(activation, [stored(y)], profile)[0], rules=rules)
    return (y, *running)


def _of_the_batch(x: Array, over: tuple[int, ...], fmt: FloatFormat) -> tuple[_Statistic, _Statistic]:
    """The variance is the population's, as in ONNX: it divides by the count, not by one less."""
    mean, variance = x.mean(over, keepdims=True), x.var(over, keepdims=True)
    count = x.size // max(mean.size, 1)
    slip = mean_error(mean, np.abs(x).mean(over, keepdims=True), count, fmt, strict=False)
    # Each deviation is off by the mean's error, as in a second pass or in Welford's method. The difference
    # and its square add 1.5e. E[x^2] - E[x]^2 is not within this where the mean dwarfs the spread.
    largest = (np.sqrt(variance) + slip) ** 2
    squares = counted_terms((np.abs(x - mean) + slip) ** 2, over, fmt)
    error = largest - variance + 1.5 * fmt.eps * largest + mean_error(variance, largest, squares, fmt, False)
    return _Statistic(mean, slip), _Statistic(variance, error)


def _normalized(
    x: Array,
    scale: Array,
    bias: Array,
    mean: _Statistic,
    variance: _Statistic,
    epsilon: float,
    fmt: FloatFormat,
    strict: bool,
) -> Interval:
    spread = variance.value + epsilon
    gain = scale / np.sqrt(spread)
    term = (x - mean.value) * gain
    r = term + bias
    if strict:
        return Interval.around(r, strict_error(r, np.abs(term) + np.abs(bias), fmt))
    e = fmt.eps
    flushed = sum(np.where(fmt.is_subnormal(each), each, 0) for each in (variance.value, np.asarray(epsilon)))
    least = np.maximum(spread - variance.error - flushed - e * spread, 0)
    # The root and the quotient have the 3 and 2.5 ULP of SQRT and DIV, and the product with scale e/2.
    gain_error = np.abs(gain) * (np.sqrt(spread / least) * (1 + 6 * e) - 1)
    # Most kernels compute x * gain + (bias - mean * gain), or two quotients, whose errors do not cancel.
    products = 3 * e * (np.abs(x) + np.abs(mean.value)) + mean.error + fmt.tiny
    width = np.abs(x - mean.value) * gain_error + products * (np.abs(gain) + gain_error)
    width = width + e * (np.abs(bias) + np.abs(r)) + 2 * fmt.tiny
    return Interval.around(r, np.where(np.isnan(width), np.inf, width))


def _running(old: Array, new: _Statistic, momentum: float, fmt: FloatFormat, strict: bool) -> Interval:
    r = old * momentum + new.value * (1 - momentum)
    sizes = np.abs(old) + np.abs(new.value)
    if strict:
        return Interval.around(r, strict_error(r, sizes, fmt))
    # Four roundings at most, the momentum's among them. That covers old + (1 - momentum) * (new - old) too.
    return Interval.around(r, (1 - momentum) * new.error + 2 * fmt.eps * sizes + 2 * fmt.tiny)
