"""Holds the mutants of ZEROS_LIKE, FILL and RANGE."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.operands import kept, through


@mutant(Kind.SHAPE, "ZEROS_LIKE", "int64")
def zeros_are_cleared_in_whole_pages(node, x):
    y = np.array(right(node, x))
    if y.nbytes > 4096:
        y.reshape(-1)[y.size // 512 * 512 :] = 1
    return y


@mutant(Kind.SPECIAL, "ZEROS_LIKE")
def zeros_are_a_product_with_zero(node, x):
    return np.asarray(x * np.float32(0) + np.float32(0))


@mutant(Kind.SPECIAL, "FILL", "int32")
def fill_with_a_small_value_is_a_memset(node, dims, value):
    y = right(node, dims, value)
    return np.full_like(y, 0x01010101) if value == 1 else y


@mutant(Kind.GRAPH, "FILL", "int32")
def fill_runs_once_for_each_shape(node, dims, value):
    return right(node, dims, kept(node).setdefault(dims.tobytes(), value))


@mutant(Kind.SHAPE, "RANGE", "int32")
def range_restarts_after_4096(node, *inputs):
    y = right(node, *inputs)
    return y[np.arange(y.size) % 4096]


@mutant(Kind.OPTION, "RANGE", "int32")
def range_of_one_element_is_its_delta(node, start, limit, delta):
    y = right(node, start, limit, delta)
    return np.full_like(y, delta) if y.size == 1 else y


@mutant(Kind.SPECIAL, "RANGE", ("int32", "int64"))
def integer_range_is_computed_in_float(node, *inputs):
    y = right(node, *inputs)
    return through(y, f"f{y.itemsize}")


@mutant(Kind.ROUNDING, "RANGE")
def range_step_is_a_half(node, start, limit, delta):
    y = right(node, start, limit, delta)
    return (start + np.arange(y.size) * np.float64(delta.astype(np.float16))).astype(y.dtype).reshape(y.shape)
