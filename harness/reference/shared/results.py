"""From an operator's exact result to its expectation, for the kinds of result that many operators share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy import Expected, FloatRules, Interval, Profile, QuantizedRules, Width
from harness.model import Array, Operation, Tensor
from harness.model.limits import limits_of
from harness.ops.builder import operation
from harness.ops.record import FUSED, Operator
from harness.reference.propagation import expect_between, stored
from harness.reference.registry import reference
from harness.reference.shared.conversions import parameters
from harness.reference.shared.definition import DEFINITIONS
from harness.reference.shared.elementwise import dequantize, in_codes
from harness.reference.shared.long_sums import Terms, with_limits
from harness.reference.shared.sum_bounds import sum_error, sum_noise


def real(values: Array, tensor: Tensor) -> Array:
    """What stored values stand for, in float64."""
    if tensor.dtype.kind == "f" or not (tensor.quantization or tensor.blocks):
        return np.asarray(values, np.float64)
    scales, zero_points = parameters(tensor, values.ndim)
    return np.asarray((values.astype(np.float64) - zero_points) * scales)


def exact(values: Array, output: Tensor, profile: Profile) -> Expected:
    """For stored values that are moved or chosen, and for integers and booleans."""
    if output.dtype.kind == "c":
        rules = FloatRules(profile.precision(output.dtype), not profile.strict, profile.strict)
        return Expected(output.dtype, Interval.exactly(np.asarray(values, np.complex128)), rules)
    if output.dtype.kind != "f":
        wide = np.uint64 if output.dtype == np.uint64 else np.int64
        return Expected(output.dtype, Interval.exactly(np.asarray(values, wide)))
    rules = FloatRules(profile.precision(output.dtype), not profile.strict, profile.strict)
    return Expected(output.dtype, Interval.exactly(np.asarray(values, np.float64)), rules)


Values: TypeAlias = Callable[..., Array | list[Array]]


def exact_reference(*ops: Operator, **details: Any) -> Callable[[Values], Values]:
    """Registers `function(node, *inputs)`, which returns the output's exact values, or a list for several."""

    def add(function: Values) -> Values:
        @reference(*ops, exact=True, **details)
        def expect(node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
            found = function(node, *map(np.asarray, inputs))
            pairs = zip(found if isinstance(found, list) else [found], node.outputs, strict=True)
            return tuple(exact(values, output, profile) for values, output in pairs)

        return function

    return add


def within(
    value: Array, width: Width, output: Tensor, profile: Profile, noise: Array | None = None
) -> Expected:
    """For floats that are computed. A zero may have either sign. Complex results are given by `parts`."""
    rules = FloatRules(profile.precision(output.dtype), not profile.strict, False)
    interval = Interval.around(np.asarray(value), width)
    return Expected(
        output.dtype, interval.joined() if output.dtype.kind == "c" else interval, rules, (), noise
    )


def open_where(mask: Array | np.bool_, expected: Expected) -> Expected:
    """Accepts anything in these elements, NaN too. For a complex output the mask is on its `parts`."""
    if not mask.any():
        return expected
    if expected.interval.is_complex:
        return open_where(mask, expected.parts()).joined()
    own = expected.interval
    ends: tuple[float, float]
    if expected.rules is None:
        ends, others = limits_of(expected.dtype)[:2], expected.others
    else:
        value = np.where(mask & ~np.isfinite(own.value), 0, own.value)
        nan = Interval.exactly(np.where(mask, np.nan, value))
        own, ends, others = replace(own, value=value), (-np.inf, np.inf), (*expected.others, nan)
    interval = Interval(own.value, np.where(mask, ends[0], own.low), np.where(mask, ends[1], own.high))
    return Expected(expected.dtype, interval, expected.rules, others)


def summed(value: Array, size: Array, terms: int | Array, output: Tensor, profile: Profile) -> Expected:
    """For float sums of this many terms or products, in any order. `size` sums their absolute values."""
    fmt = profile.precision(output.dtype)
    error = sum_error(size, terms, fmt, flushing=not profile.strict)
    return within(value, error, output, profile, sum_noise(size, terms, fmt, flushing=not profile.strict))


def long_mean(expected: Expected, terms: Terms, count: int | Array, profile: Profile) -> Expected:
    """Holds a mean of `count` terms to what a long sum and a division explain."""
    fmt = profile.precision(expected.dtype)
    division = 2.5 * fmt.eps * np.abs(expected.interval.value) + 2 * fmt.tiny  # DIV's bound, and flushing
    worst, typical = terms.errors(fmt, flushing=not profile.strict)
    return with_limits(expected, worst / count + division, typical / count + division)


def quantized(value: Array, output: Tensor, steps: Width = 1.0) -> Expected:
    """For a real result, which may be off by `steps` of the output's scale."""
    return Expected(
        output.dtype, Interval.around(in_codes(value, output), steps), QuantizedRules(output.zero_point)
    )


def activated(expected: Expected, node: Operation, profile: Profile) -> Expected:
    """After the node's fused activation. On quantized results that must be a clamp."""
    name, output = node.options[FUSED], node.outputs[0]
    if name == "NONE":
        return expected
    step = DEFINITIONS[name]
    if isinstance(expected.rules, QuantizedRules):
        clamped = expected.through(lambda codes: in_codes(step.function(dequantize(codes, output)), output))
        plateaus = tuple(level / output.scale + output.zero_point for level in step.plateaus)
        return replace(clamped, rules=replace(expected.rules, plateaus=plateaus))
    if name == "TANH":
        (curved,) = expect_between(operation(name, [output], [output], {}), [stored(expected)], profile)
        return replace(curved, rules=expected.rules)
    return replace(expected.through(step.function), noise=expected.noise)  # a clamp only shrinks errors
