"""Operators that read a tensor at indices. TFLite refuses an index that is negative or too large."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import Case
from harness.errors import InvalidModel, Unsupported
from harness.model import Array, Operation, Shape
from harness.model.graph import name_of
from harness.ops import checks
from harness.ops.conversions import expectation as conversions
from harness.ops.conversions.rules import is_per_channel, scales_fit, valid_parameters
from harness.ops.indexing import expectation, gather_cases, rules
from harness.ops.record import register
from harness.ops.results import exact


class _Gathering(rules.Indexing):
    arity, index_inputs, index_types = 2, (1,), ("int16", *rules.WIDE_INDICES)
    types = (*rules.FLOATS, *rules.QUANTIZED, *rules.SIGNED, "uint8", "bool")


class Gather(_Gathering):
    name = "GATHER"

    def axes(self, node: Operation, shape: Shape, picks: Shape) -> tuple[int, int]:
        """How many axes are batches, and the axis that is indexed."""
        axis, given = checks.axis_in(node.options["axis"], len(shape)), node.options["batch_dims"]
        batch = given + len(picks) if given < 0 else given
        if not 0 <= batch <= min(axis, len(picks)):
            raise InvalidModel(
                f"batch_dims {given} does not fit axis {axis} and indices of rank {len(picks)}"
            )
        if shape[:batch] != picks[:batch]:
            raise InvalidModel(f"the shapes {list(shape)} and {list(picks)} differ in their batch_dims")
        return batch, axis

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        shape, picks = shapes
        batch, axis = self.axes(node, shape, picks)
        return rules.possible(shape[:axis] + picks[batch:] + shape[axis + 1 :])

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        x, indices = inputs
        _, axis = self.axes(node, x.shape, indices.shape)
        rules.indices_within(indices, x.shape[axis], axis)

    def version(self, node: Operation) -> int:
        if node.inputs[1].dtype == np.int16:
            return 6
        by_type = {"int16": 4, "bool": 3, "int8": 2}.get(name_of(node.inputs[0].dtype), 1)
        return 5 if node.options["batch_dims"] else by_type

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return (exact(expectation.gathered(inputs[0], inputs[1], **node.options), node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return gather_cases.gather_cases(self.types)


class GatherNd(_Gathering):
    name = "GATHER_ND"

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        for tensor, each in zip(node.inputs, shapes, strict=True):
            rules.has_rank(tensor, each, 1)
        shape, (*picks, depth) = shapes
        if depth > len(shape):
            raise InvalidModel(f"each index has {depth} coordinates, but the shape is {list(shape)}")
        return rules.possible((*picks, *shape[depth:]))

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        rules.coordinates_within(inputs[1], inputs[0].shape)

    def version(self, node: Operation) -> int:
        data, indices = (name_of(tensor.dtype) for tensor in node.inputs)
        return 5 if data == "bool" else 4 if indices == "int16" else 3 if data == "int16" else 1

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return (exact(expectation.gathered_nd(*inputs), node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return gather_cases.gather_nd_cases(self.types)


class EmbeddingLookup(rules.Indexing):
    """With a quantized table and a float output it also dequantizes. Old converters kept signed values in a
    uint8 table for that, and TFLite still reads them so."""

    name, arity, data_input, index_inputs, index_types = "EMBEDDING_LOOKUP", 2, 1, (0,), ("int32",)
    types = (*rules.PLAIN, *rules.QUANTIZED)

    def dequantizes(self, node: Operation) -> bool:
        return node.type in ("qint8", "quint8", "qint4") and node.output.type in rules.FLOATS

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 2)
        ids, table = node.inputs
        if not self.dequantizes(node):
            super().validate(node)
            checks.per_tensor([table] * is_per_channel(table))
            return
        rules.stored_as(ids, self.index_types)
        valid_parameters(table)
        if table.quantization and any(table.quantization.zero_points):
            raise Unsupported(f"{table.name!r} has a zero point other than 0, which TFLite does not subtract")
        if table.quantization and is_per_channel(table) and table.quantization.axis:
            raise Unsupported(
                f"{table.name!r} has scales for axis {table.quantization.axis}, not for its rows"
            )

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        rules.has_rank(node.inputs[0], shapes[0], 1, 1)
        rules.has_rank(node.inputs[1], shapes[1], 2)
        scales_fit(node.inputs[1], shapes[1])
        return (shapes[0] + shapes[1][1:],)

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        rules.indices_within(inputs[0], inputs[1].shape[0], 0)

    def version(self, node: Operation) -> int:
        return 4 if node.inputs[1].int4 or is_per_channel(node.inputs[1]) else 1

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        (ids, table), source = inputs, node.inputs[1]
        rows = expectation.gathered(table, ids, 0, 0)
        if not self.dequantizes(node):
            return (exact(rows, node.output, profile),)
        scale, _ = conversions.parameters(source, table.ndim)
        signed = np.where(rows > 127, rows.astype(np.int64) - 256, rows)
        scales = scale[ids] if scale.ndim else scale
        return (conversions.scaled(signed, scales, -8 if source.int4 else -128, node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return gather_cases.lookup_cases(self.types)


GATHER = register(Gather())
GATHER_ND = register(GatherNd())
EMBEDDING_LOOKUP = register(EmbeddingLookup())
