"""Other right ways to move data, to add scattered updates and to count."""

import numpy as np

from harness.backends.cpu_ref import CpuRef
from mutation.entries import right, variant
from mutation.shared.operands import rescaled, through


def _kernel(ops, types="float32", profile="standard"):
    def add(function):
        backend = type(function.__name__, (CpuRef,), {"__module__": __name__})
        backend.kernel(ops, types)(function)
        return variant(profile=profile)(backend)

    return add


@_kernel("CONCATENATION", "quint8")
def rescales_with_ties_to_even(node, *xs):
    return rescaled(node, xs, np.rint)


@_kernel("CONCATENATION", "quint8")
def rescales_with_ties_up(node, *xs):
    return rescaled(node, xs, lambda steps: np.floor(steps + 0.5))


@_kernel(("PADV2", "TILE", "SLICE", "GATHER", "ONE_HOT", "FILL"), ("float32", "float64"), "fp16")
def moves_halves(node, *inputs):
    return through(right(node, *inputs), np.float16)


@_kernel(("PADV2", "TRANSPOSE", "DYNAMIC_UPDATE_SLICE"))
def flushes_and_loses_the_sign_of_zero(node, *inputs):
    y = right(node, *inputs)
    return np.where(abs(y) < np.finfo(y.dtype).tiny, np.float32(0), y)


def scattered(dtype, indices, updates, shape):
    """One by one, from the last."""
    y, rows = np.zeros(shape, dtype), indices.reshape(-1, indices.shape[-1])
    np.add.at(y, tuple(rows[::-1].T), updates.reshape(len(rows), *shape[rows.shape[1] :])[::-1].astype(dtype))
    return y.astype(updates.dtype)


@_kernel("SCATTER_ND")
def scatters_backwards(node, *inputs):
    return scattered(np.float32, *inputs)


@_kernel("SCATTER_ND", profile="fp16")
def scatters_in_halves(node, *inputs):
    return scattered(np.float16, *inputs)


def counted(dtype, by_adding, node, *inputs):
    (start, _, delta), count = (each.astype(dtype) for each in inputs), right(node, *inputs).size
    if not by_adding:
        return (start + np.arange(count).astype(dtype) * delta).astype(node.output.dtype)
    return np.cumsum([start, *[delta] * count], dtype=dtype)[:count].astype(node.output.dtype)


@_kernel("RANGE")
def range_by_adding(node, *inputs):
    return counted(np.float32, True, node, *inputs)


@_kernel("RANGE")
def range_by_multiplying(node, *inputs):
    return counted(np.float32, False, node, *inputs)


@_kernel("RANGE", profile="fp16")
def range_by_adding_halves(node, *inputs):
    return counted(np.float16, True, node, *inputs)


@_kernel("RANGE", profile="fp16")
def range_by_multiplying_halves(node, *inputs):
    return counted(np.float16, False, node, *inputs)
