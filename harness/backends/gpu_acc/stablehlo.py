"""The launches of StableHLO's operators. stablehlo.cuh has their kernels."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from harness.backends import stablehlo
from harness.backends.gpu_acc.backend import CudaBackend, define, instantiate
from harness.backends.indexing import output_shape
from harness.delegate import Kernel
from harness.model import Operation, Shape
from harness.ops.reduce_window import REDUCE_WINDOW, windows
from harness.ops.shared.indexing import ANY_TYPE, PLAIN, WIDE_INDICES
from harness.ops.shared.stablehlo import UPDATE, function_of
from harness.ops.stablehlo_elementwise import STABLEHLO_SHIFT_LEFT
from harness.ops.stablehlo_gather import Slices, slices

_UNIT = "stablehlo"
_FUNCTIONS = ("ADD", "MUL", "MAXIMUM", "MINIMUM", "ALL", "ANY", UPDATE)


def _function(node: Operation) -> int:
    return _FUNCTIONS.index(function_of(node))


stablehlo.add_padding_to(CudaBackend)
# One kernel for each type serves all five operators, and none is packed, which keeps compiling short.
_define = partial(define, unit=_UNIT, packed=False)
_FUNCTION = ("int64", lambda node: np.array([_function(node)], np.int64))
_define("COMBINE", "combined<T>(a, b, *k)", ANY_TYPE, stablehlo.COMBINING, _FUNCTION)
_define(
    "STABLEHLO_SHIFT_LEFT", "(uint64)b < 8 * sizeof(T) ? (uint64)a << b : 0", (*STABLEHLO_SHIFT_LEFT.types,)
)
instantiate("SLICE_PLACES", "SLICE_PLACES", WIDE_INDICES, _UNIT)
instantiate("PICK", "PICK", ("uint8", "uint16", "uint32", "uint64"), _UNIT)
instantiate("SCATTER_INTO", "SCATTER_INTO", PLAIN, _UNIT)
instantiate("REDUCE_WINDOW", "REDUCE_WINDOW", tuple(t for t in PLAIN if t in REDUCE_WINDOW.types), _UNIT)


def _strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _table(backend: CudaBackend, rows: Sequence[Sequence[int]]) -> Any:
    return backend.to_device(np.array(rows or [(0,)], np.int64))


def _places(backend: CudaBackend, node: Operation, layout: Slices, x: Shape, indices: Any) -> Any:
    """Gives each element of the slices its offset in x, or -1 if it lies outside."""
    strides = [*_strides(indices.shape), 1]
    coordinate_stride = strides.pop(layout.vector_axis)
    for axis in layout.inner_axes:
        strides.insert(axis, 0)
    steps = {
        own: _strides(layout.shape)[at] for own, at in zip(layout.kept_axes, layout.inner_axes, strict=True)
    }
    coordinates = {axis: place * coordinate_stride for place, axis in enumerate(layout.start_axes)}
    axes = [
        (
            length,
            *stablehlo.start_limits(node, length, size),
            coordinates.get(axis, -1),
            steps.get(axis, 1),
            size,
        )
        for axis, (length, size) in enumerate(zip(x, layout.sizes, strict=True))
    ]
    rows = list(zip(layout.shape, strides, strict=False))[::-1]
    inputs = indices, _table(backend, rows), _table(backend, axes)
    out = backend.empty((math.prod(layout.shape),), np.dtype(np.int64))
    return backend.run_over(f"SLICE_PLACES_{indices.dtype}", inputs, out, len(rows), len(axes))


@CudaBackend.prepare("STABLEHLO_GATHER", ANY_TYPE)
def _gather(backend: CudaBackend, node: Operation) -> Kernel:
    def kernel(x: Any, indices: Any) -> Any:
        layout = slices(node, x.shape, indices.shape)
        inputs = x, _places(backend, node, layout, x.shape, indices)
        return backend.run_over(f"PICK_uint{8 * x.itemsize}", inputs, backend.empty(layout.shape, x.dtype))

    return kernel


@CudaBackend.prepare("STABLEHLO_SCATTER", ANY_TYPE)
def _scatter(backend: CudaBackend, node: Operation) -> Kernel:
    def kernel(x: Any, indices: Any, updates: Any) -> Any:
        if not updates.size:
            return x
        places = _places(backend, node, slices(node, x.shape, indices.shape, updates.shape), x.shape, indices)
        inputs, out = (
            (x, updates, places, backend.xp.argsort(places, kind="stable")),
            backend.empty(x.shape, x.dtype),
        )
        return backend.run_over(f"SCATTER_INTO_{x.dtype}", inputs, out, places.size, _function(node))

    return kernel


@CudaBackend.prepare(("STABLEHLO_REDUCE_WINDOW", "REDUCE_WINDOW"), REDUCE_WINDOW.types)
def _reduce_window(backend: CudaBackend, node: Operation) -> Kernel:
    def kernel(x: Any, init: Any, *rest: Any) -> Any:
        out, axes = backend.empty(output_shape(node, x, init, *rest), x.dtype), windows(node, x.ndim)
        if not out.size:
            return out
        whole = stablehlo.padded(backend, x, [each.padding for each in axes], init)
        each_axis = list(zip(out.shape, axes, _strides(whole.shape), strict=True))[::-1]
        # A step that is never taken may be too long for 64 bits.
        rows = [(count, min(w.stride * stride, whole.size)) for count, w, stride in each_axis]
        rows += [(w.size, min(w.dilation * stride, whole.size)) for _, w, stride in each_axis]
        inputs, size = (whole, init, _table(backend, rows)), math.prod(each.size for each in axes)
        return backend.run_over(f"REDUCE_WINDOW_{x.dtype}", inputs, out, x.ndim, size, _function(node))

    return kernel
