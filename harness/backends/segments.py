"""Kernels in numpy for the operators that combine or count equal indices. They compute floats in float64."""

import math
from functools import partial

import numpy as np

from harness.backends.indexing import output_shape
from harness.delegate import KernelBackend
from harness.model import Array, Operation
from harness.ops.embedding_lookup_sparse import EMBEDDING_LOOKUP_SPARSE
from harness.ops.segment import SEGMENT_SUM
from harness.ops.shared.indexing import flat_places
from harness.ops.unique import UNIQUE

_FUNCTIONS = {
    "SEGMENT_SUM": np.add,
    "UNSORTED_SEGMENT_SUM": np.add,
    "UNSORTED_SEGMENT_PROD": np.multiply,
    "UNSORTED_SEGMENT_MAX": np.maximum,
    "UNSORTED_SEGMENT_MIN": np.minimum,
}


def _segments(function: np.ufunc, node: Operation, x: Array, ids: Array, *count: Array) -> Array:
    limits, wide = (np.finfo(x.dtype), np.float64) if x.dtype.kind == "f" else (np.iinfo(x.dtype), x.dtype)
    start = (
        limits.min if function is np.maximum else limits.max if function is np.minimum else function.identity
    )
    y, kept = np.full(output_shape(node, x, ids, *count), start, wide), ids >= 0
    function.at(y, ids[kept], x[kept].astype(wide))
    return y.astype(x.dtype)


def _sparse_lookup(
    node: Operation, ids: Array, indices: Array, dense: Array, weights: Array, table: Array
) -> Array:
    shape, combiner = output_shape(node, ids, indices, dense, weights, table), node.options["combiner"]
    rows, w = flat_places(indices[:, :-1], dense.tolist()), weights.astype(np.float64)
    y = np.zeros((math.prod(dense[:-1].tolist()), math.prod(table.shape[1:])))
    np.add.at(y, rows, w[:, None] * table[ids].reshape(len(ids), y.shape[1]))
    if combiner != "SUM":
        divisors = np.bincount(rows, w) if combiner == "MEAN" else np.sqrt(np.bincount(rows, w * w))
        used = np.unique(rows)
        y[used] /= divisors[used, None]
    return y.astype(table.dtype).reshape(shape)


def _unique(node: Operation, x: Array) -> list[Array]:
    _, first, sorted_places = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
    return [x[np.sort(first)], first.argsort().argsort()[sorted_places].astype(node.outputs[1].dtype)]


def add_to(backend: type[KernelBackend]) -> None:
    for op, function in _FUNCTIONS.items():
        backend.kernel(op, SEGMENT_SUM.types)(partial(_segments, function))
    backend.kernel("EMBEDDING_LOOKUP_SPARSE", EMBEDDING_LOOKUP_SPARSE.types)(_sparse_lookup)
    backend.kernel("UNIQUE", UNIQUE.types)(_unique)
