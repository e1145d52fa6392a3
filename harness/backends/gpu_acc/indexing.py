"""Launches the kernels of indexing.cuh: those that combine rows by their indices, and RANGE."""

import math
from typing import Any

import numpy as np

from harness.backends import indexing
from harness.backends.gpu_acc.backend import CudaBackend, instantiate
from harness.backends.gpu_acc.conversions import by_channel
from harness.delegate import Kernel
from harness.model import Operation
from harness.ops.fill import RANGE
from harness.ops.scatter import SCATTER_ND
from harness.ops.segment import SEGMENT_SUM
from harness.ops.shared.indexing import flat_places

indexing.add_to(CudaBackend, by_channel)
instantiate("PLACES", "PLACES", SCATTER_ND.index_types, "indexing")
instantiate("SCATTER", "SCATTER", SCATTER_ND.types, "indexing")
instantiate("RANGE", "RANGE", RANGE.types, "indexing")
instantiate("SPARSE_LOOKUP", "SPARSE_LOOKUP", ("float32",), "indexing")
_SEGMENTS = {"SEGMENT_SUM": "SCATTER", "UNSORTED_SEGMENT_SUM": "SCATTER"}
for _macro in ("SEGMENT_PROD", "SEGMENT_MAX", "SEGMENT_MIN"):
    instantiate(_macro, _macro, SEGMENT_SUM.types, "indexing")
    _SEGMENTS[f"UNSORTED_{_macro}"] = _macro


@CudaBackend.prepare("SCATTER_ND", SCATTER_ND.types)
def _scatter(backend: CudaBackend, node: Operation) -> Kernel:
    def kernel(indices: Any, updates: Any, wanted: Any) -> Any:
        shape, (*picks, depth) = indexing.output_shape(node, indices, updates, wanted), indices.shape
        if updates.size == 0:
            return backend.xp.zeros(shape, updates.dtype)
        sizes = backend.to_device(np.array(shape, np.int64))
        places = backend.empty((math.prod(picks),), np.dtype(np.int64))
        backend.run_over(f"PLACES_{indices.dtype}", (indices, sizes), places, depth)
        inputs = updates, places, backend.xp.argsort(places, kind="stable")
        counts = places.size, math.prod(shape[depth:])
        return backend.run_over(f"SCATTER_{node.type}", inputs, backend.empty(shape, updates.dtype), *counts)

    return kernel


@CudaBackend.prepare(_SEGMENTS, SEGMENT_SUM.types)
def _segments(backend: CudaBackend, node: Operation) -> Kernel:
    def kernel(x: Any, ids: Any, *count: Any) -> Any:
        out, places = (
            backend.empty(indexing.output_shape(node, x, ids, *count), x.dtype),
            ids.ravel().astype(np.int64),
        )
        inputs = x, places, backend.xp.argsort(places, kind="stable")
        return backend.run_over(
            f"{_SEGMENTS[node.op]}_{node.type}", inputs, out, ids.size, math.prod(out.shape[1:])
        )

    return kernel


@CudaBackend.prepare("EMBEDDING_LOOKUP_SPARSE", "float32")
def _sparse_lookup(backend: CudaBackend, node: Operation) -> Kernel:
    power = ("SUM", "MEAN", "SQRTN").index(node.options["combiner"])

    def kernel(ids: Any, indices: Any, dense: Any, weights: Any, table: Any) -> Any:
        out = backend.empty(indexing.output_shape(node, ids, indices, dense, weights, table), table.dtype)
        places = flat_places(indices[:, :-1], dense.tolist())
        inputs = table, ids, weights, places, backend.xp.argsort(places, kind="stable")
        return backend.run_over(
            "SPARSE_LOOKUP_float32", inputs, out, ids.size, math.prod(table.shape[1:]), power
        )

    return kernel


@CudaBackend.prepare("RANGE", RANGE.types)
def _range(backend: CudaBackend, node: Operation) -> Kernel:
    def kernel(start: Any, limit: Any, delta: Any) -> Any:
        out = backend.empty(indexing.output_shape(node, start, limit, delta), start.dtype)
        return backend.run_over(f"RANGE_{node.type}", (start, delta), out)

    return kernel
