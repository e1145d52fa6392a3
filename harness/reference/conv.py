"""Says what the convolutions in two and three dimensions must give.

CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, CONV_3D and CONV_3D_TRANSPOSE have the bounds of [convolutions and
matrix products](#convolutions-and-matrix-products).
"""

import math
from functools import lru_cache

import numpy as np

from harness.model import Array, Operation
from harness.ops.conv import CONV_2D, CONV_3D, CONV_3D_TRANSPOSE, DEPTHWISE_CONV_2D, TRANSPOSE_CONV
from harness.ops.shared.product_operands import dilations, strides
from harness.reference.shared.products import sum_of_products
from harness.reference.shared.sliding import patches

_MOST_IN_WINDOWS = 1 << 24  # values


def _windows(node: Operation, x: Array, taps: tuple[int, ...]) -> Array:
    return patches(x, node.options["padding"], taps, strides(node), dilations(node))


def _by_filter_rows(node: Operation, x: Array, weights: Array) -> Array:
    """Gives the sums of one group without holding its windows: it multiplies first, and then picks."""
    rows, columns = (
        patches(np.arange(n).reshape(1, n, 1), node.options["padding"], [taps], [stride], [dilation], n)[
            0, :, 0
        ]
        for n, taps, stride, dilation in zip(
            x.shape[1:3], weights.shape[1:3], strides(node), dilations(node), strict=True
        )
    )
    x = np.pad(x, [(0, 0), (0, 1), (0, 1), (0, 0)])  # what lies beyond the edges
    total = np.zeros((len(x), len(rows), len(columns), len(weights)))
    for tap in range(weights.shape[1]):
        products = np.tensordot(x, weights[:, tap].T, 1)[:, rows[:, tap]]
        total += products[:, :, columns, np.arange(weights.shape[2])].sum(3)
    return total


@sum_of_products(CONV_2D)
def conv_2d(node: Operation, x: Array, weights: Array) -> Array:
    groups = x.shape[3] // weights.shape[3]
    if groups == 1 and x.size * math.prod(weights.shape[1:3]) > _MOST_IN_WINDOWS * math.prod(strides(node)):
        return _by_filter_rows(node, x, weights)
    windows, summed = _windows(node, x, weights.shape[1:3]), ((3, 4, 5), (3, 1, 2))
    if groups == 1:
        return np.tensordot(windows, weights, summed)
    pairs = zip(np.split(windows, groups, 3), np.split(weights, groups), strict=True)
    return np.concatenate([np.tensordot(seen, own, summed) for seen, own in pairs], 3)


@sum_of_products(DEPTHWISE_CONV_2D)
def depthwise_conv_2d(node: Operation, x: Array, weights: Array) -> Array:
    seen = _windows(node, np.repeat(x, weights.shape[3] // x.shape[3], 3), weights.shape[1:3])
    return np.einsum("bhwcij,ijc->bhwc", seen, weights[0])


@sum_of_products(CONV_3D)
def conv_3d(node: Operation, x: Array, weights: Array) -> Array:
    return np.tensordot(_windows(node, x, weights.shape[:3]), weights, ((5, 6, 7, 4), (0, 1, 2, 3)))


@sum_of_products(TRANSPOSE_CONV)
def transpose_conv(node: Operation, x: Array, weights: Array) -> Array:
    """The gradient of a convolution: each input adds its products to the cells that its window would read."""
    shape, rank = np.asarray(node.inputs[0].data).ravel().tolist(), x.ndim - 2
    axes = zip(shape[1:-1], x.shape[1:-1], weights.shape[1:-1], strides(node), dilations(node), strict=True)
    cells, inside = _cells(tuple(axes), node.options["padding"])
    products = np.moveaxis(np.tensordot(x, weights, (-1, -1)), (0, rank + 1), (-2, -1))
    total = np.zeros((math.prod(shape[1:-1]), shape[0], shape[-1]))
    np.add.at(total, cells, products[inside])
    return total.transpose(1, 0, 2).reshape(shape)


@lru_cache(maxsize=1)  # a node's runs, and the sums for its bound, all have the same
def _cells(axes: tuple[tuple[int, ...], ...], padding: str) -> tuple[Array, Array]:
    """Gives the cells that products go to, and by an input's position and the tap, whether there is one."""
    cells, inside, rank = np.zeros((), np.int64), np.ones((), bool), len(axes)
    for axis, (length, count, taps, stride, dilation) in enumerate(axes):
        overhang = (length - 1) // stride * stride + (taps - 1) * dilation + 1 - length
        cut = max(overhang, 0) // 2 if padding == "SAME" else 0
        places = np.arange(count)[:, None] * stride + np.arange(taps) * dilation - cut
        places = np.expand_dims(places, tuple(each for each in range(2 * rank) if each % rank != axis))
        cells, inside = cells * length + places, inside & (places >= 0) & (places < length)
    return cells[inside], inside


@sum_of_products(CONV_3D_TRANSPOSE)
def conv_3d_transpose(node: Operation, x: Array, weights: Array) -> Array:
    return transpose_conv(node, x, np.moveaxis(weights, 3, 0))
