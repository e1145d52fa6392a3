"""Defines EMBEDDING_LOOKUP: types, valid nodes and output shapes."""

from collections.abc import Sequence
from typing import Any

from harness.errors import Unsupported
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.indexing import (
    FLOATS,
    PLAIN,
    QUANTIZED,
    Indexing,
    has_rank,
    indices_within,
    stored_as,
)
from harness.ops.shared.quantization import is_per_channel, scales_fit, valid_parameters


class EmbeddingLookup(Indexing):
    """With a quantized table and a float output it also dequantizes. Old converters kept signed values in a
    uint8 table for that, and TFLite still reads them so."""

    name, arity, data_input, index_inputs, index_types = "EMBEDDING_LOOKUP", 2, 1, (0,), ("int32",)
    types = (*PLAIN, *QUANTIZED)

    def dequantizes(self, node: Operation) -> bool:
        return node.type in ("qint8", "quint8", "qint4") and node.output.type in FLOATS

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 2)
        ids, table = node.inputs
        if not self.dequantizes(node):
            super().validate(node)
            checks.per_tensor([table] * is_per_channel(table))
            return
        stored_as(ids, self.index_types)
        valid_parameters(table)
        if table.quantization and any(table.quantization.zero_points):
            raise Unsupported(f"{table.name!r} has a zero point other than 0, which TFLite does not subtract")
        if table.quantization and is_per_channel(table) and table.quantization.axis:
            raise Unsupported(
                f"{table.name!r} has scales for axis {table.quantization.axis}, not for its rows"
            )

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        has_rank(node.inputs[0], shapes[0], 1, 1)
        has_rank(node.inputs[1], shapes[1], 2)
        scales_fit(node.inputs[1], shapes[1])
        return (shapes[0] + shapes[1][1:],)

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        indices_within(inputs[0], inputs[1].shape[0], 0)

    def version(self, node: Operation) -> int:
        return 4 if node.inputs[1].int4 or is_per_channel(node.inputs[1]) else 1


EMBEDDING_LOOKUP = register(EmbeddingLookup())
