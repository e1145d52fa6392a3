"""SVDF and LSTM's BASIC kernel in fixed point, and the matrix product that the full LSTM shares with them."""

from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends import recurrent
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_loop, source, target
from harness.backends.cpu_acc.jit.primitives import Number, clamp, i32, i64, scalar, u64
from harness.backends.cpu_acc.kernels.fixed_point import high_multiply, rescale
from harness.backends.cpu_acc.runtime.memory import allocate
from harness.backends.quantized import recurrent as fixed
from harness.delegate import Kernel
from harness.model import Array, Operation

I16, I32 = np.dtype(np.int16), np.dtype(np.int32)


@scalar
def saturate(x: Number, bits: Number) -> Number:
    return clamp(i64(x), -(1 << bits - 1), (1 << bits - 1) - 1)


@scalar
def shift_right(x: Number, shift: Number) -> Number:
    magnitude = abs(x) + (1 << shift - 1) >> shift
    return -magnitude if x < 0 else magnitude


@scalar
def dot(codes: Array, zero_point: Number, weights: Array, weights_zero: Number, bias: Number) -> Number:
    total = i64(bias)
    for i in range(codes.size):
        total += i32(i32(codes[i] - zero_point) * i32(weights[i] - weights_zero))
    return saturate(total, 32)


@cache
def _svdf_loop(held: np.dtype[Any], constants_type: Any) -> Loop:
    def loop(x: Array, feature: Array, time: Array, bias: Array, state: Array, y: Array, k: Any) -> None:
        (to_state, to_output), x_zero, y_zero, zero, bits = k
        rank, memory = time.shape[0] // y.shape[1], time.shape[1]
        for row in range(x.shape[0]):
            for unit in range(y.shape[1]):
                total = i64(bias[unit]) if bias.size else 0
                for at in range(unit * rank, unit * rank + rank if memory else 0):
                    newest = saturate(rescale(dot(x[row], x_zero, feature[at], 0, 0), *to_state) + zero, bits)
                    history = state[row, at * memory :]
                    for age in range(u64(memory - 1)):
                        history[age] = value = history[age + u64(1)]
                        total += i32(i32(value - zero) * i32(time[at, age]))
                    history[memory - 1] = newest
                    total += (newest - zero) * time[at, memory - 1]
                y[row, unit] = saturate(rescale(i64(i32(total)), *to_output) + y_zero, 8)  # the sum wraps

    i8 = np.dtype(np.int8)
    arrays = source(i8, 2), source(i8, 2), source(held, 2), source(I32), target(held, 2), target(i8, 2)
    return compile_loop(loop, "svdf_integer", *arrays, constants_type)


@CpuAcc.prepare("SVDF", "qint8")
def prepare_svdf(backend: CpuAcc, node: Operation) -> Kernel:
    held = node.inputs[-1]
    zero_points = (each.zero_point for each in (node.inputs[0], node.output, held))
    constants = fixed.svdf_multipliers(node), *zero_points, 8 * held.dtype.itemsize
    loop, no_bias = _svdf_loop(held.dtype, numba.typeof(constants)), np.empty(0, I32)

    def kernel(x: Array, feature: Array, time: Array, bias: Array | None, state: Array) -> Array:
        y = allocate((len(x), len(time) // node.options["rank"]), np.int8)
        loop(
            *map(np.ascontiguousarray, (x, feature, time, no_bias if bias is None else bias)),
            state,
            y,
            constants,
        )
        return y

    return kernel


@scalar
def _times(a: Number, b: Number) -> Number:
    return i64(a) * b + (1 << 14) >> 15


@cache
def _basic_loop(constants_type: Any) -> Loop:
    def loop(joined: Array, weights: Array, bias: Array, y: Array, c: Array, gates: Array, k: Any) -> None:
        ((left, multiplier, right), weights_zero, logistic, tanh), n = k, c.shape[1]
        for row in range(c.shape[0]):
            z = gates[row]
            for j in range(4 * n):
                total = dot(joined[row], 128, weights[j], weights_zero, bias[j])
                total = high_multiply(saturate(total << left, 32), multiplier)
                z[j] = saturate(total + (1 << right >> 1) >> right, 16)
            for j in range(n):
                added = shift_right(_times(logistic[z[j] + 32768], tanh[z[n + j] + 32768]), 4)
                c[row, j] = cell = saturate(added + _times(logistic[z[2 * n + j] + 32768], c[row, j]), 16)
                hidden = _times(logistic[z[3 * n + j] + 32768], tanh[saturate(2 * cell, 16) + 32768])
                y[row, j] = saturate(shift_right(hidden, 8), 8) + 128

    u8 = np.dtype(np.uint8)
    arrays = source(u8, 2), source(u8, 2), source(I32), target(u8, 2), target(I16, 2), target(I16, 2)
    return compile_loop(loop, "basic_lstm_integer", *arrays, constants_type)


@CpuAcc.prepare("LSTM", "quint8", where={"kernel_type": "BASIC"})
def prepare_basic_lstm(backend: CpuAcc, node: Operation) -> Kernel:
    constants = (
        fixed.basic_multiplier(node),
        node.inputs[2].zero_point,
        fixed.logistic_table(),
        fixed.tanh_table(12),
    )
    loop = _basic_loop(numba.typeof(constants))

    def kernel(x: Array, h: Array, weights: Array, bias: Array, c: Array) -> list[Array]:
        joined = np.ascontiguousarray(np.concatenate([x, h], 1))
        y, cell, gates = np.empty(h.shape, h.dtype), c.copy(), np.empty((len(x), len(bias)), I16)
        loop(joined, np.ascontiguousarray(weights), np.ascontiguousarray(bias), y, cell, gates, constants)
        return recurrent.with_basic_state(node, h, c, [y, cell, joined, gates])

    return kernel
