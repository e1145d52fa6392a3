"""From a record and inputs to the answers that are accepted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from harness.accuracy.bounds import Site
from harness.accuracy.expected import Expected, FloatRules, QuantizedRules, Window
from harness.accuracy.formats import FLOAT32, FLOAT64, limits_of
from harness.accuracy.masks import some
from harness.accuracy.profiles import Profile
from harness.cases import integers
from harness.model import Array, Operation, Options, Tensor
from harness.ops.elementwise.definition import Definition

_FINE_SCALE = 2.0**-16


def expect(op: Definition, node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    with np.errstate(all="ignore"):
        if node.output.dtype.kind == "f":
            return _float(op, node, inputs, profile)
        if node.output.quantization and not op.chooses:
            return _quantized(op, node, inputs)
        return _integer(op, node, inputs, profile)


def real_function(
    op: Definition, options: Options, integer: bool = False, bits: int = 64
) -> Callable[..., Array]:
    """The operator with its options and its fused activation."""
    function = op.bind((integer and op.integer_function) or op.function, options)
    if op.takes_bits:
        function = partial(function, bits=bits)
    activation = op.activation(options)
    return lambda *xs: np.asarray(activation.function(function(*xs)) if activation else function(*xs))


def dequantize(stored: Array, tensor: Tensor) -> Array:
    return (stored.astype(np.float64) - tensor.zero_point) * tensor.scale


def in_codes(real: Array, tensor: Tensor) -> Array:
    """Neither rounded nor saturated. An infinite result, as of LOG(0), stands for the end of the range."""
    limits, codes = limits_of(tensor.dtype), np.asarray(real / tensor.scale + tensor.zero_point)
    infinite = np.isinf(codes)
    return np.where(infinite, codes.clip(limits.min, limits.max), codes) if some(infinite) else codes


def _float(op: Definition, node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    fmt = FLOAT64 if node.output.dtype == np.float64 else profile.precision(node.output.dtype)
    activation = op.activation(node.options)

    def bounded(step: Definition, window: Window, operands: Sequence[Array]) -> Window:
        rule = step.bound.strict if profile.strict else step.bound.standard
        return window.widened(rule(Site(tuple(operands), window.value, fmt, node.options)))

    def evaluate(operands: Sequence[Array]) -> Window:
        exact = np.asarray(op.bind(op.function, node.options)(*operands), np.float64)
        window = bounded(op, Window.exactly(exact), operands)
        return bounded(activation, window.through(activation.function), [exact]) if activation else window

    operands = [array.astype(np.float64) for array in inputs]
    # Outside strict, each subnormal input may be read as zero.
    readings = [
        [x, np.where(subnormal, x * 0, x)]
        if not profile.strict and (subnormal := fmt.is_subnormal(x)).any()
        else [x]
        for x in operands
    ]
    windows = []
    for reading in product(*readings):
        windows.append(window := evaluate(reading))
        if op.also and not profile.strict:
            applies, answer = op.also(Site(reading, window.value, fmt, node.options))
            if applies.any():
                answer = activation.function(answer) if activation else answer
                rounding = np.where(applies & (answer != 0), 2 * fmt.eps * fmt.magnitude(answer), 0)
                windows.append(Window.around(np.where(applies, answer, window.value), rounding))
    window, *others = windows
    signed_zero = profile.strict and op.signed_zero and activation is None
    return Expected(
        node.output.dtype, window, FloatRules(fmt, not profile.strict, signed_zero), tuple(others)
    )


def exact_integers(op: Definition, options: Options, dtype: np.dtype[Any], inputs: Sequence[Array]) -> Array:
    """In Python's own integers where 64 bits might not hold a product."""
    wide = object if dtype in (np.int64, np.uint32) else np.int64
    function = real_function(op, options, integer=True, bits=8 * dtype.itemsize)
    result = function(*(np.atleast_1d(x).astype(wide) for x in inputs))
    return result.reshape(np.broadcast_shapes(*(x.shape for x in inputs)))


def wrapped_or_saturated(exact: Array, dtype: np.dtype[Any], profile: Profile) -> Expected:
    """TFLite leaves overflow open. It wraps as a rule, and outside strict it may saturate."""
    limits, flat = limits_of(dtype), np.ravel(exact)
    low_bits = (flat % (1 << 64)).astype(np.uint64) if flat.dtype == object else flat
    wrapped, saturated = (
        Window.exactly(each.astype(np.int64).reshape(np.shape(exact)))
        for each in (low_bits.astype(dtype), flat.clip(limits.min, limits.max))
    )
    return Expected(dtype, wrapped, others=() if profile.strict else (saturated,))


def _integer(op: Definition, node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    dtype = node.output.dtype
    exact = exact_integers(op, node.options, dtype, inputs)
    expected = wrapped_or_saturated(exact, dtype, profile)
    if op.undefined and not profile.strict:
        limits, value = limits_of(dtype), expected.window.value
        free = op.undefined(*inputs, limits.bits)
        low, high = (np.where(free, end, value) for end in (limits.min, limits.max))
        return Expected(dtype, Window(value, low, high))
    if op.overflows_in_a_cast and not profile.strict:
        wrapped = expected.window.value
        lowest = Window.exactly(np.where(exact == wrapped, wrapped, limits_of(dtype).min))
        return replace(expected, others=(*expected.others, lowest))
    return expected


def _quantized(op: Definition, node: Operation, inputs: Sequence[Array]) -> Expected:
    output = node.output
    operands = tuple(map(dequantize, inputs, node.inputs))
    real = real_function(op, node.options)(*operands)
    codes = in_codes(real, output)
    width = op.quantized_bound(node, operands) if op.quantized_bound else 1.0
    rules = QuantizedRules(output.zero_point)
    if op.int16_bound and output.dtype == np.int16:
        rules = op.int16_bound.rules
        table = _table_bound(op, tuple(node.options.items()), node.inputs[0].scale, output.scale)
        width = table[inputs[0].astype(np.int64) + 32768]
    if op.arity == 1 and output.scale < _FINE_SCALE:
        # A table may be worked out in float32, whose error counts once the output's step is this small.
        float_error = op.bound.standard(Site(operands, real, FLOAT32, node.options))
        width = width + np.nan_to_num(np.asarray(float_error) / output.scale - 0.5, posinf=0).clip(0)
    flat = (op.activation(node.options) or op).plateaus
    plateaus = tuple(level / output.scale + output.zero_point for level in flat)
    rules = replace(rules, zero_point=output.zero_point, plateaus=plateaus)
    return Expected(output.dtype, Window.around(codes, width), rules)


@lru_cache(maxsize=8)
def _table_bound(
    op: Definition, options: tuple[tuple[str, Any], ...], scale: float, output_scale: float
) -> Array:
    assert op.int16_bound
    x = integers.every(np.dtype(np.int16)) * scale
    return op.int16_bound(x, op.bind(op.function, dict(options))(x) / output_scale)
