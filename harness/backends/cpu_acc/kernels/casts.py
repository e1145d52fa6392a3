"""CAST. Most types go through int64 or float64, so that 121 pairs need only two dozen loops."""

from typing import Any

import numpy as np

from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.primitives import (
    Number,
    Scalar,
    bits32,
    f32,
    f64,
    fabs,
    from_bits32,
    i32,
    i64,
    scalar,
)
from harness.backends.cpu_acc.kernels import loops
from harness.backends.cpu_acc.runtime.memory import allocate
from harness.delegate import Kernel
from harness.delegate.kernels import ANY_TYPE, SUB_BYTE
from harness.model import Array, Operation

INT64, FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, ("i8", "f2", "f4", "f8"))
_BLOCK = 1 << 15  # elements: few enough that the wide values stay in the cache


@scalar
def is_nonzero(x: Number, _: None) -> Number:
    return x != 0


@scalar
def truncate(x: Number, limits: Any) -> Number:
    """Rounds towards 0 and saturates. NaN becomes the highest value."""
    low, high = limits
    return low if x <= f64(low) else i64(x) if x < f64(high) else high


@scalar
def round_to_odd(x: Number, _: None) -> Number:
    """Rounds to float32 with an odd last bit if inexact, so that rounding again to float16 is correct."""
    near = f32(x)
    towards_zero = bits32(near) - (fabs(f64(near)) > fabs(f64(x)))
    return near if f64(near) == x or x != x else from_bits32(i32(towards_zero | 1))


def widest(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return FLOAT64 if dtype.kind == "f" else INT64


def _steps(backend: CpuAcc, old: np.dtype[Any], new: np.dtype[Any]) -> list[Kernel]:
    def step(function: Scalar, source: np.dtype[Any], result: np.dtype[Any], k: Any = None) -> list[Kernel]:
        needed = source != result or function is not loops.unchanged
        return [loops.unary(backend, function, source, k, result_dtype=result)] if needed else []

    if {old, new} == {FLOAT16, FLOAT32} or (
        new == FLOAT32 and old.name in ("int8", "uint8")
    ):  # the most common
        return step(loops.unchanged, old, new)
    wide = widest(old)
    steps = step(loops.unchanged, old, wide)
    if new.kind == "b":
        return steps + step(is_nonzero, wide, new)
    if new.kind == "f":
        return steps + step(round_to_odd if new == np.float16 else loops.unchanged, wide, new)
    if old.kind == "f":
        steps += step(truncate, wide, INT64, (i64(np.iinfo(new).min), i64(np.iinfo(new).max)))
    return steps + step(loops.unchanged, INT64, np.dtype(f"i{new.itemsize}"))  # the low bits have no sign


def caster(backend: CpuAcc, old: np.dtype[Any], new: np.dtype[Any]) -> Kernel:
    if old == new:
        return lambda x: x
    if not (steps := _steps(backend, old, new)):
        return lambda x: x.view(new)

    def kernel(x: Array) -> Array:
        y = allocate(x.shape, new)
        values, out = x.reshape(-1), y.reshape(-1).view(f"i{new.itemsize}" if new.kind in "iu" else new)
        block = _BLOCK if len(steps) > 1 else max(y.size, 1)
        for at in range(0, y.size, block):
            part = values[at : at + block]
            for step in steps[:-1]:
                part = step(part)
            steps[-1](part, out[at : at + block])
        return y

    return kernel


@CpuAcc.prepare("CAST", (*ANY_TYPE, *SUB_BYTE), weight_formats=True)
def prepare_cast(backend: CpuAcc, node: Operation) -> Kernel:
    if "complex64" in (node.type, node.output.type):
        return lambda x: x.real.astype(node.output.dtype)
    return caster(backend, node.inputs[0].dtype, node.output.dtype)


def through_float32(backend: CpuAcc, kernel: Kernel) -> Kernel:
    """Makes a float16 kernel from one whose first input and whose result are float32."""
    widen, narrow = caster(backend, FLOAT16, FLOAT32), caster(backend, FLOAT32, FLOAT16)
    return lambda x, *rest: narrow(kernel(widen(x), *rest))
