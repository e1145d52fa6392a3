"""Says what MATRIX_DIAG and MATRIX_SET_DIAG must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.matrix_diag import MATRIX_DIAG, MATRIX_SET_DIAG
from harness.reference.shared.movement import coordinates, moves, stored_value_of_zero, taken


@moves(MATRIX_DIAG)
def matrix_diag(node: Operation, diagonal: Array) -> Array:
    return np.where(np.eye(diagonal.shape[-1], dtype=bool), diagonal[..., None], stored_value_of_zero(node))


@moves(MATRIX_SET_DIAG)
def matrix_set_diag(node: Operation, x: Array, diagonal: Array) -> Array:
    *batch, row, column = coordinates(x.shape)
    return np.where(row == column, taken(diagonal, x.shape, [*batch, row]), x)
