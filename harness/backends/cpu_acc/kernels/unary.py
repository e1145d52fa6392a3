"""Computes the operators of one input. Each function takes the element and the node's constants."""

from collections.abc import Callable
from typing import Any

from harness.backends import fused
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit import primitives
from harness.backends.cpu_acc.jit.primitives import Number, Scalar, f32, scalar
from harness.backends.cpu_acc.jit.staging import Value, any_width
from harness.backends.cpu_acc.kernels import (
    code_tables,
    double_functions,
    fast_functions,
    floats,
    functions,
    loops,
)
from harness.backends.cpu_acc.kernels.loops import Epilogue
from harness.backends.quantized import tables
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, INTEGERS, QUANTIZED, Names
from harness.model import Operation, Options


def kernel(
    ops: Names,
    types: Names = FLOATS,
    constants: Callable[[Operation], Any] = lambda _: None,
    where: Options | None = None,
    compiled: Callable[[Scalar], Scalar] = scalar,
) -> Callable[[Scalar], Scalar]:
    def add(function: Scalar) -> Scalar:
        @CpuAcc.prepare(ops, types, where=where, in_place=True)
        def prepare(backend: CpuAcc, node: Operation) -> Kernel:
            return loops.unary(backend, _chosen(backend, function), node.output.dtype, constants(node))

        return compiled(function)

    return add


def _chosen(backend: CpuAcc, function: Scalar) -> Scalar:
    return _FAST.get(function, function) if backend.fast_math else function


def float_limits(node: Operation) -> tuple[Number, ...]:
    return tuple(map(f32, fused.real_limits(node)))


@kernel(("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"), constants=float_limits)
def clamp(x: Number, limits: Any) -> Number:
    return primitives.clamp(x, limits[0], limits[1])


@kernel("LEAKY_RELU", constants=lambda node: f32(node.options["alpha"]))
def leaky_relu(x: Number, alpha: Number) -> Number:
    return x * alpha if x < 0 else x


@kernel("LOGISTIC", compiled=any_width)
def logistic(x: Value, _: None) -> Value:
    return functions.logistic(x)


@kernel("TANH", compiled=any_width)
def tanh(x: Value, _: None) -> Value:
    return functions.tanh(x)


@kernel("ELU", compiled=any_width)
def elu(x: Value, _: None) -> Value:
    return (floats.bits(x) < 0).choose(functions.expm1(x), x)  # the sign bit needs no comparison


def selu_slopes(node: Operation) -> tuple[float, float]:
    return node.options["gamma"], node.options["alpha"] * node.options["gamma"]


@kernel("SELU", constants=lambda node: tuple(map(f32, selu_slopes(node))))
def selu(x: Number, slopes: Any) -> Number:
    negative = functions.expm1(x) * slopes[1]
    return negative if x < 0 else x * slopes[0]


@kernel("SOFTSIGN")
def softsign(x: Number, _: None) -> Number:
    x = primitives.clamp(x, f32(-1e30), f32(1e30))  # or infinity would give NaN
    return x / (f32(1) + primitives.fabs(x))


@kernel("IDENTITY")
def identity(x: Number, _: None) -> Number:
    return x


@kernel("HARD_SWISH", compiled=any_width)
def hard_swish(x: Value, _: None) -> Value:
    x = floats.at_least(x, -3)
    return x * floats.at_most((x + 3) * (1 / 6), 1)


@kernel("GELU", where={"approximate": False}, compiled=any_width)
def gelu_erf(x: Value, _: None) -> Value:
    return functions.gelu_erf(x)


@kernel("GELU", where={"approximate": True})
def gelu_tanh(x: Number, _: None) -> Number:
    return double_functions.gelu_tanh(x)


@kernel("ABS", FLOATS + INTEGERS)
def absolute(x: Number, _: None) -> Number:
    return abs(x)


@kernel("NEG", (*FLOATS, *INTEGERS, "int64"))
def negative(x: Number, _: None) -> Number:
    return -x


@kernel("SIGN", (*FLOATS, *INTEGERS, "float64"))
def sign(x: Number, _: None) -> Number:
    return f32(1) if x > 0 else (f32(-1) if x < 0 else f32(x))


@kernel("CEIL")
def ceil(x: Number, _: None) -> Number:
    return primitives.ceil(x)


@kernel("FLOOR")
def floor(x: Number, _: None) -> Number:
    return primitives.floor(x)


@kernel("ROUND")
def round_to_even(x: Number, _: None) -> Number:
    return primitives.rint(x)


@kernel("SQUARE")
def square(x: Number, _: None) -> Number:
    return x * x


@kernel("SQRT", compiled=any_width)
def sqrt(x: Value, _: None) -> Value:
    return functions.root(x)


@kernel("RSQRT")
def rsqrt(x: Number, _: None) -> Number:
    return f32(1) / primitives.sqrt(x)


@kernel("EXP", compiled=any_width)
def exp(x: Value, _: None) -> Value:
    return functions.exp(x)


@kernel("LOG", compiled=any_width)
def log(x: Value, _: None) -> Value:
    return functions.log(x)


@kernel("SIN", "float32", compiled=any_width)
def sin(x: Value, _: None) -> Value:
    return functions.sin(x)


@kernel("COS", "float32", compiled=any_width)
def cos(x: Value, _: None) -> Value:
    return functions.cos(x)


@kernel("TAN", "float32", compiled=any_width)
def tan(x: Value, _: None) -> Value:
    return functions.tan(x)


# No float16 is a large angle. Without a call to the C library for those, LLVM can vectorize these loops.


@kernel("SIN", "float16", compiled=any_width)
def half_sin(x: Value, _: None) -> Value:
    return functions.moderate_sin(x)


@kernel("COS", "float16", compiled=any_width)
def half_cos(x: Value, _: None) -> Value:
    return functions.moderate_cos(x)


@kernel("TAN", "float16", compiled=any_width)
def half_tan(x: Value, _: None) -> Value:
    return functions.moderate_tan(x)


@CpuAcc.prepare(tables.OPERATORS, QUANTIZED, in_place=True)
def prepare_table(backend: CpuAcc, node: Operation) -> Kernel:
    return code_tables.of_one(backend, tables.table(node))


_FAST: dict[Scalar, Scalar] = {
    exp: fast_functions.fast_exp,
    log: fast_functions.fast_log,
    logistic: fast_functions.fast_logistic,
    tanh: fast_functions.fast_tanh,
}
_NONLINEAR = {"LOGISTIC": logistic, "TANH": tanh, "HARD_SWISH": hard_swish}


def activation(backend: CpuAcc, node: Operation) -> Epilogue:
    """Returns the last step of a float kernel: the node's own activation, or one that is fused into it."""
    step = fused.last_step(node)
    function = _NONLINEAR.get(fused.activation(step))
    return (_chosen(backend, function), None) if function else (clamp, float_limits(step))
