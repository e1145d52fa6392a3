"""Sums, products and extremes. Their loops see a tensor as (outer, terms, inner)."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.primitives import (
    Number,
    Scalar,
    add_in_any_order,
    clamp,
    elementwise,
    f64,
    i64,
    leading_zeros,
    rint,
    scalar,
)
from harness.backends.cpu_acc.kernels.casts import caster
from harness.backends.cpu_acc.kernels.fixed_point import rescale
from harness.backends.cpu_acc.kernels.loops import loop_name, unchanged
from harness.backends.cpu_acc.runtime.memory import allocate
from harness.backends.movement import compact
from harness.backends.quantized.reductions import product_scaling, sum_scaling
from harness.backends.reduction import MAXIMA, NARROW, WIDE, ReductionLayout, identity, layout_of
from harness.delegate import Kernel
from harness.delegate.kernels import QUANTIZED
from harness.model import Array, Operation

_SIZES = numba.int64, numba.int64


def loop_dtype(dtype: np.dtype[Any], narrow: bool) -> np.dtype[Any]:
    """Widens a dtype to one of the few that loops are compiled for. `narrow` keeps 8 and 16 bits."""
    if dtype.kind == "f":
        return np.dtype(np.float32)
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    return dtype if narrow and dtype.itemsize <= 2 else np.dtype(np.int64)


def by_blocks(
    backend: CpuAcc,
    node: Operation,
    x: Array,
    loop: Loop,
    rest: Callable[[ReductionLayout], tuple[Any, ...]],
    dtype: np.dtype[Any],
    result_dtype: np.dtype[Any] | None = None,
) -> Array:
    """Runs `loop(input, output, terms, inner, *rest(layout))` on ranges of the outer axis."""
    layout = layout_of(node, x.shape)
    y = allocate(layout.result_shape, dtype if result_dtype is None else result_dtype)
    values = caster(backend, x.dtype, dtype)(compact(backend, x.transpose(layout.order))).ravel()
    if y.size:
        backend.parallel_for(
            loop, layout.outer, x.size, values, y.ravel(), layout.terms, layout.inner, *rest(layout)
        )
    return caster(backend, y.dtype, node.output.dtype)(y)


@scalar
def _add(a: Number, b: Number) -> Number:
    return add_in_any_order(a, b)


@scalar
def _multiply(a: Number, b: Number) -> Number:
    return a * b


@scalar
def _larger(a: Number, b: Number) -> Number:
    return b if (b > a) | (b != b) else a


@scalar
def _smaller(a: Number, b: Number) -> Number:
    return b if (b < a) | (b != b) else a


@scalar
def _quotient(total: Number, count: Number) -> Number:
    return total / count


@scalar
def _truncated_quotient(total: Number, count: Number) -> Number:
    below = total // count
    return below + ((total < 0) & (below * count != total))


@scalar
def _requantized(total: Number, k: Any) -> Number:
    low, high, zero_in, zero_out, multiplier, shift = k
    total -= zero_in
    excess = max(33 - leading_zeros(abs(total)), 0)  # the bits beyond 32
    return clamp(rescale(total >> excess, multiplier, shift + excess) + zero_out, low, high)


@cache
def _fold_loop(combine: Scalar, finish: Scalar, dtype: np.dtype[Any], wide: Any, constants_type: Any) -> Loop:
    def loop(
        start: int, stop: int, x: Array, out: Array, terms: int, inner: int, first: Any, constants: Any
    ) -> None:
        elementwise()
        totals = np.empty(inner, wide)
        for row in range(start, stop):
            block, results = x[row * terms * inner :], out[row * inner :]
            if inner == 1:
                total = first
                for j in range(terms):
                    total = combine(total, wide(block[j]))
                results[0] = finish(total, constants)
                continue
            for i in range(inner):  # this way round it vectorizes across the results
                totals[i] = first
            for j in range(terms):
                run = block[j * inner :]
                for i in range(inner):
                    totals[i] = combine(totals[i], wide(run[i]))
            for i in range(inner):
                results[i] = finish(totals[i], constants)

    name, held = f"fold_{loop_name(combine, dtype)}{finish.__name__}", numba.from_dtype(np.dtype(wide))
    return compile_parallel(loop, name, source(dtype), target(dtype), *_SIZES, held, constants_type)


def _fold(
    backend: CpuAcc,
    node: Operation,
    combine: Scalar,
    wide: Any,
    finish: Scalar = unchanged,
    constants: Callable[[int], Any] = lambda _: None,
) -> Kernel:
    """Returns a kernel that reduces in the type `wide`. `constants(terms)` gives those of `finish`."""
    dtype = loop_dtype(node.output.dtype, narrow=node.op != "REDUCE_PROD")
    loop = _fold_loop(combine, finish, dtype, wide, numba.typeof(constants(1)))
    first = wide(identity(node.op, node.output.dtype))
    return lambda x, _: by_blocks(
        backend, node, x, loop, lambda layout: (first, constants(layout.terms)), dtype
    )


@CpuAcc.prepare(("MEAN", "SUM"), WIDE)
def prepare_sum(backend: CpuAcc, node: Operation) -> Kernel:
    is_mean = node.op == "MEAN"
    if node.output.dtype.kind == "f":
        return _fold(backend, node, _add, f64, _quotient, lambda terms: terms if is_mean else 1)
    return _fold(backend, node, _add, i64, _truncated_quotient, lambda terms: max(terms, 1) if is_mean else 1)


@CpuAcc.prepare(("MEAN", "SUM"), QUANTIZED)
def prepare_quantized_sum(backend: CpuAcc, node: Operation) -> Kernel:
    return _fold(backend, node, _add, i64, _requantized, lambda terms: tuple(sum_scaling(node, terms)))


@CpuAcc.prepare("REDUCE_PROD", (*WIDE, *NARROW))
def prepare_product(backend: CpuAcc, node: Operation) -> Kernel:
    return _fold(backend, node, _multiply, f64 if node.output.dtype.kind == "f" else i64)


@CpuAcc.prepare(("REDUCE_ANY", "REDUCE_ALL"), "bool")
@CpuAcc.prepare(("REDUCE_MAX", "REDUCE_MIN"), (*WIDE, *NARROW, *QUANTIZED))
def prepare_extreme(backend: CpuAcc, node: Operation) -> Kernel:
    held = loop_dtype(node.output.dtype, narrow=True).type
    return _fold(backend, node, _larger if node.op in MAXIMA else _smaller, held)


@cache
def _product_loop(dtype: np.dtype[Any]) -> Loop:
    def loop(
        start: int, stop: int, x: Array, out: Array, terms: int, inner: int, k: Any, gain: float, one: float
    ) -> None:
        low, high, zero_in, zero_out, multiplier, shift = k
        half = 1 << shift >> 1
        for i in range(start * inner, stop * inner):
            first, held, real, fits = i // inner * terms * inner + i % inner, 0, one, shift > 0
            for j in range(terms):
                factor = i64(x[first + j * inner]) - zero_in
                real *= factor * gain
                if fits:
                    held = (held * factor * multiplier + half) >> shift if j else factor
                    fits = abs(held) < 1 << 31
            steps = f64((held * multiplier + half) >> shift) if fits else rint(real) if real == real else 0.0
            out[i] = clamp(steps + zero_out, f64(low), f64(high))

    constants = numba.types.UniTuple(numba.int64, 6), numba.float64, numba.float64
    return compile_parallel(
        loop, f"quantized_product_{dtype}", source(dtype), target(dtype), *_SIZES, *constants
    )


@CpuAcc.prepare("REDUCE_PROD", ("qint8", "qint16"))
def prepare_quantized_product(backend: CpuAcc, node: Operation) -> Kernel:
    loop = _product_loop(node.output.dtype)
    return lambda x, _: by_blocks(backend, node, x, loop, lambda at: product_scaling(node, at.terms), x.dtype)
