"""The bound of convolutions and matrix products whose sums are long for their precision."""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import TypeAlias

import numpy as np

from harness.accuracy import FloatFormat
from harness.model import Array, Operation
from harness.ops.shared.product_operands import channel_axis
from harness.reference.shared.long_sums import Terms, peak_of, peak_of_parts

Summing: TypeAlias = Callable[[Array, Array], Array]  # the same, for one node

_BLOCKS, _LANES = 4, 8
# In units of e/2 * sqrt(channels + 16) * the products' norm, F(4x4, 3x3) has a standard deviation of 9.4 at
# a tile's last corner, and of 3.3 over the tile. These limits on each error and on their root mean square
# are ten and two times as much.
_WINOGRAD = 100, 7


def product_terms(
    sums: Summing, node: Operation, x: Array, w: Array, bias: Array, scales: Array | float = 1
) -> Terms:
    """For any order of summation that does not depend on the values.

    Such an order cannot seek out the positive products. Its partial sums are large only where whole blocks
    or lanes lean one way, which is measured. Within those they wander by about the products' norm.
    """
    size, signs = sums(abs(x), abs(w)), (np.sign(x), np.sign(w))
    by_parts = (peak_of_parts(sums(x, w * mask) for mask in masks) for masks in _partitions(node, w))
    wandering = reduce(np.maximum, by_parts) + np.sqrt(sums(x * x, w * w))
    peak = np.minimum(wandering, peak_of(sums(x, w), size))
    count, excess = sums(*map(abs, signs)) + 1, abs(sums(*signs)) + 1  # with the bias
    return Terms(size * scales + abs(bias), count, excess, peak * scales + abs(bias))


def _partitions(node: Operation, w: Array) -> Iterator[list[Array]]:
    """Masks on the weights that split each sum: into blocks along each summed axis, and into lanes."""
    channels = channel_axis(node.op, w.ndim, node.options.get("adj_y", False))
    axes = [axis for axis in range(w.ndim) if axis != channels and w.shape[axis] > 1]
    if node.op == "BATCH_MATMUL":
        axes = [axis for axis in axes if axis >= w.ndim - 2]
    places: list[Array] = [np.indices(w.shape, sparse=True)[axis] for axis in axes]
    blocks = [place * _BLOCKS // place.size for place in places]
    for part in (*blocks, places[-1] % _LANES) if places else [np.zeros(1)]:
        yield [part == number for number in np.unique(part)]


def winograd_errors(sums: Summing, x: Array, w: Array, fmt: FloatFormat) -> tuple[Array, Array]:
    """What Winograd's transforms add to the two limits. They mix every input of a tile with every tap."""
    mixed = np.broadcast_to(np.mean(w * w, (1, 2), keepdims=True), w.shape)
    norm = np.sqrt(sums(x * x, mixed).max((1, 2), keepdims=True, initial=0))
    unit = math.sqrt(w.shape[3] + 16) * (fmt.eps / 2 * norm + fmt.tiny)  # a flushed sum is magnified too
    return _WINOGRAD[0] * unit, _WINOGRAD[1] * unit
