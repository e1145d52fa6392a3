"""StableHLO's operators in numpy, for CpuRef and CpuAcc, and the padding that GpuAcc shares with them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from harness.backends.indexing import output_shape
from harness.delegate import KernelBackend
from harness.delegate.kernels import ANY_TYPE
from harness.model import Array, Operation, Shape, memory
from harness.ops.reduce_window import windows
from harness.ops.shared.stablehlo import UPDATE, dilated, function_of
from harness.ops.stablehlo_gather import Slices, slices
from harness.ops.stablehlo_pad import Padding, paddings

# The elementwise operators that are also bodies of a scatter or a window.
COMBINING = ("STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM", "STABLEHLO_AND")
UFUNCS: dict[str, np.ufunc] = {
    "ADD": np.add,
    "MUL": np.multiply,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "ALL": np.bitwise_and,
    "ANY": np.bitwise_or,
}


def padded(backend: KernelBackend, x: Any, axes: Sequence[Padding], value: Any) -> Any:
    shape = tuple(map(Padding.length, axes, x.shape))
    memory.check_tensor("the padded input", shape, x.dtype, backend._memory_limit)
    y, source, target = backend._empty(shape, x.dtype), [], []
    for (low, _, step), before, after in zip(axes, x.shape, shape, strict=True):
        kept = range(max(-(low // step), 0), min(-((low - after) // step), before))
        source.append(slice(kept.start, kept.stop) if kept else None)
        target.append(slice(low + kept.start * step, low + (kept.stop - 1) * step + 1, min(step, after)))
    if y.size:
        backend._copy(y, value.reshape(()))
    if None not in source:
        backend._copy(y[(*target, ...)], x[(*source, ...)])
    return y


def _pad(backend: KernelBackend, node: Operation, x: Any, *rest: Any) -> Any:
    return padded(backend, x, paddings(node, x.ndim), rest[-1])


def start_limits(node: Operation, length: int, size: int) -> tuple[int, int]:
    """A gather moves a slice until it fits. For a scatter it is enough that no position overflows."""
    return (0, length - size) if node.op == "STABLEHLO_GATHER" else (-size, length)


def slice_places(node: Operation, layout: Slices, x: Shape, indices: Array) -> Array:
    """Gives each element of the slices its offset in x, or -1 if it lies outside."""
    vectors = indices[..., None] if layout.vector_axis == indices.ndim else indices
    vectors = np.moveaxis(vectors, layout.vector_axis, 0).astype(np.int64)
    picks, ones = vectors.shape[1:], (1,) * len(x)
    places, inside = np.zeros((math.prod(picks), *ones), np.int64), np.ones((), bool)
    for axis, (length, size) in enumerate(zip(x, layout.sizes, strict=True)):
        at = np.arange(size).reshape(size, *ones[axis + 1 :])
        if axis in layout.start_axes:
            starts = vectors[layout.start_axes.index(axis)].clip(*start_limits(node, length, size))
            at = at + starts.reshape(-1, *ones)
        places, inside = places * length + at, inside & (at >= 0) & (at < length)
    places = np.where(inside, places, -1).reshape(
        *picks, *(layout.sizes[axis] for axis in layout.kept_axes), 1
    )
    return np.moveaxis(places[..., 0], range(len(picks), len(layout.shape)), layout.inner_axes)


def _gather(backend: KernelBackend, node: Operation, x: Array, indices: Array) -> Array:
    layout = slices(node, x.shape, indices.shape)
    if 0 in layout.shape:
        return np.empty(layout.shape, x.dtype)
    return x.take(slice_places(node, layout, x.shape, indices).ravel()).reshape(layout.shape)


def _wide(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Floats are combined in float64 and rounded once. Integers wrap in their own type."""
    return np.dtype(np.float64) if dtype.kind == "f" else dtype


def _scatter(backend: KernelBackend, node: Operation, x: Array, indices: Array, updates: Array) -> Array:
    if not updates.size:
        return x
    places = slice_places(node, slices(node, x.shape, indices.shape, updates.shape), x.shape, indices).ravel()
    places, values = places[places >= 0], updates.ravel()[places >= 0]
    if (function := function_of(node)) == UPDATE:
        y = x.flatten()
        y[places] = values  # the last one stays
    else:
        y = x.astype(_wide(x.dtype)).ravel()
        UFUNCS[function].at(y, places, values.astype(y.dtype))
    return y.astype(x.dtype, copy=False).reshape(x.shape)


def _reduce_window(backend: KernelBackend, node: Operation, x: Array, init: Array, *rest: Array) -> Array:
    if 0 in (shape := output_shape(node, x, init, *rest)):
        return np.empty(shape, x.dtype)
    axes = windows(node, x.ndim)
    whole = padded(backend, x, [each.padding for each in axes], init)
    view = sliding_window_view(whole, tuple(dilated(each.size, each.dilation) for each in axes))
    steps = (*(each.stride for each in axes), *(each.dilation for each in axes))
    view = view[tuple(slice(None, None, step) for step in steps)]
    within = tuple(range(x.ndim, 2 * x.ndim))
    y = UFUNCS[function_of(node)].reduce(view, within, _wide(x.dtype), initial=init.item())
    return np.array(y, x.dtype, order="C")


def _combine(backend: KernelBackend, node: Operation, a: Array, b: Array) -> Array:
    y = np.asarray(UFUNCS[function := function_of(node)](a, b))
    if a.dtype.kind == "f" and function in ("MAXIMUM", "MINIMUM"):  # numpy takes either of -0 and 0
        return np.where((a == b) & (np.signbit(a) == (function == "MINIMUM")), a, np.where(a == b, b, y))
    return y


def _shift_left(backend: KernelBackend, node: Operation, a: Array, b: Array) -> Array:
    bits = f"u{a.itemsize}"
    return np.asarray(a.view(bits) << b.view(bits)).view(a.dtype)  # numpy gives 0 from the type's width on


_KERNELS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(COMBINING, _combine),
    **dict.fromkeys(("STABLEHLO_REDUCE_WINDOW", "REDUCE_WINDOW"), _reduce_window),
    "STABLEHLO_SHIFT_LEFT": _shift_left,
    "STABLEHLO_GATHER": _gather,
    "STABLEHLO_SCATTER": _scatter,
}


def add_padding_to(backend: type[KernelBackend]) -> None:
    backend.prepare(("STABLEHLO_PAD", "DILATE"), ANY_TYPE)(partial(partial, _pad))


def add_to(backend: type[KernelBackend]) -> None:
    add_padding_to(backend)
    for op, kernel in _KERNELS.items():
        backend.prepare(op, ANY_TYPE)(partial(partial, kernel))
