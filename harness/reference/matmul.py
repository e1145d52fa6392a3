"""Says what FULLY_CONNECTED and BATCH_MATMUL must give.

FULLY_CONNECTED and BATCH_MATMUL have the bounds of [convolutions and matrix
products](#convolutions-and-matrix-products).
"""

import numpy as np

from harness.model import Array, Operation
from harness.ops.matmul import BATCH_MATMUL, FULLY_CONNECTED
from harness.reference.shared.products import rows_of, sum_of_products


@sum_of_products(FULLY_CONNECTED)
def fully_connected(node: Operation, x: Array, weights: Array) -> Array:
    return rows_of(node, x, weights) @ weights.T


@sum_of_products(BATCH_MATMUL)
def batch_matmul(node: Operation, x: Array, weights: Array) -> Array:
    return rows_of(node, x, weights) @ (np.swapaxes(weights, -1, -2) if node.options["adj_y"] else weights)
