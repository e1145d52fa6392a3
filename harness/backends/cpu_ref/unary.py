"""Functions of one input."""

import math
from collections.abc import Callable

import numpy as np

from harness.backends import fused
from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.quantized import tables
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, INTEGERS, QUANTIZED
from harness.model import Array, Operation

Real = Callable[[Operation, Array], Array]
_FUNCTIONS: dict[str, Real] = {}


def rounded(result: Array, node: Operation, out: Array | None) -> Array:
    """In the output's dtype, and in `out` if there is one."""
    if out is None:
        return np.asarray(result).astype(node.outputs[0].dtype)
    out[...] = result
    return out


def activated(node: Operation, result: Array) -> Array:
    """After the node's own activation, or the one that is folded into it."""
    step = fused.last_step(node)
    return _FUNCTIONS.get(fused.activation(step), clamp)(step, result)


def real(*ops: str) -> Callable[[Real], Real]:
    """Adds a float kernel that is written for float64."""

    def add(function: Real) -> Real:
        @CpuRef.kernel(ops, FLOATS, in_place=True)
        def kernel(node: Operation, x: Array, out: Array | None) -> Array:
            return rounded(function(node, x.astype(np.float64)), node, out)

        _FUNCTIONS.update(dict.fromkeys(ops, function))
        return function

    return add


def _add_numpy_function(op: str, function: Callable[[Array], Array], on_integers: bool = False) -> None:
    real(op)(lambda _, x: function(x))
    if on_integers:
        CpuRef.kernel(op, INTEGERS)(lambda _, x: function(x))


_add_numpy_function("ABS", np.absolute, on_integers=True)
_add_numpy_function("NEG", np.negative, on_integers=True)
_add_numpy_function("SIGN", np.sign, on_integers=True)
CpuRef.kernel("NEG", "int64")(lambda _, x: np.negative(x))
CpuRef.kernel("SIGN", "float64")(lambda _, x: np.sign(x))
_add_numpy_function("CEIL", np.ceil)
_add_numpy_function("FLOOR", np.floor)
_add_numpy_function("ROUND", np.round)
_add_numpy_function("SQUARE", np.square)
_add_numpy_function("SQRT", np.sqrt)
_add_numpy_function("RSQRT", lambda x: np.reciprocal(np.sqrt(x)))
_add_numpy_function("EXP", np.exp)
_add_numpy_function("LOG", np.log)
_add_numpy_function("SIN", np.sin)
_add_numpy_function("COS", np.cos)
_add_numpy_function("TAN", np.tan)
_add_numpy_function("TANH", np.tanh)
_add_numpy_function("IDENTITY", np.positive)


@real("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
def clamp(node: Operation, x: Array) -> Array:
    low, high = fused.real_limits(node)
    x = x if low == -math.inf else np.maximum(x, low)
    return x if high == math.inf else np.minimum(x, high)


@real("LEAKY_RELU")
def leaky_relu(node: Operation, x: Array) -> Array:
    return np.where(x < 0, x * node.options["alpha"], x)


def _sigmoid(x: Array) -> Array:
    decay = np.exp(-np.abs(x))
    return np.where(x < 0, decay, 1) / (1 + decay)


@real("LOGISTIC")
def logistic(node: Operation, x: Array) -> Array:
    return _sigmoid(x)


@real("ELU")
def elu(node: Operation, x: Array) -> Array:
    return np.where(x < 0, np.expm1(x), x)


@real("SELU")
def selu(node: Operation, x: Array) -> Array:
    return np.where(x < 0, np.expm1(x) * node.options["alpha"], x) * node.options["gamma"]


@real("SOFTSIGN")
def softsign(node: Operation, x: Array) -> Array:
    x = np.clip(x, -1e30, 1e30)  # the result has long been 1 there, and inf / inf would be NaN
    return x / (np.abs(x) + 1)


@real("HARD_SWISH")
def hard_swish(node: Operation, x: Array) -> Array:
    return np.select([x <= -3, x >= 3], [0, x], x * (x + 3) / 6)


@real("GELU")
def gelu(node: Operation, x: Array) -> Array:
    x = np.maximum(x, -40)  # the result is 0 from here down, and -inf * 0 would be NaN
    if node.options["approximate"]:
        return x * _sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x))
    tails = np.fromiter(map(math.erfc, np.ravel(-x * math.sqrt(0.5)).tolist()), np.float64)
    return x * tails.reshape(x.shape) / 2


@CpuRef.prepare(tables.OPERATORS, QUANTIZED)
def look_up(backend: CpuRef, node: Operation) -> Kernel:
    table = tables.table(node)
    return lambda x: table[x]  # a negative index counts from the end, just as its bits say
