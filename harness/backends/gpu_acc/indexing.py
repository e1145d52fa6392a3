"""The launches of SCATTER_ND and RANGE. indexing.cuh has their kernels."""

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

indexing.add_to(CudaBackend, by_channel)
instantiate("PLACES", "PLACES", SCATTER_ND.index_types, "indexing")
instantiate("SCATTER", "SCATTER", SCATTER_ND.types, "indexing")
instantiate("RANGE", "RANGE", RANGE.types, "indexing")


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


@CudaBackend.prepare("RANGE", RANGE.types)
def _range(backend: CudaBackend, node: Operation) -> Kernel:
    def kernel(start: Any, limit: Any, delta: Any) -> Any:
        out = backend.empty(indexing.output_shape(node, start, limit, delta), start.dtype)
        return backend.run_over(f"RANGE_{node.type}", (start, delta), out)

    return kernel
