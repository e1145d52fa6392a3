"""Computes arithmetic on two inputs. Each function takes the two elements and the node's constants."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from harness.backends import fused
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.primitives import (
    Number,
    Scalar,
    clamp,
    f32,
    f64,
    i32,
    i64,
    leading_zeros,
    scalar,
    u64,
)
from harness.backends.cpu_acc.kernels import code_tables, loops
from harness.backends.cpu_acc.kernels.double_functions import wide_exp
from harness.backends.cpu_acc.kernels.fixed_point import high_multiply, rescale, shrink
from harness.backends.cpu_acc.kernels.loops import Epilogue
from harness.backends.cpu_acc.kernels.unary import activation, selu_slopes
from harness.backends.quantized import tables
from harness.backends.quantized.arithmetic import Constants, constants, reciprocals
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, FUSABLE, QUANTIZED, Names
from harness.model import Array, Operation


def kernel(
    op: Names,
    types: Names,
    constants: Callable[[Operation], Any] = lambda _: None,
    finish: Callable[[CpuAcc, Operation], Epilogue] | None = None,
) -> Callable[[Scalar], Scalar]:
    """Registers a function of two elements. With `finish`, a following activation is fused into it."""

    def add(function: Scalar) -> Scalar:
        @CpuAcc.prepare(op, types, in_place=True, fuses=FUSABLE if finish else ())
        def prepare(backend: CpuAcc, node: Operation) -> Kernel:
            last = finish(backend, node) if finish else (loops.unchanged, None)
            return loops.binary(backend, function, node.output.dtype, constants(node), last)

        return scalar(function)

    return add


@kernel("ADD", FLOATS, finish=activation)
def add(a: Number, b: Number, _: None) -> Number:
    return a + b


@kernel("SUB", FLOATS, finish=activation)
def subtract(a: Number, b: Number, _: None) -> Number:
    return a - b


@kernel("MUL", FLOATS, finish=activation)
def multiply(a: Number, b: Number, _: None) -> Number:
    return a * b


@kernel("DIV", FLOATS, finish=activation)
def divide(a: Number, b: Number, _: None) -> Number:
    return a / b


@kernel("SELU_GRAD", FLOATS, selu_slopes)
def selu_grad(gradient: Number, x: Number, slopes: Any) -> Number:
    # In float64, where a large gradient can make up for a slope that float32 would lose.
    decay = 0.0 if x == -math.inf else wide_exp(clamp(f64(x), -500.0, 0.0))
    return f32(f64(gradient) * (slopes[0] if x >= 0 else slopes[1] * decay))


def integer_limits(node: Operation) -> tuple[int, ...]:
    limits = np.iinfo(node.output.dtype)
    return (*fused.stored_limits(node), 64 - limits.bits, -1 if limits.min else int(limits.max))


@scalar
def _wrap_and_clamp(x: Number, limits: Any) -> Number:
    low, high, spare_bits, mask = limits
    return clamp((i64(x) << spare_bits) >> spare_bits & mask, low, high)


_INTEGERS = ("int16", "int32", "int64", "uint32")


@kernel("ADD", _INTEGERS, integer_limits)
def add_integers(a: Number, b: Number, limits: Any) -> Number:
    return _wrap_and_clamp(u64(a) + u64(b), limits)


@kernel("SUB", _INTEGERS, integer_limits)
def subtract_integers(a: Number, b: Number, limits: Any) -> Number:
    return _wrap_and_clamp(u64(a) - u64(b), limits)


@kernel("MUL", _INTEGERS, integer_limits)
def multiply_integers(a: Number, b: Number, limits: Any) -> Number:
    return _wrap_and_clamp(u64(a) * u64(b), limits)


@kernel("DIV", "int32", integer_limits)
def divide_integers(a: Number, b: Number, limits: Any) -> Number:
    # The float64 quotient of two 32-bit integers never rounds across an integer, and it vectorizes.
    return _wrap_and_clamp(i64(a / b), limits)


def _on_codes(op: str, constants: Callable[[Operation], Any] = constants) -> Callable[[Scalar], Scalar]:
    """Registers a function of two quantized elements. A fused activation reads the rounded result."""

    def add(function: Scalar) -> Scalar:
        @CpuAcc.prepare(op, QUANTIZED, in_place=True, fuses=FUSABLE)
        def prepare(backend: CpuAcc, node: Operation) -> Kernel:
            combine = loops.binary(backend, function, node.output.dtype, constants(node))
            if not node.fused:
                return code_tables.of_two(backend, node, combine)
            activate = code_tables.of_one(backend, tables.table(node.fused))
            return code_tables.of_two(
                backend, node, lambda a, b, out=None: activate(y := combine(a, b, out), y)
            )

        return scalar(function)

    return add


@scalar
def _to_output(x: Number, k: Constants, extra_shift: Number) -> Number:
    return clamp(rescale(x, k.multiplier, k.shift + extra_shift) + k.zero_out, k.low, k.high)


@scalar
def _on_one_scale(a: Number, b: Number, k: Constants) -> tuple[Number, Number]:
    return (
        shrink(i64(a) - k.zero_a, k.multiplier_a << k.headroom, -k.shift_a),
        shrink(i64(b) - k.zero_b, k.multiplier_b << k.headroom, -k.shift_b),
    )


@_on_codes("ADD")
def add_quantized(a: Number, b: Number, k: Constants) -> Number:
    left, right = _on_one_scale(a, b, k)
    return _to_output(left + right, k, 0)


@_on_codes("SUB")
def subtract_quantized(a: Number, b: Number, k: Constants) -> Number:
    left, right = _on_one_scale(a, b, k)
    return _to_output(left - right, k, 0)


@_on_codes("MUL")
def multiply_quantized(a: Number, b: Number, k: Constants) -> Number:
    return _to_output((i64(a) - k.zero_a) * (i64(b) - k.zero_b), k, 0)


@kernel("SQUARED_DIFFERENCE", "qint8", constants)
def square_difference_quantized(a: Number, b: Number, k: Constants) -> Number:
    left, right = _on_one_scale(a, b, k)
    return _to_output((left - right) * (left - right), k, 0)


@scalar
def prelu_quantized(a: Number, b: Number, k: Constants) -> Number:
    x = i64(a) - k.zero_a
    kept = clamp(rescale(x, k.multiplier_a, k.shift_a) + k.zero_out, k.low, k.high)
    return kept if x >= 0 else _to_output(x * (i64(b) - k.zero_b), k, 0)


@CpuAcc.prepare("PRELU", QUANTIZED)
def prepare_prelu(backend: CpuAcc, node: Operation) -> Kernel:
    combine = loops.binary(backend, prelu_quantized, node.output.dtype, constants(node))
    same_types = code_tables.of_two(backend, node, combine)
    return lambda x, alpha: same_types(x, alpha.astype(x.dtype, copy=False))  # alpha may have fewer bits


@_on_codes("DIV", lambda node: (constants(node), reciprocals()))
def divide_quantized(a: Number, b: Number, prepared: tuple[Constants, Array]) -> Number:
    k, reciprocal = prepared
    divisor = i64(b) - k.zero_b
    dividend = k.zero_a - i64(a) if divisor < 0 else i64(a) - k.zero_a
    headroom = leading_zeros(i32(~dividend if dividend < 0 else dividend)) - 1
    quotient = high_multiply(dividend << headroom, reciprocal[abs(divisor)])
    return _to_output(quotient, k, leading_zeros(i32(abs(divisor))) - 31 - headroom)
