"""SVDF in float32, and the matrix product, float or dynamic-range, that the LSTMs share with it."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from harness.backends import recurrent
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_loop, source, target
from harness.backends.cpu_acc.jit.primitives import (
    Number,
    clamp,
    f32,
    f64,
    fma,
    round_half_away,
    scalar,
)
from harness.backends.cpu_acc.kernels.functions import tanh
from harness.backends.cpu_acc.kernels.recurrent_state import all_constant, packed_once
from harness.backends.cpu_acc.runtime.memory import allocate
from harness.backends.recurrent import EXACT, SYMMETRIC, Activation
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS
from harness.model import Array, Operation, Tensor

_F32 = np.dtype(np.float32)
_TINY = float(np.finfo(np.float32).tiny)


class Matrix(NamedTuple):
    columns: Array  # transposed, so that the inner loop runs along the results and needs no reduction
    scales: Array  # for each result
    rounding: int


def packed_matrix(node: Operation, parts: Sequence[Array | None], tensors: Sequence[Tensor | None]) -> Matrix:
    """Joins the gates' weights into one transposed matrix. Vectors become a single row."""
    rows = recurrent.joined(parts, _F32)
    scales = np.array([recurrent.weight_scale(each) for each in tensors], _F32).repeat(
        len(rows) // len(parts)
    )
    return Matrix(np.array(np.atleast_2d(rows.T), order="C"), scales, recurrent.rounding(node, tensors[-1]))


@scalar
def multiply(vector: Array, matrix: Matrix, out: Array) -> None:
    step, zero, inverse = 1.0, 0.0, f32(1)
    if matrix.rounding != EXACT:
        low = high = 0.0
        for value in vector:
            low, high = min(low, f64(value)), max(high, f64(value))
        step = max(high, -low) / 127 if matrix.rounding == SYMMETRIC else (high - low) / 255
        step = 1.0 if step < _TINY else step
        zero = 0.0 if matrix.rounding == SYMMETRIC else round_half_away(-128 - low / step)
        inverse = f32(1 / step) if matrix.rounding == SYMMETRIC else f32(1) / f32(step)
    for j in range(out.size):
        out[j] = 0
    for i in range(vector.size):
        value, column = vector[i], matrix.columns[i]
        if matrix.rounding != EXACT:
            value = f32(clamp(round_half_away(f32(zero) + value * inverse), -128.0, 127.0) - zero)
        for j in range(out.size):
            out[j] = fma(value, column[j], out[j])
    for j in range(out.size):
        out[j] *= matrix.scales[j] * f32(step)


@scalar
def activated(x: Number, activation: Activation) -> Number:
    return tanh(x) if activation.is_tanh else clamp(x, f32(activation.low), f32(activation.high))


@cache
def _svdf_loop(*constants: Any) -> Loop:
    def loop(x: Array, time: Array, bias: Array, state: Array, y: Array, feature: Matrix, rest: Any) -> None:
        (activation, time_scale), (filters, memory) = rest, time.shape
        rank, newest = filters // y.shape[1], np.empty(filters, np.float32)
        for row in range(x.shape[0]):
            multiply(x[row], feature, newest)
            for unit in range(y.shape[1]):
                total = 0.0
                for at in range(unit * rank, unit * rank + rank):
                    history = state[row, at * memory :]
                    for age in range(memory):
                        history[age] = history[age + 1] if age + 1 < memory else newest[at]
                        total += f64(history[age]) * time[at, age]
                y[row, unit] = activated(
                    f32(total * time_scale + (bias[unit] if bias.size else 0)), activation
                )

    arrays = source(_F32, 2), source(_F32, 2), source(_F32), target(_F32, 2), target(_F32, 2)
    return compile_loop(loop, "svdf_float", *arrays, *constants)


@CpuAcc.prepare("SVDF", FLOATS)
def prepare_svdf(backend: CpuAcc, node: Operation) -> Kernel:
    rest = recurrent.activation(node), recurrent.weight_scale(node.inputs[2])
    loop = _svdf_loop(numba.typeof(all_constant(packed_matrix(node, [None], [None]))), numba.typeof(rest))

    def pack(feature: Array, time: Array, bias: Array | None) -> tuple[Any, ...]:
        return packed_matrix(node, [feature], node.inputs[1:2]), *(
            recurrent.joined([v], _F32) for v in (time, bias)
        )

    packed = packed_once(node.inputs[1:-1], pack)

    def kernel(x: Array, feature: Array, time: Array, bias: Array | None, state: Array) -> Array:
        matrix, *weights = packed(feature, time, bias)
        y, wide = allocate((len(x), len(time) // node.options["rank"]), _F32), state.astype(_F32, copy=False)
        loop(np.ascontiguousarray(x, _F32), *weights, wide, y, matrix, rest)
        if wide is not state:
            state[...] = wide
        return y.astype(x.dtype, copy=False)

    return kernel
