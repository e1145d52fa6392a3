"""Defines EMBEDDING_LOOKUP: types, valid nodes and output shapes.

With a float result, the table may be qint8, quint8, qint4, qint2 or blockwise. Unless it is blockwise, it
then has one scale or one per row, and a zero point of 0. A quint8 table holds signed values, as old
converters wrote it.
"""

from typing import Any

from harness.errors import Unsupported
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.checks import is_per_channel, valid_parameters
from harness.ops.record import register
from harness.ops.shared.indexing import ANY_TYPE, FLOATS, Indexing, has_rank, indices_within, stored_as
from harness.ops.shared.quantization import scales_fit


class EmbeddingLookup(Indexing):
    """With a quantized table and a float output it also dequantizes. Old converters kept signed values in a
    uint8 table for that, and TFLite still reads them so."""

    weights_input = 1

    def dequantizes(self, node: Operation) -> bool:
        narrow = node.type in ("qint8", "quint8", "qint4", "qint2") or bool(node.inputs[1].blocks)
        return narrow and node.output.type in FLOATS

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 2)
        ids, table = node.inputs
        if table.blocks and not self.dequantizes(node):
            raise Unsupported(f"{table.name!r} is quantized in blocks, so the output must be a float")
        if not self.dequantizes(node):
            super().validate(node)
            if is_per_channel(table):
                checks.per_tensor([table])
            return
        stored_as(ids, self.index_types)
        valid_parameters(table)
        if table.quantization and any(table.quantization.zero_points):
            raise Unsupported(f"{table.name!r} has a zero point other than 0, which TFLite does not subtract")
        if table.quantization and is_per_channel(table) and table.quantization.axis:
            raise Unsupported(
                f"{table.name!r} has scales for axis {table.quantization.axis}, not for its rows"
            )


def lookup(node: Operation, ids: Shape, table: Shape) -> Shape:
    has_rank(node.inputs[0], ids, 1, 1)
    has_rank(node.inputs[1], table, 2)
    scales_fit(node.inputs[1], table)
    return ids + table[1:]


def _version(node: Operation) -> int:
    table = node.inputs[1]
    return 4 if table.int4 or is_per_channel(table) else 5 if table.bits == 2 else 1


def _check_ids(node: Operation, ids: Any, table: Any) -> None:
    indices_within(ids, table.shape[0], 0)


EMBEDDING_LOOKUP = register(
    EmbeddingLookup("EMBEDDING_LOOKUP", ("index", "data"), ANY_TYPE, lookup, _version, _check_ids, ("int32",))
)
