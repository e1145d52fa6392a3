"""Arithmetic on two inputs."""

import operator
from collections.abc import Callable

import numpy as np

from harness.backends import fused
from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.cpu_ref.unary import activated, rounded
from harness.backends.quantized import tables
from harness.backends.quantized.arithmetic import Constants, constants, reciprocals
from harness.backends.quantized.fixed_point import bit_length, high_multiply, rescale, rescale_twice
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, FUSABLE, INTEGERS, QUANTIZED
from harness.model import Array, Operation

_ON_FLOATS: dict[str, Callable[[Array, Array], Array]] = {
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
    "DIV": operator.truediv,
}
# fmod leaves the remainder of a division towards zero, so what is left divides exactly.
_ON_INTEGERS: dict[str, Callable[[Array, Array], Array]] = {
    **_ON_FLOATS,
    "DIV": lambda a, b: (a - np.fmod(a, b)) // b,
}


@CpuRef.kernel(_ON_FLOATS, FLOATS, in_place=True, fuses=FUSABLE)
def on_floats(node: Operation, a: Array, b: Array, out: Array | None) -> Array:
    return rounded(
        activated(node, _ON_FLOATS[node.op](a.astype(np.float64), b.astype(np.float64))), node, out
    )


@CpuRef.kernel("SELU_GRAD", FLOATS, in_place=True)
def selu_grad(node: Operation, gradient: Array, x: Array, out: Array | None) -> Array:
    # exp must not reach 0 at a finite x, or an infinite gradient would give NaN.
    decay = np.exp(np.clip(x.astype(np.float64), -500, 0)) * (x != -np.inf)
    slope = np.where(x >= 0, 1, decay * node.options["alpha"]) * node.options["gamma"]
    return rounded(slope * gradient.astype(np.float64), node, out)


@CpuRef.kernel(_ON_INTEGERS, (*INTEGERS, "int64", "uint32"))
def on_integers(node: Operation, a: Array, b: Array) -> Array:
    wrapped = _ON_INTEGERS[node.op](a.astype(np.int64), b.astype(np.int64)).astype(a.dtype)
    return np.clip(wrapped, *fused.stored_limits(node)).astype(a.dtype)  # numpy 1 widens a scalar


# Quantized operands arrive less their zero points, and the results leave without theirs.


def _on_one_scale(a: Array, b: Array, k: Constants) -> tuple[Array, Array]:
    scaled = rescale if k.headroom else rescale_twice  # a plain shift is the same in every build of TFLite
    return scaled(a << k.headroom, k.multiplier_a, k.shift_a), scaled(
        b << k.headroom, k.multiplier_b, k.shift_b
    )


def _add(a: Array, b: Array, k: Constants) -> Array:
    a, b = _on_one_scale(a, b, k)
    return rescale(a + b, k.multiplier, k.shift)


def _multiply(a: Array, b: Array, k: Constants) -> Array:
    return rescale(a * b, k.multiplier, k.shift)


def _subtract(a: Array, b: Array, k: Constants) -> Array:
    a, b = _on_one_scale(a, b, k)
    return rescale(a - b, k.multiplier, k.shift)


def _square_difference(a: Array, b: Array, k: Constants) -> Array:
    a, b = _on_one_scale(a, b, k)
    return rescale((a - b) * (a - b), k.multiplier, k.shift)


def _prelu(x: Array, alpha: Array, k: Constants) -> Array:
    return np.where(x >= 0, rescale(x, k.multiplier_a, k.shift_a), _multiply(x, alpha, k))


def _divide(a: Array, b: Array, k: Constants) -> Array:
    """The dividend, shifted up to fill 32 bits, times the reciprocal of the divisor."""
    a, b = a * np.sign(b), np.abs(b)
    headroom = 31 - bit_length(np.where(a < 0, ~a, a))
    quotient = high_multiply(a << headroom, reciprocals()[b])
    return rescale(quotient, k.multiplier, k.shift - headroom - (bit_length(b) - 1))


_ON_QUANTIZED: dict[str, Callable[[Array, Array, Constants], Array]] = {
    "ADD": _add,
    "SUB": _subtract,
    "MUL": _multiply,
    "DIV": _divide,
    "SQUARED_DIFFERENCE": _square_difference,
    "PRELU": _prelu,
}


@CpuRef.prepare(_ON_QUANTIZED, QUANTIZED, fuses=FUSABLE)
def on_quantized(backend: CpuRef, node: Operation) -> Kernel:
    k, combine = constants(node), _ON_QUANTIZED[node.op]
    table = tables.table(node.fused) if node.fused else None

    def kernel(a: Array, b: Array) -> Array:
        steps = combine(a.astype(np.int64) - k.zero_a, b.astype(np.int64) - k.zero_b, k)
        codes: Array = np.clip(steps + k.zero_out, k.low, k.high).astype(a.dtype)
        return codes if table is None else table[codes]

    return kernel
