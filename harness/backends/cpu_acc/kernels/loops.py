"""The loops that apply a scalar function to tensors."""

from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends.broadcast import geometry
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.primitives import (
    Number,
    Scalar,
    from_half,
    scalar,
    to_half,
)
from harness.backends.cpu_acc.kernels import broadcasting
from harness.backends.cpu_acc.kernels.elementwise_loop import map_elements
from harness.backends.cpu_acc.runtime.memory import allocate
from harness.delegate import Kernel
from harness.model import Array, Operation

Epilogue = tuple[Scalar, Any]  # a function of one result and of constants, and those constants


@scalar
def as_is(x: Number) -> Number:
    return x


@scalar
def unchanged(x: Number, _: None) -> Number:
    return x


def storage(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], Scalar, Scalar]:
    """Returns the dtype that numba sees, and the functions that load and store an element."""
    return (np.dtype(np.uint16), from_half, to_half) if dtype == np.float16 else (dtype, as_is, as_is)


def flat(array: Array) -> Array:
    """Returns the array as a loop sees it: with one axis, and with float16 as uint16."""
    return array.ravel().view(np.uint16) if array.dtype == np.float16 else array.ravel()


def loop_name(function: Scalar, dtype: np.dtype[Any]) -> str:
    return f"{function.__module__.rpartition('.')[2]}_{function.__name__}_{dtype}"


@cache
def _unary_loop(
    function: Scalar, dtype: np.dtype[Any], constants_type: Any, result_dtype: np.dtype[Any] | None = None
) -> Loop:
    (stored, load, _), (result, _, store) = storage(dtype), storage(result_dtype or dtype)
    each = map_elements(load, [function], store)

    def loop(start: int, stop: int, x: Array, out: Array, constants: Any) -> None:
        each(start, stop, (x,), out, (constants,))

    return compile_parallel(
        loop, f"{loop_name(function, dtype)}_{result_dtype}", source(stored), target(result), constants_type
    )


def unary(
    backend: CpuAcc,
    function: Scalar,
    dtype: np.dtype[Any],
    constants: Any,
    result_dtype: np.dtype[Any] | None = None,
) -> Kernel:
    """Returns a kernel that applies `function(x, constants)` to each element."""
    result_dtype = result_dtype or dtype
    loop = _unary_loop(function, dtype, numba.typeof(constants), result_dtype)

    def kernel(x: Array, out: Array | None = None) -> Array:
        result = allocate(x.shape, result_dtype) if out is None else out
        backend.parallel_for(loop, x.size, x.size, flat(x), flat(result), constants)
        return result

    return kernel


@cache
def _binary_loop(
    function: Scalar, finish: Scalar, dtype: np.dtype[Any], result_dtype: np.dtype[Any], *constants_types: Any
) -> Loop:
    (stored, load, _), (result, _, store) = storage(dtype), storage(result_dtype)
    each = map_elements(load, [function, finish], store)

    def loop(start: int, stop: int, a: Array, b: Array, out: Array, constants: Any, last: Any) -> None:
        each(start, stop, (a, b), out, (constants, last))

    name = f"{loop_name(function, dtype)}_{loop_name(finish, result_dtype)}"
    return compile_parallel(loop, name, source(stored), source(stored), target(result), *constants_types)


def binary(
    backend: CpuAcc,
    function: Scalar,
    dtype: np.dtype[Any],
    constants: Any,
    finish: Epilogue = (unchanged, None),
    result_dtype: np.dtype[Any] | None = None,
) -> Kernel:
    """Returns a kernel that applies `function(a, b, constants)` with broadcasting, and then `finish`."""
    result_dtype, last = result_dtype or dtype, finish[1]
    loop = _binary_loop(function, finish[0], dtype, result_dtype, numba.typeof(constants), numba.typeof(last))

    def kernel(a: Array, b: Array, out: Array | None = None) -> Array:
        shape, rows = geometry(a.shape, b.shape)
        result = allocate(shape, result_dtype) if out is None else out
        size, arguments = result.size, (flat(a), flat(b), flat(result), constants, last)
        if a.size == b.size == size:
            backend.parallel_for(loop, size, size, *arguments)
        else:
            backend.parallel_for(
                broadcasting.with_broadcasting(loop),
                size,
                size,
                a.itemsize,
                result.itemsize,
                rows,
                *arguments,
            )
        return result

    return kernel


def widened_binary(backend: CpuAcc, function: Scalar, node: Operation, constants: Any) -> Kernel:
    """Does what `binary` does, but first copies booleans and integers of up to 16 bits into int32.

    That lets the rare integer types use a wider type's loop, as each loop takes time to compile.
    """
    dtype, result = node.inputs[0].dtype, node.output.dtype
    if dtype.kind == "f" or dtype.itemsize >= 4:
        return binary(backend, function, dtype, constants, result_dtype=result)
    wide = np.dtype(np.int32)
    kernel = binary(backend, function, wide, constants, result_dtype=result if result.kind == "b" else wide)
    return lambda a, b: kernel(a.astype(wide), b.astype(wide)).astype(result, copy=False)
