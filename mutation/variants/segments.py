"""Other right ways to combine rows by their indices, and to round to levels: in the working precision."""

from functools import partial

import numpy as np
from ml_dtypes import bfloat16, finfo

from harness.backends.cpu_ref import CpuRef
from mutation.entries import right, variant

_FUNCTIONS = {"SUM": np.add, "PROD": np.multiply, "MAX": np.fmax, "MIN": np.fmin}


def _segments(dtype, node, x, ids, *count):
    """Goes backwards. An extreme passes over NaN, and starts from the end of the working precision."""
    name, most = node.op.rpartition("_")[2], finfo(dtype).max
    y = np.full(
        right(node, x, ids, *count).shape, {"SUM": 0, "PROD": 1, "MAX": -most, "MIN": most}[name], dtype
    )
    _FUNCTIONS[name].at(y, ids[ids >= 0][::-1], x[ids >= 0][::-1].astype(dtype))
    return y.astype(x.dtype)


def _lookup(dtype, node, ids, indices, dense, weights, table):
    """Divides the weights first, and gives 0 where the divisor is 0."""
    y, w = np.zeros((1, *dense[:-1], *table.shape[1:]), dtype), weights.astype(dtype)
    rows, combiner = (np.zeros(len(ids), int), *indices.T[:-1]), node.options["combiner"]
    if combiner != "SUM":
        sums = np.zeros((1, *dense[:-1]), dtype)
        np.add.at(sums, rows, w if combiner == "MEAN" else w * w)
        w = np.where(sums[rows] == 0, 0, w * (1 / (sums if combiner == "MEAN" else np.sqrt(sums))[rows]))
    np.add.at(y, rows, (table[ids].astype(dtype).T * w).T)
    return y[0].astype(table.dtype)


def _fake_quant(dtype, node, x):
    """Counts from the lowest level, and takes ties to even. Half precision cannot count 16 bits."""
    top = 2 ** node.options["num_bits"] - 1 - node.options["narrow_range"]
    step = (node.options["max"] - node.options["min"]) / top
    zero, dtype = np.rint(np.clip(-node.options["min"] / step, 0, top)), dtype if top < 2048 else np.float32
    low, high, step = dtype(-zero * step), dtype((top - zero) * step), dtype(step)
    return np.asarray(
        np.rint((x.astype(dtype).clip(low, high) - low) * (dtype(1) / step)) * step + low, x.dtype
    )


def _bucketize(dtype, node, x):
    return np.asarray(
        np.array(node.options["boundaries"], dtype).searchsorted(x.astype(dtype), "right"), np.int32
    )


@variant()
class CombinesInSinglePrecision(CpuRef):
    pass


@variant(profile="fp16")
class CombinesInHalfPrecision(CpuRef):
    pass


@variant(profile="bf16")
class CombinesInBfloat16(CpuRef):
    pass


for _backend, _dtype in (
    (CombinesInSinglePrecision, np.float32),
    (CombinesInHalfPrecision, np.float16),
    (CombinesInBfloat16, bfloat16),
):
    _backend.kernel(["SEGMENT_SUM", *(f"UNSORTED_SEGMENT_{name}" for name in _FUNCTIONS)])(
        partial(_segments, _dtype)
    )
    _backend.kernel("EMBEDDING_LOOKUP_SPARSE")(partial(_lookup, _dtype))
    _backend.kernel("FAKE_QUANT")(partial(_fake_quant, _dtype))
    _backend.kernel("BUCKETIZE", ("float32", "float64"))(partial(_bucketize, _dtype))
