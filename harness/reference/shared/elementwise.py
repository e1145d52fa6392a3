"""Turns the definition of an elementwise operator and its inputs into the answers that are accepted.

- A fused activation is applied to both ends of the allowed interval, and a fused TANH adds TANH's bound. A
  backend may decline a fused TANH, but fails if it ignores one.
- An infinity is accepted where the bound reaches a value that rounds to it. The largest finite value is not
  accepted in place of an infinity.
- A NaN input gives NaN in every profile, through clamps too, because a clamp that turns NaN into 0 hides the
  fault before it.
- The sign of a zero is free even in `strict` after a sum, a graph or a fused activation, and for operators
  that can be written with max(x, 0), because no standard fixes the sign of max(-0, 0).
- float64 tensors are judged in double precision in every profile.
- Plain integer results are exact. An overflow is open, since C++ leaves it undefined: it wraps, or saturates.
- If a quantized function of one input has an output scale below 2^-16, it may also be off by as much as its
  float32 `standard` bound exceeds half an LSB, since its table may be computed in float32.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from harness.accuracy import FLOAT32, FLOAT64, Expected, FloatRules, Interval, Profile, QuantizedRules
from harness.accuracy.masks import some
from harness.model import Array, Operation, Options, Tensor
from harness.model.limits import limits_of
from harness.ops.shared.elementwise import Elementwise
from harness.reference.registry import Between, register_reference
from harness.reference.shared.bounds import Bound, Site
from harness.reference.shared.definition import DEFINITIONS, Definition

_FINE_SCALE = 2.0**-16


def define(
    op: Elementwise,
    function: Callable[..., Any],
    bound: Bound,
    monotonic: bool = False,
    extrema: tuple[float, ...] = (),
    monotonic_on: Callable[..., Array] | None = None,
    between: Between | None = None,
    **details: Any,
) -> None:
    """Registers the operator's reference. `details` are the other fields of `Definition`."""
    DEFINITIONS[op.name] = Definition(op, function, bound, **details)
    if DEFINITIONS[op.name].positive:
        monotonic_on = above_zero
    register_reference(
        op, _expect, monotonic=monotonic, extrema=extrema, monotonic_on=monotonic_on, between=between
    )


def above_zero(x: Interval, *_: Interval) -> Array:
    return x.low > 0


def keeps_its_sign(_: Interval, divisor: Interval) -> Array:
    return divisor.low * divisor.high > 0


