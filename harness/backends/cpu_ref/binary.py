"""Functions of two inputs that have no options, and ADD_N."""

from collections.abc import Callable

import numpy as np

from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.cpu_ref.unary import rounded
from harness.delegate.kernels import FLOATS, INTEGERS, QUANTIZED
from harness.model import Array, Operation


def _floor_mod(a: Array, b: Array) -> Array:
    """fmod's remainder has the sign of a, and this one that of b."""
    remainder = np.fmod(a, b)
    return np.where((remainder != 0) & ((remainder < 0) != (b < 0)), remainder + b, remainder)


def _integer_power(base: Array, exponent: Array) -> Array:
    """By squaring, once for each bit of the exponent. Products wrap."""
    result = np.ones(np.broadcast_shapes(base.shape, exponent.shape), np.int64)
    for bit in range(31):
        result, base = np.where(exponent >> bit & 1, result * base, result), base * base
    return result


_ON_FLOATS: dict[str, Callable[[Array, Array], Array]] = {
    "SQUARED_DIFFERENCE": lambda a, b: np.square(a - b),
    "FLOOR_DIV": lambda a, b: np.floor(np.divide(a, b)),
    "FLOOR_MOD": _floor_mod,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "PRELU": lambda x, alpha: np.where(x < 0, x * alpha, x),
    "POW": np.float_power,
    "ATAN2": np.arctan2,
}
_ON_INTEGERS: dict[str, Callable[[Array, Array], Array]] = {
    "SQUARED_DIFFERENCE": lambda a, b: np.square(a - b),
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": lambda a, b: _floor_mod(a, np.where(b == -1, 1, b)),  # the lowest int64 over -1 overflows
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "POW": _integer_power,
    "BITWISE_XOR": np.bitwise_xor,
}
_ALL_INTEGERS = (*INTEGERS, "int64", "uint8", "uint16", "uint32")


@CpuRef.kernel(_ON_FLOATS, (*FLOATS, "float64"), in_place=True)
def on_floats(node: Operation, a: Array, b: Array, out: Array | None) -> Array:
    return rounded(_ON_FLOATS[node.op](a.astype(np.float64), b.astype(np.float64)), node, out)


@CpuRef.kernel(("MAXIMUM", "MINIMUM"), QUANTIZED)  # all three tensors have the same parameters
@CpuRef.kernel(_ON_INTEGERS, _ALL_INTEGERS)
def on_integers(node: Operation, a: Array, b: Array) -> Array:
    return np.asarray(_ON_INTEGERS[node.op](a.astype(np.int64), b.astype(np.int64))).astype(a.dtype)


@CpuRef.kernel("RIGHT_SHIFT", _ALL_INTEGERS)
def right_shift(node: Operation, a: Array, b: Array) -> Array:
    count = np.clip(b.astype(np.int64), 0, 8 * a.itemsize - 1)
    return np.asarray(a.astype(np.int64) >> count).astype(a.dtype)


@CpuRef.kernel("ADD_N", (*FLOATS, "int32"))
def add_n(node: Operation, *terms: Array) -> Array:
    total = np.zeros(terms[0].shape, np.int64 if node.type == "int32" else np.float64)
    for term in terms:
        total += term
    return total.astype(node.output.dtype)
