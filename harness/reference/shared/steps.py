"""The steps that recurrent operators are made of, each with the error that it may add. A span is a float64
array whose first axis holds the exact value, the lowest honest one and the highest.

Every value is an interval around the exact result. Each step widens it by its own error, and the state hands
it on to the next step and run. So **an integer result may be off by more than 1 LSB**. On a long sequence
with strong feedback the interval grows to the output's whole range, and only the first steps are then judged.

- A float sum has the worst case of any order, also in `strict`. An integer sum gets one step of its scale for
  each term, and each partial sum of a gate may saturate.
- Float LOGISTIC and TANH have their own bounds. In integers they get 2^-11, the step of the last Newton
  correction in TFLite's 16-bit division.
- Dynamic range moves each row by half a step, where a step is max|x|/127, or the range/255 if asymmetric. A
  row with one value besides 0 does not move.
- In layer normalization the deviation moves by at most the root mean square of the errors, and the variance
  may be computed as E[z²] - E[z]². In integers the variance is a whole number, and the result is in steps of
  2^-10.
- A clip gets the rounding of its limit, or one step in integers.

The state after a resize is open: it is kept, or cleared, as TFLite's interpreter does whenever it allocates.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from harness.accuracy import BFLOAT16, FLOAT32, Expected, FloatRules, Interval, Profile, QuantizedRules
from harness.accuracy.masks import every
from harness.model import Array, Operation, Tensor
from harness.model.limits import limits_of
from harness.reference.shared import bounds
from harness.reference.shared.results import real
from harness.reference.shared.sum_bounds import quantizing_error, sum_error

Span: TypeAlias = Array

GATE_STEP = 2.0**-12  # of a 16-bit gate before its function, which gives it the range ±8
# TFLite divides by Newton's method, whose last correction is a multiple of this.
FIXED_FUNCTION_ERROR = 2.0**-11
_EPSILON = 1e-8  # layer normalization adds it to the variance
_CLAMPS = {"NONE": (-np.inf, np.inf), "RELU": (0, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
_CURVES: dict[str, tuple[Callable[[Array], Array], bounds.Bound]] = {
    "LOGISTIC": (lambda z: 1 / (1 + np.exp(-z)), bounds.LOGISTIC),
    "TANH": (np.tanh, bounds.TANH),
}


def exactly(value: Array) -> Span:
    return np.array([value] * 3, np.float64)


def widened(span: Span, error: Array | float) -> Span:
    """Infinities and NaN stay exact."""
    value, low, high = span
    if not every(finite := np.isfinite(value)):
        error = np.where(finite, error, 0)
    return np.array([value, low - error, high + error])


def magnitude(span: Span) -> Array:
    return np.asarray(np.maximum(-span[1], span[2]))


def reach(span: Span) -> Array:
    value, low, high = span
    return np.where(np.isfinite(value), np.maximum(high - value, value - low), 0)


def times(a: Span, b: Span) -> Span:
    corners = a[1:, None] * b[None, 1:]
    return np.array([a[0] * b[0], corners.min((0, 1)), corners.max((0, 1))])


@dataclass(frozen=True)
class Term:
    """A sum of `count` products, whose absolute values add up to `size`."""

    span: Span
    size: Array
    count: int | Array = 1


def term(span: Span) -> Term:
    return Term(span, magnitude(span))


def scaled(span: Span, factors: Array) -> Term:
    value, *ends = span * factors
    return term(np.array([value, np.minimum(*ends), np.maximum(*ends)]))


@dataclass(frozen=True)
class Matrix:
    values: Array  # real
    quantizes: bool = False  # dynamic range: each row of its operand is rounded to 8 bits first

    @classmethod
    def of(cls, stored: Array, tensor: Tensor, node: Operation) -> "Matrix":
        signed = stored.astype(np.int8) if tensor.dtype == np.uint8 else stored
        return cls(real(signed, tensor), tensor.dtype.kind != "f" and node.inputs[0].dtype.kind == "f")


class Arithmetic:
    """How a node may compute: in fixed point if its input is quantized, or else in the profile's floats."""

    def __init__(self, node: Operation, profile: Profile) -> None:
        self.fixed = node.inputs[0].dtype.kind != "f"
        self._profile, self._asymmetric = profile, node.options["asymmetric_quantize_inputs"]
        self._stored = profile.precision(node.inputs[0].dtype)
        self._format = FLOAT32 if profile.strict else self._stored  # strict kernels do not compute in half

    def dot(self, span: Span, matrix: Matrix) -> Term:
        if matrix.quantizes:
            low = span[1].min(-1, initial=0, keepdims=True)
            high = span[2].max(-1, initial=0, keepdims=True)
            step = (high - low) / 255 if self._asymmetric else np.maximum(high, -low) / 127
            # Of an operand that is not known exactly, only a single value is sure to be on the grid.
            known = span[0] if span.shape[-1] == 1 else np.where(span[1] == span[2], span[0], np.nan)
            span = widened(span, step * quantizing_error(known, (-1,), step, self._format))
        weights = np.abs(matrix.values.T)
        products = widened(exactly(span[0] @ matrix.values.T), reach(span) @ weights)
        # A product with a weight of 0 is no term. Only bfloat16 cannot afford to count it.
        count = np.count_nonzero(weights, 0) if self._format == BFLOAT16 else len(weights)
        # Dynamic range rounds the two scales, their product and the scaled sum.
        return Term(products, magnitude(span) @ weights, count + 4 * matrix.quantizes)

    def total(self, terms: Sequence[Term], step: float) -> Span:
        """In fixed point each term is rounded to `step`, and each partial sum may saturate at 16 bits."""
        if not self.fixed:
            size, count = np.asarray(sum(t.size for t in terms)), sum(t.count for t in terms)
            error = sum_error(size, count, self._format, flushing=not self._profile.strict)
            return widened(np.asarray(sum(t.span for t in terms)), error)
        span = np.zeros(terms[0].span.shape)
        for each in terms:
            span = _may_saturate(widened(span + each.span, step), step)
        return span

    def function(self, name: str, span: Span) -> Span:
        if name in _CLAMPS:
            return np.asarray(np.clip(span, *_CLAMPS[name]))
        curve, bound = _CURVES[name]
        result = curve(span)
        if self.fixed:
            return widened(result, FIXED_FUNCTION_ERROR)
        rule = bound.strict if self._profile.strict else bound.standard
        error = np.asarray(rule(bounds.Site((span,), result, self._format, {}))).max(0)
        return widened(result, error + self._format.tiny)

    def normalized(self, span: Span, step: float) -> Span:
        """(z - mean) / deviation along the last axis. In fixed point z is a multiple of `step`."""

        def mean(values: Array) -> Array:
            return np.asarray(values.mean(-1, keepdims=True))

        count, moved, size, e = span.shape[-1], reach(span), magnitude(span), self._format.eps
        if self.fixed:
            # The mean has 10 more bits than z. The variance is a whole number of squared steps,
            # and comes from a 1 / count of 20 bits. The result has 10 bits behind the point.
            mean_error, last = np.asarray(step / 1024), 2.0**-10
            variance_error = step**2 + mean(size**2) * count / 2**20 + 2 * mean(size) * mean_error
        else:
            mean_error = sum_error(mean(size), count + 2, self._format, flushing=True)
            variance_error = 2 * sum_error(mean(size**2), count + 2, self._format, flushing=True)
            last = self._format.tiny
        centred = span[0] - mean(span[0])
        # A standard deviation is a norm, so it moves by no more than the root mean square of the moves.
        deviation, drift = np.sqrt(mean(centred**2)), np.sqrt(mean(moved**2))
        least = np.maximum(np.maximum(deviation - drift, 0) ** 2 - variance_error, 0)
        variances = np.array([deviation**2, (deviation + drift) ** 2 + variance_error, least])
        own_share = max(1 - 2 / count, 0)  # an element's move drags the mean after it
        spread = widened(exactly(centred), own_share * moved + mean(moved) + mean_error)
        result = times(spread, 1 / np.sqrt(variances + _EPSILON))
        # A difference, a root, a quotient and a product; or five Newton steps, which leave 2e-6.
        return widened(result, (2.0**-18 if self.fixed else 7 * e) * magnitude(result) + last)

    def constant_error(self, value: float, step: float) -> float:
        return step if self.fixed else value * self._format.eps / 2

    def kept(self, span: Span, tensor: Tensor) -> Span:
        """As a state tensor holds it, if it already has that tensor's step."""
        if not self.fixed:
            return (
                span if self._stored is self._format else widened(span, self._stored.ulp(magnitude(span)) / 2)
            )
        limits = limits_of(tensor.dtype)
        return np.asarray(np.clip(span, *real(np.array([limits.min, limits.max]), tensor)))

    def expected(self, span: Span, output: Tensor) -> Expected:
        if self.fixed:
            interval = Interval(*(span / output.scale + output.zero_point))
            return Expected(output.dtype, interval, QuantizedRules(output.zero_point)).through(
                lambda codes: codes
            )
        rules = FloatRules(self._stored, not self._profile.strict, False)
        return Expected(output.dtype, Interval(*self.kept(span, output)), rules)


def _may_saturate(span: Span, step: float) -> Span:
    return np.array([span[0], np.minimum(span[1], 32767 * step), np.maximum(span[2], -32768 * step)])


def by_step(node: Operation, x: Array) -> Array:
    """Puts the time axis of an input first. A matrix is a single step."""
    return x[None] if x.ndim == 2 else np.moveaxis(x, 0 if node.options["time_major"] else 1, 0)


def in_input_order(node: Operation, steps: Span, rank: int) -> Span:
    """Undoes `by_step` for the results of an input of this rank."""
    return steps[:, 0] if rank == 2 else np.moveaxis(steps, 1, 1 if node.options["time_major"] else 2)
