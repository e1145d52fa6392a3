"""What each operator sums, on float64 arrays and before the bias. The output's channels come last."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from harness.model import Array, Operation
from harness.ops.sliding import patches
from harness.ops.weighted.operands import dilations, strides

Sums: TypeAlias = Callable[[Operation, Array, Array], Array]
Summing: TypeAlias = Callable[[Array, Array], Array]  # the same, for one node


def _windows(node: Operation, x: Array, taps: tuple[int, ...]) -> Array:
    return patches(x, node.options["padding"], taps, strides(node), dilations(node))


def conv_2d(node: Operation, x: Array, weights: Array) -> Array:
    groups = x.shape[3] // weights.shape[3]
    windows, summed = _windows(node, x, weights.shape[1:3]), ((3, 4, 5), (3, 1, 2))
    if groups == 1:
        return np.tensordot(windows, weights, summed)
    pairs = zip(np.split(windows, groups, 3), np.split(weights, groups), strict=True)
    return np.concatenate([np.tensordot(seen, own, summed) for seen, own in pairs], 3)


def depthwise_conv_2d(node: Operation, x: Array, weights: Array) -> Array:
    seen = _windows(node, np.repeat(x, weights.shape[3] // x.shape[3], 3), weights.shape[1:3])
    return np.einsum("bhwcij,ijc->bhwc", seen, weights[0])


def conv_3d(node: Operation, x: Array, weights: Array) -> Array:
    return np.tensordot(_windows(node, x, weights.shape[:3]), weights, ((5, 6, 7, 4), (0, 1, 2, 3)))


def transpose_conv(node: Operation, x: Array, weights: Array) -> Array:
    """The gradient of CONV_2D: each input adds its products to the cells that its window would have read."""
    shape = np.asarray(node.inputs[0].data).ravel().tolist()
    cells = np.arange(shape[1] * shape[2]).reshape(shape[1:3])
    places = []
    for length, count, taps, stride in zip(
        cells.shape, x.shape[1:3], weights.shape[1:3], strides(node), strict=True
    ):
        overhang = (length - 1) // stride * stride + taps - length
        cut = max(overhang, 0) // 2 if node.options["padding"] == "SAME" else 0
        places.append(np.arange(count)[:, None] * stride + np.arange(taps) - cut)
    rows, columns = np.broadcast_arrays(places[0][:, None, :, None], places[1][None, :, None, :])
    inside = (rows >= 0) & (rows < shape[1]) & (columns >= 0) & (columns < shape[2])
    products = np.tensordot(x, weights, (3, 3)).transpose(1, 2, 4, 5, 0, 3)
    total = np.zeros((cells.size, shape[0], shape[3]))
    np.add.at(total, cells[rows[inside], columns[inside]], products[inside])
    return total.transpose(1, 0, 2).reshape(shape)


def rows_of(node: Operation, x: Array, weights: Array) -> Array:
    """The input of a matrix product, with the axis that is summed last."""
    if node.op == "BATCH_MATMUL":
        return np.swapaxes(x, -1, -2) if node.options["adj_x"] else x
    if node.options["keep_num_dims"]:
        return x
    return x.reshape(-1 if weights.shape[1] else int(np.prod(x.shape[:-1])), weights.shape[1])


def fully_connected(node: Operation, x: Array, weights: Array) -> Array:
    return rows_of(node, x, weights) @ weights.T


def batch_matmul(node: Operation, x: Array, weights: Array) -> Array:
    return rows_of(node, x, weights) @ (np.swapaxes(weights, -1, -2) if node.options["adj_y"] else weights)
