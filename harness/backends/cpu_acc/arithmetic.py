"""ADD, SUB, MUL and DIV. Each takes the two elements and the node's constants."""

from collections.abc import Callable
from typing import Any

from harness.backends import fused
from harness.backends.cpu_acc import loops
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.functions import tanh
from harness.backends.cpu_acc.loops import Scalar
from harness.backends.cpu_acc.primitives import Number, clamp, f32, i32, i64, leading_zeros, scalar
from harness.backends.cpu_acc.unary import float_limits
from harness.backends.quantized.arithmetic import Constants, constants, reciprocals
from harness.delegate.kernels import FLOATS, QUANTIZED, Names
from harness.model import Array, Operation


def kernel(op: str, types: Names, constants: Callable[[Operation], Any]) -> Callable[[Scalar], Scalar]:
    def add(function: Scalar) -> Scalar:
        CpuAcc.prepare(op, types)(
            lambda backend, node: loops.binary(backend, function, node.output.dtype, constants(node))
        )
        return scalar(function)

    return add


def _activation(node: Operation) -> tuple[Number, ...]:
    return (*float_limits(node), f32(fused.activation(node) == "TANH"))


@scalar
def _activate(x: Number, activation: Any) -> Number:
    low, high, is_tanh = activation
    return tanh(x) if is_tanh else clamp(x, low, high)


@kernel("ADD", FLOATS, _activation)
def add(a: Number, b: Number, activation: Any) -> Number:
    return _activate(a + b, activation)


@kernel("SUB", FLOATS, _activation)
def subtract(a: Number, b: Number, activation: Any) -> Number:
    return _activate(a - b, activation)


@kernel("MUL", FLOATS, _activation)
def multiply(a: Number, b: Number, activation: Any) -> Number:
    return _activate(a * b, activation)


@kernel("DIV", FLOATS, _activation)
def divide(a: Number, b: Number, activation: Any) -> Number:
    return _activate(a / b, activation)


def _integer_limits(node: Operation) -> tuple[int, ...]:
    return (*fused.stored_limits(node), 64 - 8 * node.output.dtype.itemsize)


@scalar
def _wrap_and_clamp(x: Number, limits: Any) -> Number:
    low, high, spare_bits = limits
    return clamp((x << spare_bits) >> spare_bits, low, high)


_INTEGERS = ("int16", "int32")


@kernel("ADD", _INTEGERS, _integer_limits)
def add_integers(a: Number, b: Number, limits: Any) -> Number:
    return _wrap_and_clamp(i64(a) + b, limits)


@kernel("SUB", _INTEGERS, _integer_limits)
def subtract_integers(a: Number, b: Number, limits: Any) -> Number:
    return _wrap_and_clamp(i64(a) - b, limits)


@kernel("MUL", _INTEGERS, _integer_limits)
def multiply_integers(a: Number, b: Number, limits: Any) -> Number:
    return _wrap_and_clamp(i64(a) * b, limits)


@kernel("DIV", _INTEGERS, _integer_limits)
def divide_integers(a: Number, b: Number, limits: Any) -> Number:
    # The float64 quotient of two 32-bit integers never rounds across an integer, and it vectorizes.
    return _wrap_and_clamp(i64(a / b), limits)


@scalar
def _high_multiply(a: Number, b: Number) -> Number:
    return (a * b + (1 << 30)) >> 31


@scalar
def _rescale(x: Number, multiplier: Number, shift: Number) -> Number:
    left, right = clamp(shift, 0, 31), clamp(-shift, 0, 62)
    product = _high_multiply(clamp(x << left, -(1 << 31), (1 << 31) - 1), multiplier)
    magnitude = (abs(product) + ((1 << right) >> 1)) >> right
    return -magnitude if product < 0 else magnitude


@scalar
def _to_output(x: Number, k: Constants, extra_shift: Number) -> Number:
    return clamp(_rescale(x, k.multiplier, k.shift + extra_shift) + k.zero_out, k.low, k.high)


@scalar
def _on_one_scale(a: Number, b: Number, k: Constants) -> tuple[Number, Number]:
    return (
        _rescale((i64(a) - k.zero_a) << k.headroom, k.multiplier_a, k.shift_a),
        _rescale((i64(b) - k.zero_b) << k.headroom, k.multiplier_b, k.shift_b),
    )


@kernel("ADD", QUANTIZED, constants)
def add_quantized(a: Number, b: Number, k: Constants) -> Number:
    left, right = _on_one_scale(a, b, k)
    return _to_output(left + right, k, 0)


@kernel("SUB", QUANTIZED, constants)
def subtract_quantized(a: Number, b: Number, k: Constants) -> Number:
    left, right = _on_one_scale(a, b, k)
    return _to_output(left - right, k, 0)


@kernel("MUL", QUANTIZED, constants)
def multiply_quantized(a: Number, b: Number, k: Constants) -> Number:
    return _to_output((i64(a) - k.zero_a) * (i64(b) - k.zero_b), k, 0)


@kernel("DIV", QUANTIZED, lambda node: (constants(node), reciprocals()))
def divide_quantized(a: Number, b: Number, prepared: tuple[Constants, Array]) -> Number:
    k, reciprocal = prepared
    divisor = i64(b) - k.zero_b
    dividend = k.zero_a - i64(a) if divisor < 0 else i64(a) - k.zero_a
    headroom = leading_zeros(i32(~dividend if dividend < 0 else dividend)) - 1
    quotient = _high_multiply(dividend << headroom, reciprocal[abs(divisor)])
    return _to_output(quotient, k, leading_zeros(i32(abs(divisor))) - 31 - headroom)
