"""The loops that apply a scalar function to tensors."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends.broadcast import geometry
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.compiler import Loop, compile_loop, source, target
from harness.backends.cpu_acc.primitives import Number, from_half, scalar, to_half
from harness.delegate import Kernel
from harness.model import Array

Scalar = Callable[..., Number]


@scalar
def _as_is(x: Number) -> Number:
    return x


def _storage(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], Scalar, Scalar]:
    """The dtype that numba sees, and the conversions from and to it."""
    return (np.dtype(np.uint16), from_half, to_half) if dtype == np.float16 else (dtype, _as_is, _as_is)


def _flat(array: Array, stored: np.dtype[Any]) -> Array:
    return array.ravel().view(stored)


def _name(function: Scalar, dtype: np.dtype[Any]) -> str:
    return f"{function.__module__.rpartition('.')[2]}_{function.__name__}_{dtype}"


@cache
def _unary_loop(function: Scalar, dtype: np.dtype[Any], constants_type: Any) -> Loop:
    stored, load, store = _storage(dtype)

    def loop(x: Array, out: Array, constants: Any) -> None:
        for i in range(out.size):
            out[i] = store(function(load(x[i]), constants))

    return compile_loop(loop, _name(function, dtype), source(stored), target(stored), constants_type)


@cache
def _patch_loop(applies: Scalar, function: Scalar, dtype: np.dtype[Any]) -> Loop:
    stored, load, store = _storage(dtype)

    def loop(x: Array, out: Array) -> None:
        found = False
        for i in range(out.size):  # this search vectorizes, and as a rule finds nothing
            found |= applies(load(x[i]))
        if found:
            for i in range(out.size):
                if applies(load(x[i])):
                    out[i] = store(function(load(x[i])))

    return compile_loop(loop, _name(function, dtype), source(stored), target(stored))


def unary(
    backend: CpuAcc,
    function: Scalar,
    dtype: np.dtype[Any],
    constants: Any,
    rare: tuple[Scalar, Scalar] | None = None,
) -> Kernel:
    """A kernel of `function(x, constants)`. `rare` is (a test, a slow function) for inputs out of reach."""
    stored = _storage(dtype)[0]
    loop = _unary_loop(function, dtype, numba.typeof(constants))
    patch = _patch_loop(*rare, dtype) if rare else None

    def kernel(x: Array) -> Array:
        result = np.empty(x.shape, dtype)
        flat_x, flat_result = _flat(x, stored), _flat(result, stored)

        def work(start: int, stop: int) -> None:
            loop(flat_x[start:stop], flat_result[start:stop], constants)
            if patch:
                patch(flat_x[start:stop], flat_result[start:stop])

        backend.split(result.size, work)
        return result

    return kernel


@cache
def _binary_loop(function: Scalar, dtype: np.dtype[Any], constants_type: Any) -> Loop:
    stored, load, store = _storage(dtype)

    def loop(a: Array, b: Array, out: Array, rows: Array, start: int, stop: int, constants: Any) -> None:
        length, step_a, step_b = rows[0, 0], rows[0, 1], rows[0, 2]
        while start < stop:  # one run along the innermost dimension at a time
            rest, at_a, at_b = start, 0, 0
            for row in range(rows.shape[0]):
                rest, position = divmod(rest, rows[row, 0])
                at_a, at_b = at_a + position * rows[row, 1], at_b + position * rows[row, 2]
            count = min(length - start % length, stop - start)
            left, right, run = a[at_a:], b[at_b:], out[start:]
            if step_a and step_b:
                for i in range(count):
                    run[i] = store(function(load(left[i]), load(right[i]), constants))
            elif step_a:
                fixed = load(right[0])
                for i in range(count):
                    run[i] = store(function(load(left[i]), fixed, constants))
            else:
                fixed = load(left[0])
                for i in range(count):
                    run[i] = store(function(fixed, load(right[i]), constants))
            start += count

    arrays = source(stored), source(stored), target(stored), source(np.dtype(np.int64), 2)
    return compile_loop(loop, _name(function, dtype), *arrays, numba.int64, numba.int64, constants_type)


def binary(backend: CpuAcc, function: Scalar, dtype: np.dtype[Any], constants: Any) -> Kernel:
    """A kernel of `function(a, b, constants)`, with broadcasting."""
    stored = _storage(dtype)[0]
    loop = _binary_loop(function, dtype, numba.typeof(constants))

    def kernel(a: Array, b: Array) -> Array:
        shape, rows = geometry(a.shape, b.shape)
        result = np.empty(shape, dtype)
        arrays = _flat(a, stored), _flat(b, stored), _flat(result, stored)
        backend.split(result.size, lambda start, stop: loop(*arrays, rows, start, stop, constants))
        return result

    return kernel
