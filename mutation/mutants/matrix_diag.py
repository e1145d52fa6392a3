"""Holds the mutants of MATRIX_DIAG and MATRIX_SET_DIAG."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.operands import through


@mutant(Kind.SPECIAL, "MATRIX_DIAG")
def multiplies_by_the_identity(node, x):
    return x[..., None] * np.eye(x.shape[-1], dtype=x.dtype)


@mutant(Kind.QUANTIZATION, "MATRIX_DIAG", "qint8")
def the_rest_is_the_code_0(node, x):
    return np.where(np.eye(x.shape[-1], dtype=bool), x[..., None], np.int8(0))


@mutant(Kind.SHAPE, ("MATRIX_DIAG", "MATRIX_SET_DIAG"))
def every_matrix_gets_the_first_diagonal(node, *inputs):
    *x, diagonal = inputs
    return right(node, *x, np.broadcast_to(diagonal[:1], diagonal.shape) if diagonal.ndim > 1 else diagonal)


@mutant(Kind.ROUNDING, ("MATRIX_DIAG", "MATRIX_SET_DIAG"), "int64")
def a_diagonal_has_32_bits(node, *inputs):
    return right(node, *inputs[:-1], through(inputs[-1], np.int32))


@mutant(Kind.SHAPE, "MATRIX_SET_DIAG")
def the_diagonal_of_a_tall_matrix_wraps(node, x, diagonal):
    y = right(node, x, diagonal)
    if x.size and x.shape[-2] > x.shape[-1] + 1:
        y[..., x.shape[-1] + 1, 0] = diagonal[..., 0]
    return y


@mutant(Kind.SPECIAL, "MATRIX_SET_DIAG")
def the_old_diagonal_is_subtracted(node, x, diagonal):
    old = np.diagonal(x, 0, -2, -1)
    return right(node, x, old - old + diagonal)
