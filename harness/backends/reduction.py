"""Which axes a reduction covers, and how its kernels see the input."""

import math
from typing import Any, NamedTuple

import numpy as np

from harness.model import Operation, Shape
from harness.ops import OPERATORS

MAXIMA, MINIMA = ("REDUCE_MAX", "REDUCE_ANY"), ("REDUCE_MIN", "REDUCE_ALL")
WIDE = ("float32", "float16", "int32", "int64")
NARROW = ("int8", "uint8", "int16")
SEARCHED = ("float32", "float16", "bool", "int8", "uint8", "int32", "qint8", "quint8")


def reduced_axes(node: Operation, rank: int) -> tuple[int, ...]:
    """Those in the second input; or for BATCH_NORM, the axes that one statistic covers."""
    if node.op == "BATCH_NORM":
        if not node.options["spatial"]:
            return (0,)
        return tuple(
            axis for axis in range(rank) if axis not in (node.options["axis"], node.options["axis"] + rank)
        )
    given = node.inputs[1].data
    if given is None or rank == 0:
        return ()
    return tuple(sorted({axis % rank for axis in given.ravel().tolist()}))


class ReductionLayout(NamedTuple):
    """With its axes in this `order`, the input is (outer, terms, inner) and the result (outer, inner)."""

    order: tuple[int, ...]  # changes nothing if the reduced axes are neighbours
    outer: int
    terms: int
    inner: int
    result_shape: Shape


def layout_of(node: Operation, shape: Shape) -> ReductionLayout:
    axes = reduced_axes(node, len(shape))
    end = axes[-1] + 1 if axes else 0
    before, after = [axis for axis in range(end) if axis not in axes], range(end, len(shape))
    outer, terms, inner = (math.prod(shape[axis] for axis in group) for group in (before, axes, after))
    (result_shape,) = OPERATORS[node.op].output_shapes(node, [shape])
    return ReductionLayout((*before, *axes, *after), outer, terms, inner, result_shape)


def identity(op: str, dtype: np.dtype[Any]) -> float:
    """The result for no elements, from which a kernel starts. That of MEAN is its sum's."""
    if op not in (*MAXIMA, *MINIMA):
        return int(op == "REDUCE_PROD")
    if dtype.kind == "b":
        return int(op in MINIMA)
    low, high = (-math.inf, math.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return low if op in MAXIMA else high


def channel_layout(node: Operation, shape: Shape) -> tuple[int, int, int]:
    """BATCH_NORM's x as (outer, channels, inner), with one statistic for each channel."""
    if not node.options["spatial"]:
        return shape[0], math.prod(shape[1:]), 1
    axis = node.options["axis"]
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis:][1:])
