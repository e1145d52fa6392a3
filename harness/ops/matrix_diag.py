"""Defines MATRIX_DIAG and MATRIX_SET_DIAG: types, valid nodes and output shapes.

Both work on the main diagonal. MATRIX_DIAG fills the rest with the zero point.
"""

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.record import register
from harness.ops.shared.indexing import QUANTIZED, SIGNED, Indexing, has_rank, possible

_TYPES = ("float32", *SIGNED, "uint8", *QUANTIZED)


def matrix_diag(node: Operation, diagonal: Shape) -> Shape:
    has_rank(node.inputs[0], diagonal, 1)
    return possible((*diagonal, diagonal[-1]))


def matrix_set_diag(node: Operation, x: Shape, diagonal: Shape) -> Shape:
    has_rank(node.inputs[0], x, 2)
    if diagonal != (wanted := (*x[:-2], min(x[-2:]))):
        raise InvalidModel(
            f"the diagonal has the shape {list(diagonal)}; for {list(x)} it must be {list(wanted)}"
        )
    return x


MATRIX_DIAG = register(Indexing("MATRIX_DIAG", ("data",), _TYPES, matrix_diag))
MATRIX_SET_DIAG = register(Indexing("MATRIX_SET_DIAG", ("data", "data"), _TYPES, matrix_set_diag))
