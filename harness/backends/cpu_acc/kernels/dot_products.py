"""Multiplies a few float32 rows by a fed matrix whose rows run along the sum, as attention does in decoding.

Packing such a matrix would take longer than multiplying it, so each result is a dot product of two rows.
"""

from functools import cache, lru_cache, partial

import numba
import numpy as np

from harness.backends.convolution.layout import layout_of
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.argument_packing import ADDRESS
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source
from harness.backends.cpu_acc.jit.lanes import LANES
from harness.backends.cpu_acc.jit.primitives import elementwise
from harness.backends.cpu_acc.jit.staging import Value, Variable, repeat, staged, switch_on_size
from harness.backends.cpu_acc.runtime.memory import allocate, as_constant
from harness.backends.cpu_acc.runtime.transposition import exchanged
from harness.backends.movement import compact
from harness.delegate import Kernel
from harness.model import Array, Operation

_MOST_ROWS = 8
_PRODUCTS_PER_ELEMENT = 12  # these take about as long as an element of EXP


def takes(node: Operation) -> bool:
    weights = node.inputs[1]
    is_fed = node.op == "BATCH_MATMUL" and weights.data is None and weights.dtype == np.float32
    return is_fed and node.options["adj_y"] and not node.options["adj_x"] and not node.fused


def _dots(x: Value, weights: Value, depth: Value, out: Value) -> None:
    """Multiplies one row by a vector's length of rows of the weights."""
    sums = [Variable(lanes.splat(lanes.converted(x.like(0), np.float32))) for _ in range(LANES)]
    for i in repeat(lanes.vectors_for(depth)):
        at = i * LANES
        for most in switch_on_size(depth - at, (LANES - 1, LANES)):
            count = depth - at if most < LANES else None
            vector = lanes.load(x + at * 4, np.float32, count)
            for row, total in enumerate(sums):
                factors = lanes.load(weights + (depth * row + at) * 4, np.float32, count)
                total.set(lanes.add_products(total.get(), vector, factors))
    vectors = [total.get() for total in sums]
    while len(vectors) > 1:  # each round halves the lanes that a sum is spread over
        pairs = (
            exchanged(a, b, LANES // len(vectors)) for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        )
        vectors = [a + b for a, b in pairs]
    lanes.store(vectors[0], out)


@cache
def _loop() -> Loop:
    dots = staged(_dots)

    def loop(
        start: int,
        stop: int,
        x: int,
        weights: int,
        out: int,
        pairs: Array,
        rows: int,
        depth: int,
        channels: int,
    ) -> None:
        """A unit is one vector of an image's channels. The last overlaps the one before it."""
        elementwise()
        for unit in range(start, stop):
            image, part = divmod(unit, (channels + LANES - 1) // LANES)
            first = min(part * LANES, channels - LANES)
            own = weights + (pairs[image, 1] * channels + first) * depth * 4
            for row in range(rows):
                to = out + ((image * rows + row) * channels + first) * 4
                dots(x + (pairs[image, 0] * rows + row) * depth * 4, own, depth, to)

    return compile_parallel(
        loop, "dot_products", *[ADDRESS] * 3, source(np.dtype(np.int64), 2), *[numba.int64] * 3
    )


def prepare(backend: CpuAcc, node: Operation, in_tiles: Kernel) -> Kernel:
    """Returns a kernel that leaves the shapes with many rows, or with less than a vector, to `in_tiles`."""
    layout_for = lru_cache(maxsize=1)(partial(layout_of, node))

    def kernel(x: Array, weights: Array) -> Array:
        layout = layout_for(x.shape, weights.shape)
        if layout.pixels > _MOST_ROWS or min(layout.depth, layout.channels) < LANES:
            return in_tiles(x, weights)
        y, sizes = allocate(layout.output, np.float32), (layout.pixels, layout.depth, layout.channels)
        units = len(layout.pairs) * -(-layout.channels // LANES)
        operands = compact(backend, x), compact(backend, weights), y, as_constant(layout.pairs)
        backend.parallel_for(_loop(), units, y.size * layout.depth / _PRODUCTS_PER_ELEMENT, *operands, *sizes)
        return y

    return kernel
