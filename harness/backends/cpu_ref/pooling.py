"""Pools, resizes and LOCAL_RESPONSE_NORMALIZATION."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from harness.backends import fused, sampling
from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.cpu_ref.unary import activated
from harness.backends.quantized.roundings import SINGLE, rounding
from harness.backends.rounding import round_half_away
from harness.delegate.kernels import FLOATS, QUANTIZED, Names
from harness.model import Array, Operation

Fill = Callable[[Operation, Array, Array], None]

sampling.add_to(CpuRef)


def fills(ops: Names, types: Names) -> Callable[[Fill], Fill]:
    """Adds `function(node, x, out)`, which writes an output that is not empty."""

    def add(function: Fill) -> Fill:
        CpuRef.prepare(ops, types)(lambda _, node: sampling.filling(node, np.empty, partial(function, node)))
        return function

    return add


def _over_spans(combine: np.ufunc, x: Array, spans: Array, axis: int) -> Array:
    """reduceat also reduces what lies between two spans, and needs an element at the last stop."""
    extended = np.concatenate([x, x.take([0], axis)], axis)
    return combine.reduceat(extended, spans.ravel(), axis).take(np.arange(0, spans.size, 2), axis)


@fills(sampling.POOLS, (*FLOATS, *QUANTIZED))
def pool(node: Operation, x: Array, out: Array) -> None:
    rows, columns = sampling.pool_spans(node, x.shape)
    cells = (np.diff(rows) * np.diff(columns).T)[:, :, None]

    def windows(combine: np.ufunc, values: Array) -> Array:
        return _over_spans(combine, _over_spans(combine, values, rows, 1), columns, 2)

    x = x.astype(np.float64)  # which holds sums of stored integers exactly
    if node.op == "MAX_POOL_2D":
        y = windows(np.maximum, x)
    elif node.op == "AVERAGE_POOL_2D":
        y = windows(np.add, x) / cells
    else:
        y = np.sqrt(windows(np.add, x * x) / cells)
    out[...] = (
        activated(node, y) if node.type in FLOATS else round_half_away(y).clip(*fused.stored_limits(node))
    )


@fills("LOCAL_RESPONSE_NORMALIZATION", FLOATS)
def local_response(node: Operation, x: Array, out: Array) -> None:
    x, options = x.astype(np.float64), node.options
    squares = _over_spans(np.add, x * x, sampling.channel_spans(node, x.shape[3]), 3)
    out[...] = x * (options["bias"] + options["alpha"] * squares) ** -options["beta"]


@fills("RESIZE_BILINEAR", (*FLOATS, *QUANTIZED))
def bilinear(node: Operation, x: Array, out: Array) -> None:
    rows, down, columns, across = sampling.bilinear_taps(node, x.shape, out.shape)
    # TFLite's uint8 kernel rounds in float32.
    working: np.dtype[Any] = np.dtype(np.float32 if node.type == "quint8" else np.float64)
    down, across = down.astype(working)[:, None, None], across.astype(working)[:, None]
    y = np.zeros(out.shape, working)
    for column, horizontal in zip(columns.T, (1 - across, across), strict=True):
        for row, vertical in zip(rows.T, (1 - down, down), strict=True):
            term = x[:, row[:, None], column].astype(working) * vertical * horizontal
            y += np.where(vertical * horizontal == 0, 0, term)  # an infinity with no weight is no NaN
    if node.type == "quint8":
        y = np.minimum(y + np.float32(0.5), 255)
    elif node.type in ("qint8", "qint16"):
        y = np.floor(y + 0.5) if rounding() == SINGLE else round_half_away(y)
    out[...] = y
