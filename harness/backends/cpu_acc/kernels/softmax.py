"""The quantized SOFTMAX and LOG_SOFTMAX, and the two norms, in float64. Their loops see a tensor as rows."""

from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends import sampling
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.primitives import (
    add_in_any_order,
    clamp,
    f64,
    i64,
    sqrt,
)
from harness.backends.cpu_acc.kernels.casts import through_float32
from harness.backends.cpu_acc.kernels.fixed_point import rescale
from harness.backends.cpu_acc.kernels.pooling import INDEX, WIDE
from harness.backends.cpu_acc.kernels.row_scales import (
    bit_length,
    half_reciprocal,
    inverse_root,
    logarithm,
    normalized,
    shift_right,
    table_reciprocal,
)
from harness.backends.cpu_acc.runtime.memory import allocate, as_constant
from harness.backends.quantized.softmax import tables
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, QUANTIZED
from harness.model import Array, Operation

_FLOAT32 = np.dtype(np.float32)
_SMALLEST_NORM = sampling.SMALLEST_NORM


def _on_rows(backend: CpuAcc, node: Operation, loop: Loop, *constants: Any) -> Kernel:
    """Returns a kernel that runs a loop on the rows of the last axis. float16 is computed in float32."""
    is_half = node.type == "float16"

    def fill(x: Array, out: Array) -> None:
        rows, results = (each.reshape(-1, x.shape[-1]) for each in (x, out))
        backend.parallel_for(loop, len(rows), 3 * x.size, rows, results, *constants)

    kernel = sampling.filling(
        node, lambda shape, dtype: allocate(shape, _FLOAT32 if is_half else dtype), fill
    )
    return through_float32(backend, kernel) if is_half else kernel


@cache
def _quantized_softmax_loop(dtype: np.dtype[Any], result_dtype: np.dtype[Any], logarithmic: bool) -> Loop:
    interpolated, bits = dtype.itemsize == 2, 8 * result_dtype.itemsize
    low, high = int(np.iinfo(result_dtype).min), int(np.iinfo(result_dtype).max)

    def loop(start: int, stop: int, x: Array, out: Array, exp: Array, second: Array) -> None:
        for r in range(start, stop):
            row, result, top, total = x[r], out[r], -32768, 0
            for i in range(row.size):
                top = max(top, i64(row[i]))
            for i in range(row.size):
                total += exp[top - row[i]] if interpolated else shift_right(exp[top - row[i]], 12)
            if logarithmic:
                offset = logarithm(total)
                for i in range(row.size):
                    result[i] = clamp(shift_right(second[top - row[i]] - offset, 22) + high, low, high)
            elif interpolated:
                inverse, shift = table_reciprocal(total, second), bit_length(total) - 1
                for i in range(row.size):
                    result[i] = min(shift_right(exp[top - row[i]] * inverse, shift), high)
            else:
                inverse, shift = half_reciprocal(normalized(total)), bits - 11 - bit_length(total)
                for i in range(row.size):
                    result[i] = min(rescale(exp[top - row[i]], inverse, shift) + low, high)

    name = f"{'log_softmax' if logarithmic else 'softmax'}_{dtype}_{result_dtype}"
    return compile_parallel(
        loop, name, source(dtype, 2), target(result_dtype, 2), source(INDEX), source(INDEX)
    )


@CpuAcc.prepare(("SOFTMAX", "LOG_SOFTMAX"), QUANTIZED)
def prepare_quantized_softmax(backend: CpuAcc, node: Operation) -> Kernel:
    loop = _quantized_softmax_loop(node.inputs[0].dtype, node.output.dtype, node.op == "LOG_SOFTMAX")
    return _on_rows(backend, node, loop, *map(as_constant, tables(node)))


@cache
def _l2_loop() -> Loop:
    def loop(start: int, stop: int, x: Array, out: Array) -> None:
        for r in range(start, stop):
            row, result, total = x[r], out[r], 0.0
            for i in range(row.size):
                total = add_in_any_order(total, f64(row[i]) ** 2)
            inverse = 1 / clamp(sqrt(total), _SMALLEST_NORM, np.inf)
            for i in range(row.size):
                result[i] = row[i] * inverse

    return compile_parallel(loop, "l2", source(_FLOAT32, 2), target(_FLOAT32, 2))


@cache
def _quantized_l2_loop(dtype: np.dtype[Any]) -> Loop:
    # uint8 multiplies by 128 first, and so rounds differently.
    early, middle = (7, 128) if dtype == np.uint8 else (0, 0)

    def loop(start: int, stop: int, x: Array, out: Array, zero_point: int) -> None:
        for r in range(start, stop):
            row, result, total = x[r], out[r], 0
            for i in range(row.size):
                total += (row[i] - zero_point) ** 2
            inverse, shift = inverse_root(total)
            for i in range(row.size):
                steps = rescale((row[i] - zero_point) << early, inverse, 7 - early - shift)
                result[i] = clamp(steps, -128, 127) + middle

    return compile_parallel(loop, f"l2_{dtype}", source(dtype, 2), target(dtype, 2), numba.int64)


@CpuAcc.prepare("L2_NORMALIZATION", (*FLOATS, "qint8", "quint8"))
def prepare_l2_normalization(backend: CpuAcc, node: Operation) -> Kernel:
    if node.type in FLOATS:
        return _on_rows(backend, node, _l2_loop())
    return _on_rows(backend, node, _quantized_l2_loop(node.output.dtype), node.inputs[0].zero_point)


@cache
def _local_response_loop() -> Loop:
    def loop(start: int, stop: int, x: Array, out: Array, radius: int, k: Array) -> None:
        for r in range(start, stop):
            row = x[r]
            for i in range(row.size):
                total = 0.0
                for j in range(max(i - radius, 0), min(i + radius + 1, row.size)):
                    total += f64(row[j]) ** 2
                out[r, i] = row[i] * (k[0] + k[1] * total) ** -k[2]

    return compile_parallel(
        loop, "local_response", source(_FLOAT32, 2), target(_FLOAT32, 2), numba.int64, source(WIDE)
    )


@CpuAcc.prepare("LOCAL_RESPONSE_NORMALIZATION", FLOATS)
def prepare_local_response(backend: CpuAcc, node: Operation) -> Kernel:
    constants = np.array([node.options[name] for name in ("bias", "alpha", "beta")], WIDE)
    return _on_rows(backend, node, _local_response_loop(), node.options["radius"], as_constant(constants))
