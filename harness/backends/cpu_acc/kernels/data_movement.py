"""Registers the operators that only move data, and computes SELECT and the rescaling in CONCATENATION."""

from functools import cache
from typing import Any

import numpy as np

from harness.backends import concatenation, movement
from harness.backends.broadcast import SELECTS, condition_shape
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.primitives import Number, clamp, f32, i32, nearest, scalar, u64
from harness.backends.cpu_acc.kernels import loops
from harness.backends.cpu_acc.runtime.memory import allocate
from harness.delegate import Kernel
from harness.delegate.kernels import ANY_TYPE
from harness.model import Array, Operation

movement.add_to(CpuAcc)


@cache
def _select_loop(bits: np.dtype[Any]) -> Loop:
    def loop(start: int, stop: int, condition: Array, a: Array, b: Array, out: Array) -> None:
        for i in range(u64(start), u64(stop)):
            left, right = a[i], b[i]
            out[i] = left if condition[i] else right

    return compile_parallel(loop, "select", source(np.dtype(bool)), source(bits), source(bits), target(bits))


@CpuAcc.prepare(SELECTS, ANY_TYPE)
def prepare_select(backend: CpuAcc, node: Operation) -> Kernel:
    bits = np.dtype(f"u{node.output.dtype.itemsize}")
    loop = _select_loop(bits)

    def kernel(condition: Array, a: Array, b: Array) -> Array:
        condition = condition.reshape(condition_shape(node, condition.shape, a.ndim))
        shape = np.broadcast_shapes(condition.shape, a.shape, b.shape)
        condition, a, b = (
            movement.compact(backend, np.broadcast_to(each, shape)) for each in (condition, a, b)
        )
        result = allocate(shape, a.dtype)
        arrays = (each.ravel().view(bits) for each in (a, b, result))
        backend.parallel_for(loop, result.size, result.size, condition.ravel(), *arrays)
        return result

    return kernel


@scalar
def rescale(x: Number, constants: Any) -> Number:
    gain, bias, zero_point = constants
    return nearest(clamp(f32(x) * gain + bias, -zero_point, f32(255) - zero_point)) + i32(zero_point)


def rescaler(backend: CpuAcc, rescaling: concatenation.Rescaling) -> Kernel:
    """Rescales an input of CONCATENATION whose quantization differs from the output's."""
    return loops.unary(backend, rescale, np.dtype(np.uint8), tuple(rescaling))


concatenation.add_to(CpuAcc, rescaler)
