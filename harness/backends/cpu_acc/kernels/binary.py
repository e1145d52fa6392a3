"""Computes ADD_N and the binary operators without options. Pairs such as MAXIMUM and MINIMUM share a loop."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.primitives import Number, Scalar, clamp, f32, f64, floor, i64, scalar, u64
from harness.backends.cpu_acc.kernels import arithmetic, loops
from harness.backends.cpu_acc.kernels.arithmetic import kernel
from harness.backends.cpu_acc.kernels.unary import activation
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, INTEGERS, QUANTIZED, Names
from harness.model import Operation

_BIT_TYPES = (*INTEGERS, "uint8", "uint16", "uint32")


def _widened(ops: Names, types: Names, constants: Callable[[Operation], Any]) -> Callable[[Scalar], Scalar]:
    def add(function: Scalar) -> Scalar:
        CpuAcc.prepare(ops, types)(
            lambda backend, node: loops.widened_binary(backend, function, node, constants(node))
        )
        return scalar(function)

    return add


@kernel("SQUARED_DIFFERENCE", FLOATS)
def square_difference(a: Number, b: Number, _: None) -> Number:
    return (a - b) * (a - b)


@kernel("SQUARED_DIFFERENCE", "int32")
def square_difference_integers(a: Number, b: Number, _: None) -> Number:
    return (u64(a) - u64(b)) * (u64(a) - u64(b))


@kernel("FLOOR_DIV", FLOATS)
def floor_divide(a: Number, b: Number, _: None) -> Number:
    return f32(floor(f64(a) / f64(b)))  # a float32 quotient could round up to a whole number


@kernel("FLOOR_MOD", FLOATS)
def floor_mod(a: Number, b: Number, _: None) -> Number:
    remainder = np.fmod(a, b)
    return remainder + b if remainder != 0 and (remainder < 0) != (b < 0) else remainder


@_widened(("FLOOR_DIV", "FLOOR_MOD"), (*INTEGERS, "int64"), lambda node: node.op == "FLOOR_MOD")
def floor_divide_integers(a: Number, b: Number, wants_remainder: Number) -> Number:
    # The processor traps on the lowest value over -1.
    quotient, remainder = (i64(u64(0) - u64(a)), 0) if b == -1 else divmod(i64(a), i64(b))
    return remainder if wants_remainder else quotient


@kernel(
    ("MAXIMUM", "MINIMUM"),
    (*FLOATS, *INTEGERS, "uint8", "int64", *QUANTIZED),
    lambda node: node.op == "MAXIMUM",
)
def extreme(a: Number, b: Number, largest: Number) -> Number:
    return a if (a != a) | (a > b if largest else a < b) else b


@kernel("PRELU", FLOATS)
def prelu(x: Number, alpha: Number, _: None) -> Number:
    return x * alpha if x < 0 else x


@kernel("POW", FLOATS)
def power(a: Number, b: Number, _: None) -> Number:
    return a * a if b == 2 else f32(f64(a) ** f64(b))  # squares are by far the most common


@kernel("POW", "int32")
def power_integers(a: Number, b: Number, _: None) -> Number:
    result, base, exponent = u64(1), u64(a), i64(b)
    while exponent > 0:
        result = result * base if exponent & 1 else result
        base, exponent = base * base, exponent >> 1
    return result


@kernel("ATAN2", "float64")
def angle_double(y: Number, x: Number, _: None) -> Number:
    return math.atan2(y, x)


@kernel("ATAN2", FLOATS)
def angle(y: Number, x: Number, _: None) -> Number:
    return f32(math.atan2(f64(y), f64(x)))


@_widened("BITWISE_XOR", _BIT_TYPES, lambda _: None)
def exclusive_or(a: Number, b: Number, _: None) -> Number:
    return a ^ b


@_widened("RIGHT_SHIFT", _BIT_TYPES, lambda node: 8 * node.output.dtype.itemsize - 1)
def right_shift(a: Number, b: Number, most: Number) -> Number:
    return i64(a) >> clamp(i64(b), 0, most)


@CpuAcc.prepare("ADD_N", (*FLOATS, "int32"))
def prepare_add_n(backend: CpuAcc, node: Operation) -> Kernel:
    """Adds the inputs from left to right with the loops of ADD."""
    dtype = node.output.dtype
    if node.type in FLOATS:
        add = loops.binary(backend, arithmetic.add, dtype, None, activation(backend, node))
    else:
        add = loops.binary(backend, arithmetic.add_integers, dtype, arithmetic.integer_limits(node))
    return lambda *terms: reduce(add, terms)
