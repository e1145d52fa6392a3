"""SOFTMAX and LOG_SOFTMAX of floats, with the ADD of an attention's mask if that is fused into them.

The usual row of a SOFTMAX, with a beta of 1 and a moderate maximum, stays in float32. Others go through
float64.
"""

import math
from functools import cache, lru_cache

import numba
import numpy as np

from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.primitives import (
    Number,
    add_in_any_order,
    clamp,
    elementwise,
    f64,
    fabs,
    i64,
    larger,
    scalar,
)
from harness.backends.cpu_acc.jit.staging import staged
from harness.backends.cpu_acc.kernels import softmax_row
from harness.backends.cpu_acc.kernels.casts import through_float32
from harness.backends.cpu_acc.kernels.double_functions import wide_exp
from harness.backends.cpu_acc.runtime.memory import allocate, as_constant
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS
from harness.model import Array, Operation, Shape

_FLOAT32, _INT64 = np.dtype(np.float32), np.dtype(np.int64)
_BLOCK = 1 << 11  # elements
_LOWEST_EXPONENT = -700.0  # far below what float32 holds, and within wide_exp's range
_NO_MASK = as_constant(np.empty(0, _FLOAT32)), as_constant(np.empty(0, _INT64))


@scalar
def _in_float64(
    row: Array, result: Array, maximum: Number, beta: float, logarithmic: bool, terms: Array
) -> None:
    top, total = f64(maximum) * beta, 0.0
    if not beta > 0:
        top = -np.inf
        for i in range(row.size):
            top = larger(top, f64(row[i]) * beta)
    for i in range(row.size):
        terms[i] = wide_exp(clamp(f64(row[i]) * beta - top, _LOWEST_EXPONENT, 0.0))
        total = add_in_any_order(total, terms[i])
    if logarithmic:
        offset = math.log(total)
        for i in range(row.size):
            result[i] = f64(row[i]) - top - offset
    else:
        inverse = 1 / total
        for i in range(row.size):
            result[i] = terms[i] * inverse


@cache
def _loop() -> Loop:
    store_sums, store_maximum = staged(softmax_row.store_sums), staged(softmax_row.store_maximum)
    store_terms, normalize = staged(softmax_row.store_terms), staged(softmax_row.normalize)

    def loop(
        start: int, stop: int, x: Array, out: Array, beta: float, logarithmic: bool, mask: Array, picks: Array
    ) -> None:
        """Takes each step on several short rows, so that the processor works on one while another waits.

        `picks` has the row of the mask for each row of x, or is empty.
        """
        elementwise()
        size, pitch, block = x.shape[1], 4 * x.shape[1], max(_BLOCK // x.shape[1], 1)
        terms, maxima, inverses = np.empty(size), np.empty(block, np.float32), np.empty(block)
        logits = out if picks.size else x
        xs, masks, rows, outs = (
            i64(x.ctypes.data),
            i64(mask.ctypes.data),
            i64(logits.ctypes.data),
            i64(out.ctypes.data),
        )
        for first in range(start, stop, block):
            count = min(block, stop - first)
            for r in range(count):
                at = (first + r) * pitch
                if picks.size:
                    store_sums(xs + at, masks + picks[first + r] * pitch, outs + at, size)
                store_maximum(rows + at, size, i64(maxima.ctypes.data) + r * 4)
            for r in range(count):
                at, later = (first + r) * pitch, min(first + r + block, stop - 1)
                if beta == 1 and not logarithmic and fabs(maxima[r]) <= softmax_row.LARGEST_MAXIMUM:
                    ahead = (
                        xs + later * pitch,
                        outs + later * pitch,
                        masks + picks[later] * pitch if picks.size else xs,
                    )
                    store_terms(
                        rows + at, outs + at, size, maxima[r], i64(inverses.ctypes.data) + r * 8, ahead
                    )
                else:
                    _in_float64(logits[first + r], out[first + r], maxima[r], beta, logarithmic, terms)
                    inverses[r] = 0
            for r in range(count):
                if inverses[r] != 0:
                    normalize(outs + (first + r) * pitch, size, inverses[r])

    arrays, masks = (source(_FLOAT32, 2), target(_FLOAT32, 2)), (source(_FLOAT32), source(_INT64))
    return compile_parallel(loop, "softmax", *arrays, numba.float64, numba.bool_, *masks)


@lru_cache(maxsize=8)
def _picks(mask: Shape, shape: Shape) -> Array:
    """Returns the row of the mask that broadcasts to each row of that shape."""
    rows = np.arange(math.prod(mask[:-1]), dtype=_INT64).reshape(mask[:-1])
    return as_constant(np.broadcast_to(rows, shape[:-1]).flatten())


@CpuAcc.prepare(("SOFTMAX", "LOG_SOFTMAX"), FLOATS)
def prepare_softmax(backend: CpuAcc, node: Operation) -> Kernel:
    loop, options = _loop(), (node.options.get("beta", 1.0), node.op == "LOG_SOFTMAX")

    def kernel(x: Array, mask: Array | None = None) -> Array:
        y = allocate(x.shape, _FLOAT32)
        if y.size:
            added = _NO_MASK if mask is None else (mask.ravel(), _picks(mask.shape, x.shape))
            rows, results = (each.reshape(-1, x.shape[-1]) for each in (x, y))
            backend.parallel_for(loop, len(rows), 2 * x.size, rows, results, *options, *added)
        return y

    return through_float32(backend, kernel) if node.type == "float16" else kernel
