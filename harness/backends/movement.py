"""Kernels that only move data. They are written once, for numpy and for CuPy.

Each takes the backend, the node, the shapes of its outputs and its inputs, and may return views.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import accumulate, chain
from typing import Any

import numpy as np

from harness.delegate import Kernel, KernelBackend
from harness.delegate.kernels import ANY_TYPE
from harness.model import Operation, Shape
from harness.ops import OPERATORS
from harness.ops.checks import constant_values
from harness.ops.shared.movement_operands import Pairs, pairs, single, stored_zero
from harness.ops.slice import part

Shapes = tuple[Shape, ...]


def _on(axis: int, x: Any, index: slice) -> Any:
    return x[(slice(None),) * (axis % x.ndim) + (index,)]


def compact(backend: KernelBackend, x: Any) -> Any:
    if x.flags.c_contiguous:
        return x
    backend._copy(y := backend._empty(x.shape, x.dtype), x)
    return y


def _joined(backend: KernelBackend, xs: Sequence[Any], axis: int) -> Any:
    shape, ends = list(xs[0].shape), list(accumulate(x.shape[axis] for x in xs))
    shape[axis] = ends[-1]
    y = backend._empty(tuple(shape), xs[0].dtype)
    for x, end in zip(xs, ends, strict=True):
        backend._copy(_on(axis, y, slice(end - x.shape[axis], end)), x)
    return y


def _reshape(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any, *_: Any) -> Any:
    return x.reshape(shapes[0])


def _concatenation(backend: KernelBackend, node: Operation, shapes: Shapes, *xs: Any) -> Any:
    if not xs[0].ndim:
        return _joined(backend, [x.reshape(1) for x in xs], 0)
    return _joined(backend, xs, node.options["axis"])


def _pack(backend: KernelBackend, node: Operation, shapes: Shapes, *xs: Any) -> Any:
    shape = list(shapes[0])
    shape[node.options["axis"]] = 1
    return _joined(backend, [x.reshape(shape) for x in xs], node.options["axis"])


def _unpack(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any) -> Any:
    return [
        compact(backend, _on(node.options["axis"], x, slice(i, i + 1))).reshape(shape)
        for i, shape in enumerate(shapes)
    ]


def _split(backend: KernelBackend, node: Operation, shapes: Shapes, *inputs: Any) -> Any:
    x, axis = inputs[node.data_input], single(node.inputs[0 if node.op == "SPLIT" else 2])
    lengths = [shape[axis] for shape in shapes]
    return [_on(axis, x, slice(end - n, end)) for n, end in zip(lengths, accumulate(lengths), strict=True)]


def padded(backend: KernelBackend, x: Any, paddings: Pairs, value: Any) -> Any:
    rows = list(zip(x.shape, paddings, strict=True))
    inside = y = backend._empty(tuple(n + sum(pair) for n, pair in rows), x.dtype)
    for axis, (n, (before, after)) in enumerate(rows):
        if before:
            backend._copy(_on(axis, inside, slice(before)), value)
        if after:
            backend._copy(_on(axis, inside, slice(before + n, None)), value)
        inside = _on(axis, inside, slice(before, before + n))
    backend._copy(inside, x)
    return y


def _zero(backend: KernelBackend, node: Operation) -> Any:
    zero = np.array(stored_zero(node.output), node.output.dtype)
    zero.flags.writeable = False
    return backend.to_device(zero)


def _pad(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any, _: Any, value: Any = None) -> Any:
    value = _zero(backend, node) if value is None else value.reshape(())
    return padded(backend, x, pairs(node.inputs[1], x.ndim), value)


def _mirror_pad(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any, _: Any) -> Any:
    edge = int(node.options["mode"] == "REFLECT")  # which is not repeated then
    for axis, (before, after) in enumerate(pairs(node.inputs[1], x.ndim)):
        if before or after:
            mirrored, end = _on(axis, x, slice(None, None, -1)), x.shape[axis] - edge
            head, tail = (
                _on(axis, mirrored, slice(*span)) for span in ((end - before, end), (edge, edge + after))
            )
            x = _joined(backend, [head, x, tail], axis)
    return x


def _slice(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any, *_: Any) -> Any:
    return compact(backend, x[(*part(node, x.shape).slices, ...)]).reshape(shapes[0])


def _transpose(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any, _: Any) -> Any:
    return x.transpose(constant_values(node.inputs[1]))


def _tile(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any, _: Any) -> Any:
    return backend.xp.tile(x, constant_values(node.inputs[1]))


def _broadcast_to(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any, _: Any) -> Any:
    return backend.xp.broadcast_to(x, shapes[0])


def _reverse_v2(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any, _: Any) -> Any:
    for axis in constant_values(node.inputs[1]):
        x = _on(axis, x, slice(None, None, -1))
    return x


def _reverse_sequence(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any, _: Any) -> Any:
    axes, y = (node.options["batch_dim"], node.options["seq_dim"]), x.copy()
    source, target = (backend.xp.moveaxis(each, axes, (0, 1)) for each in (x, y))
    lengths = np.array(constant_values(node.inputs[1]))
    for length in np.unique(lengths[lengths > 1]).tolist():
        rows = backend.xp.asarray(np.flatnonzero(lengths == length))
        target[rows, :length] = source[rows, length - 1 :: -1]
    return y


def _depth_to_space(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any) -> Any:
    size = node.options["block_size"]
    return compact(backend, x.reshape((*x.shape[:3], size, -1)).swapaxes(2, 3)).reshape(shapes[0])


def _space_to_depth(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any) -> Any:
    batch, height, width, _ = shapes[0]
    cut = x.reshape((batch, height, node.options["block_size"], width, -1))
    return compact(backend, cut.swapaxes(2, 3)).reshape(shapes[0])


# By rank: from (batch, rows, block, [columns, block,] depth) to (block, [block,] batch, rows, ...).
_BLOCKS_FIRST = {3: (2, 0, 1, 3), 4: (2, 4, 0, 1, 3, 5)}


def _space_to_batch_nd(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any, *_: Any) -> Any:
    paddings = ((0, 0), *pairs(node.inputs[2], x.ndim - 2), (0, 0))
    wider = padded(backend, x, paddings, _zero(backend, node))
    cut = chain(*zip(shapes[0][1:-1], constant_values(node.inputs[1]), strict=True))
    blocks = wider.reshape((x.shape[0], *cut, -1)).transpose(_BLOCKS_FIRST[x.ndim])
    return compact(backend, blocks).reshape(shapes[0])


def _batch_to_space_nd(backend: KernelBackend, node: Operation, shapes: Shapes, x: Any, *_: Any) -> Any:
    block, (batch, *lengths, depth) = constant_values(node.inputs[1]), shapes[0]
    cut = x.reshape((*block, batch, *x.shape[1:])).transpose(np.argsort(_BLOCKS_FIRST[x.ndim]).tolist())
    y = compact(backend, cut).reshape((batch, *map(math.prod, zip(x.shape[1:-1], block, strict=True)), depth))
    for axis, (before, _after) in enumerate(pairs(node.inputs[2], x.ndim - 2)):
        y = _on(axis + 1, y, slice(before, before + lengths[axis]))
    return y


_KERNELS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), _reshape),
    **dict.fromkeys(("SPLIT", "SPLIT_V"), _split),
    **dict.fromkeys(("PAD", "PADV2"), _pad),
    **dict.fromkeys(("SLICE", "STRIDED_SLICE"), _slice),
    "CONCATENATION": _concatenation,
    "PACK": _pack,
    "UNPACK": _unpack,
    "MIRROR_PAD": _mirror_pad,
    "TRANSPOSE": _transpose,
    "TILE": _tile,
    "BROADCAST_TO": _broadcast_to,
    "REVERSE_V2": _reverse_v2,
    "REVERSE_SEQUENCE": _reverse_sequence,
    "DEPTH_TO_SPACE": _depth_to_space,
    "SPACE_TO_DEPTH": _space_to_depth,
    "SPACE_TO_BATCH_ND": _space_to_batch_nd,
    "BATCH_TO_SPACE_ND": _batch_to_space_nd,
}


def prepare(backend: KernelBackend, node: Operation) -> Kernel:
    move = _KERNELS[node.op]
    output_shapes = lru_cache(maxsize=1)(partial(OPERATORS[node.op].output_shapes, node))

    def kernel(*inputs: Any) -> Any:
        shapes = output_shapes(tuple(x.shape for x in inputs if x is not None))
        if all(0 in shape for shape in shapes):  # nothing limits the options then, so do not build on them
            ys = [backend._empty(shape, node.outputs[0].dtype) for shape in shapes]
        else:
            moved = move(backend, node, shapes, *inputs)
            ys = [compact(backend, y) for y in (moved if type(moved) is list else [moved])]
        return ys if len(ys) > 1 else ys[0]

    return kernel


def add_to(backend: type[KernelBackend]) -> None:
    """All but CONCATENATION, which also computes: see `concatenation.add_to`."""
    backend.prepare([op for op in _KERNELS if op != "CONCATENATION"], ANY_TYPE)(prepare)