def _expect(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    definition = DEFINITIONS[node.op]
    if node.output.dtype.kind == "f":
        return _float(definition, node, inputs, profile)
    if node.output.quantization and not definition.op.chooses:
        return _quantized(definition, node, inputs)
    return _integer(definition, node, inputs, profile)


def real_function(
    definition: Definition, options: Options, integer: bool = False, bits: int = 64
) -> Callable[..., Array]:
    """The operator with its options and its fused activation."""
    function = definition.bind((integer and definition.integer_function) or definition.function, options)
    if definition.takes_bits:
        function = partial(function, bits=bits)
    activation = definition.activation(options)
    return lambda *xs: np.asarray(activation.function(function(*xs)) if activation else function(*xs))


def dequantize(stored: Array, tensor: Tensor) -> Array:
    return (stored.astype(np.float64) - tensor.zero_point) * tensor.scale


def in_codes(real: Array, tensor: Tensor) -> Array:
    """Neither rounded nor saturated. An infinite result, as of LOG(0), stands for the end of the range."""
    limits, codes = limits_of(tensor.dtype), np.asarray(real / tensor.scale + tensor.zero_point)
    infinite = np.isinf(codes)
    return np.where(infinite, codes.clip(limits.min, limits.max), codes) if some(infinite) else codes


def _float(definition: Definition, node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    fmt = FLOAT64 if node.output.dtype == np.float64 else profile.precision(node.output.dtype)
    activation = definition.activation(node.options)

    def bounded(step: Definition, interval: Interval, operands: Sequence[Array]) -> Interval:
        rule = step.bound.strict if profile.strict else step.bound.standard
        return interval.widened(rule(Site(tuple(operands), interval.value, fmt, node.options)))

    def evaluate(operands: Sequence[Array]) -> Interval:
        exact = np.asarray(definition.bind(definition.function, node.options)(*operands), np.float64)
        interval = bounded(definition, Interval.exactly(exact), operands)
        return bounded(activation, interval.through(activation.function), [exact]) if activation else interval

    operands = [array.astype(np.float64) for array in inputs]
    # Outside strict, each subnormal input may be read as zero.
    readings = [
        [x, np.where(subnormal, x * 0, x)]
        if not profile.strict and (subnormal := fmt.is_subnormal(x)).any()
        else [x]
        for x in operands
    ]
    intervals = []
    for reading in product(*readings):
        intervals.append(interval := evaluate(reading))
        if definition.also and not profile.strict:
            applies, answer = definition.also(Site(reading, interval.value, fmt, node.options))
            if applies.any():
                answer = activation.function(answer) if activation else answer
                rounding = np.where(applies & (answer != 0), 2 * fmt.eps * fmt.magnitude(answer), 0)
                intervals.append(Interval.around(np.where(applies, answer, interval.value), rounding))
    interval, *others = intervals
    signed_zero = profile.strict and definition.signed_zero and activation is None
    return Expected(
        node.output.dtype, interval, FloatRules(fmt, not profile.strict, signed_zero), tuple(others)
    )


def exact_integers(
    definition: Definition, options: Options, dtype: np.dtype[Any], inputs: Sequence[Array]
) -> Array:
    """In Python's own integers where 64 bits might not hold a product."""
    wide = object if dtype in (np.int64, np.uint32, np.uint64) else np.int64
    function = real_function(definition, options, integer=True, bits=8 * dtype.itemsize)
    result = function(*(np.atleast_1d(x).astype(wide) for x in inputs))
    return result.reshape(np.broadcast_shapes(*(x.shape for x in inputs)))


def wrapped_or_saturated(exact: Array, dtype: np.dtype[Any], profile: Profile) -> Expected:
    """TFLite leaves overflow open. It wraps as a rule, and outside strict it may saturate."""
    limits, flat = limits_of(dtype), np.ravel(exact)
    low_bits = (flat % (1 << 64)).astype(np.uint64) if flat.dtype == object else flat
    wide = np.uint64 if dtype == np.uint64 else np.int64
    wrapped, saturated = (
        Interval.exactly(each.astype(wide).reshape(np.shape(exact)))
        for each in (low_bits.astype(dtype), flat.clip(limits.min, limits.max))
    )
    return Expected(dtype, wrapped, others=() if profile.strict else (saturated,))


def _integer(definition: Definition, node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    dtype = node.output.dtype
    exact = exact_integers(definition, node.options, dtype, inputs)
    if dtype.kind == "b":  # a sum is an OR, and a product an AND
        return Expected(dtype, Interval.exactly(np.asarray(exact != 0, np.int64)))
    expected = wrapped_or_saturated(exact, dtype, profile)
    if definition.undefined and not profile.strict:
        limits, value = limits_of(dtype), expected.interval.value
        free = definition.undefined(*inputs, limits.bits)
        low, high = (np.where(free, end, value) for end in (limits.min, limits.max))
        return Expected(dtype, Interval(value, low, high))
    if definition.overflows_in_a_cast and not profile.strict:
        wrapped = expected.interval.value
        lowest = Interval.exactly(np.where(exact == wrapped, wrapped, limits_of(dtype).min))
        return replace(expected, others=(*expected.others, lowest))
    return expected


def _quantized(definition: Definition, node: Operation, inputs: Sequence[Array]) -> Expected:
    output = node.output
    operands = tuple(map(dequantize, inputs, node.inputs))
    real = real_function(definition, node.options)(*operands)
    codes = in_codes(real, output)
    width = definition.quantized_bound(node, operands) if definition.quantized_bound else 1.0
    rules = QuantizedRules(output.zero_point)
    if definition.int16_bound and output.dtype == np.int16:
        rules = definition.int16_bound.rules
        table = _table_bound(definition, tuple(node.options.items()), node.inputs[0].scale, output.scale)
        width = table[inputs[0].astype(np.int64) + 32768]
    if definition.op.arity == 1 and output.scale < _FINE_SCALE:
        # A table may be worked out in float32, whose error counts once the output's step is this small.
        float_error = definition.bound.standard(Site(operands, real, FLOAT32, node.options))
        width = width + np.nan_to_num(np.asarray(float_error) / output.scale - 0.5, posinf=0).clip(0)
    flat = (definition.activation(node.options) or definition).plateaus
    plateaus = tuple(level / output.scale + output.zero_point for level in flat)
    rules = replace(rules, zero_point=output.zero_point, plateaus=plateaus)
    return Expected(output.dtype, Interval.around(codes, width), rules)


@lru_cache(maxsize=8)
def _table_bound(
    definition: Definition, options: tuple[tuple[str, Any], ...], scale: float, output_scale: float
) -> Array:
    assert definition.int16_bound
    x = np.arange(-32768, 32768) * scale
    y = definition.bind(definition.function, dict(options))(x) / output_scale
    return definition.int16_bound.widths(x, y)
