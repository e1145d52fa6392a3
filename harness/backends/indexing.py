"""Kernels that only index or report shapes, written once over `backend.xp`.

They trust their indices, which the operator's `check_values` has seen.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from harness.backends.quantized.conversions import channel_table, run_length
from harness.delegate import Kernel, KernelBackend
from harness.delegate.kernels import ANY_TYPE, SUB_BYTE
from harness.model import Operation, Shape
from harness.ops import OPERATORS
from harness.ops.checks import is_nonzero
from harness.ops.embedding_lookup import EMBEDDING_LOOKUP
from harness.ops.gather import gather_axes
from harness.ops.shared.indexing import flat_places

# (backend, stored values, channel table, elements for each of its rows, dtype) -> real values
Dequantize = Callable[[Any, Any, Any, int, np.dtype[Any]], Any]
TYPES = (*ANY_TYPE, *SUB_BYTE)


def output_shape(node: Operation, *inputs: Any) -> Shape:
    return OPERATORS[node.op].output_shapes(node, [x.shape for x in inputs])[0]


def _gather(backend: KernelBackend, node: Operation, x: Any, indices: Any) -> Any:
    xp, shape = backend.xp, output_shape(node, x, indices)
    if 0 in shape:
        return xp.empty(shape, x.dtype)
    batch, axis = gather_axes(node, x.shape, indices.shape)
    batches, outer = math.prod(x.shape[:batch]), math.prod(x.shape[batch:axis])
    x, indices = x.reshape(batches, outer, x.shape[axis], -1), indices.reshape(batches, 1, -1)
    if batches == 1:
        return x.take(indices.ravel(), axis=2).reshape(shape)
    picked = x[xp.arange(batches).reshape(-1, 1, 1), xp.arange(outer).reshape(-1, 1), indices]
    return xp.ascontiguousarray(picked).reshape(shape)


def _gather_nd(backend: KernelBackend, node: Operation, x: Any, indices: Any) -> Any:
    xp, shape, depth = backend.xp, output_shape(node, x, indices), indices.shape[-1]
    if 0 in shape:
        return xp.empty(shape, x.dtype)
    if depth == 0:
        return xp.broadcast_to(x, shape).copy()
    rows = indices.reshape(-1, depth)
    return xp.ascontiguousarray(x[tuple(rows[:, axis] for axis in range(depth))]).reshape(shape)


def _rows(backend: KernelBackend, ids: Any, table: Any) -> Any:
    shape = (ids.size, *table.shape[1:])
    return backend.xp.empty(shape, table.dtype) if 0 in shape else table.take(ids, axis=0)


def lookup(
    dequantize: Dequantize, take: Callable[..., Any], backend: KernelBackend, node: Operation
) -> Kernel:
    """Prepares EMBEDDING_LOOKUP. `take(backend, ids, table)` picks rows."""
    if not EMBEDDING_LOOKUP.dequantizes(node):
        return partial(take, backend)
    source, listed = node.inputs[1], channel_table(node.inputs[1])
    listed.flags.writeable = False
    parameters = backend.to_device(listed.reshape(source.shape[0], -1) if len(listed) > 1 else listed)

    def kernel(ids: Any, table: Any) -> Any:
        rows = take(backend, ids, table).view(table.dtype if source.blocks else np.int8)
        chosen = parameters if len(listed) == 1 else take(backend, ids, parameters).reshape(-1, 4)
        return dequantize(backend, rows, chosen, run_length(source, table.shape), node.output.dtype)

    return kernel


def _update_slice(backend: KernelBackend, node: Operation, x: Any, update: Any, start: Any) -> Any:
    y, window = x.copy(), []
    for first, size, room in zip(start.tolist(), update.shape, x.shape, strict=True):
        first = max(min(first, room - size), 0)
        window.append(slice(first, first + size))
    y[(*window, ...)] = update
    return y


def _filled(backend: KernelBackend, shape: Shape, value: Any) -> Any:
    return backend.xp.broadcast_to(value.reshape(()), shape).copy()


def _one_hot(backend: KernelBackend, node: Operation, indices: Any, depth: Any, on: Any, off: Any) -> Any:
    shape = output_shape(node, indices, depth, on, off)
    y, axis = _filled(backend, shape, off), node.options["axis"] % len(shape)
    if y.size:
        indices = indices.reshape(math.prod(shape[:axis]), -1)
        outer, inner = backend.xp.nonzero((indices >= 0) & (indices < shape[axis]))
        y.reshape(len(indices), shape[axis], -1)[outer, indices[outer, inner], inner] = on.reshape(())
    return y


def _sparse_to_dense(
    backend: KernelBackend, node: Operation, indices: Any, shape: Any, values: Any, default: Any
) -> Any:
    y = _filled(backend, output_shape(node, indices, shape, values, default), default)
    if indices.size:
        y.reshape(-1)[flat_places(indices.reshape(-1, y.ndim), y.shape)] = values
    return y


def _with_diagonal(y: Any, diagonal: Any) -> Any:
    if y.size:
        rows, columns = y.shape[-2:]
        length = min(rows, columns)
        y.reshape(-1, rows * columns)[:, : length * (columns + 1) : columns + 1] = diagonal.reshape(
            -1, length
        )
    return y


def _matrix_diag(backend: KernelBackend, node: Operation, diagonal: Any) -> Any:
    zero = backend.to_device(np.array(node.output.zero_point, diagonal.dtype))
    return _with_diagonal(_filled(backend, output_shape(node, diagonal), zero), diagonal)


def _where(backend: KernelBackend, node: Operation, condition: Any) -> Any:
    if condition.size == 0:
        return backend.xp.empty((0, condition.ndim), np.int64)
    return backend.xp.ascontiguousarray(backend.xp.argwhere(is_nonzero(condition)), np.int64)


def _bitcast(backend: KernelBackend, node: Operation, x: Any) -> Any:
    if x.size == 0:
        return backend.xp.empty(output_shape(node, x), node.output.dtype)
    # A copy, because a view of narrow elements need not be aligned for wide ones.
    return x.flatten().view(node.output.dtype).reshape(output_shape(node, x))


def _integers(backend: KernelBackend, node: Operation, values: Any) -> Any:
    return backend.to_device(np.array(values, node.output.dtype))


def _broadcast_args(backend: KernelBackend, node: Operation, a: Any, b: Any) -> Any:
    pairs = zip_longest(reversed(a.tolist()), reversed(b.tolist()), fillvalue=1)
    return _integers(backend, node, [n if m == 1 else m for m, n in pairs][::-1])


_KERNELS: dict[str, Callable[..., Any]] = {
    "GATHER": _gather,
    "GATHER_ND": _gather_nd,
    "DYNAMIC_UPDATE_SLICE": _update_slice,
    "ONE_HOT": _one_hot,
    "SPARSE_TO_DENSE": _sparse_to_dense,
    "MATRIX_DIAG": _matrix_diag,
    "MATRIX_SET_DIAG": lambda backend, node, x, diagonal: _with_diagonal(x.copy(), diagonal),
    "WHERE": _where,
    "BITCAST": _bitcast,
    "DENSIFY": lambda backend, node, x: x,
    "SHAPE": lambda backend, node, x: _integers(backend, node, x.shape),
    "RANK": lambda backend, node, x: _integers(backend, node, x.ndim),
    "ZEROS_LIKE": lambda backend, node, x: backend.xp.zeros(x.shape, x.dtype),
    "FILL": lambda backend, node, dims, value: _filled(backend, output_shape(node, dims, value), value),
    "BROADCAST_ARGS": _broadcast_args,
}


def add_to(backend: type[KernelBackend], dequantize: Dequantize) -> None:
    for op, kernel in _KERNELS.items():
        backend.prepare(op, TYPES)(partial(partial, kernel))
    backend.prepare("EMBEDDING_LOOKUP", TYPES, weight_formats=True)(partial(lookup, dequantize, _rows))
