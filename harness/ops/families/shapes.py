"""Operators that report shapes, or make a tensor from a shape."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import Case
from harness.errors import InvalidInput, InvalidModel, Unsupported
from harness.model import Array, Operation, Shape
from harness.model.graph import name_of
from harness.ops import checks
from harness.ops.indexing import expectation, rules, shape_cases
from harness.ops.record import Operator, register
from harness.ops.results import exact

_ANY = (*rules.PLAIN, *rules.QUANTIZED)


class ShapeOf(Operator):
    name, arity = "SHAPE", 1

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        named = node.options["out_type"].lower()  # float32 if the file has no options
        rules.stored_as(node.output, [named] if named in rules.WIDE_INDICES else rules.WIDE_INDICES)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return ((len(shapes[0]),),)

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return (np.dtype(np.int64 if node.options["out_type"] == "INT64" else np.int32),)

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return (exact(np.array(np.shape(inputs[0])), node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return shape_cases.shape_cases(_ANY)


class Rank(Operator):
    name, arity = "RANK", 1

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        rules.stored_as(node.output, ["int32"])

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return ((),)

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return (np.dtype(np.int32),)

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return (exact(np.array(np.ndim(inputs[0])), node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return shape_cases.rank_cases(_ANY)


class ZerosLike(rules.Indexing):
    name, arity, types = "ZEROS_LIKE", 1, (*rules.FLOATS, *rules.WIDE_INDICES)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (shapes[0],)

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return (exact(np.broadcast_to(0, inputs[0].shape), node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return shape_cases.zeros_cases(self.types)


class Fill(rules.Indexing):
    name, arity, data_input, constant_inputs, index_inputs, types = "FILL", 2, 1, (0,), (0,), _ANY

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        dims, value = node.inputs
        rules.has_rank(dims, dims.shape, 1, 1)
        rules.has_rank(value, shapes[1], 0, 0)
        return rules.possible(checks.constant_integers(dims))

    def version(self, node: Operation) -> int:
        return {"float16": 4, "int8": 3, "int16": 3, "bool": 2}.get(name_of(node.inputs[1].dtype), 1)

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return (exact(np.tile(inputs[1], inputs[0].tolist()), node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return shape_cases.fill_cases(self.types)


class Range(rules.Indexing):
    """TFLite refuses a delta of 0, and one that leads away from the limit."""

    name, arity, like_data, constant_inputs = "RANGE", 3, (1, 2), (0, 1, 2)
    types = (*rules.FLOATS, *rules.WIDE_INDICES)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        values = []
        for tensor, shape in zip(node.inputs, shapes, strict=True):
            rules.has_rank(tensor, shape, 0, 0)
            if tensor.data is None:
                raise Unsupported(f"{tensor.name!r} sets the output's shape, so its value must be known")
            values.append(tensor.data.item())
        start, limit, delta = values
        if not ((start <= limit and delta > 0) or (start >= limit and delta < 0)):
            raise InvalidModel(f"steps of {delta} do not lead from {start} to {limit}")
        if node.inputs[0].dtype.kind != "f":
            return ((-((start - limit) // delta),),)
        with np.errstate(all="ignore"):
            count = (np.float32(limit) - np.float32(start)) / np.float32(delta)
        if not math.isfinite(count) or math.isinf(delta):
            raise InvalidModel(f"steps of {delta} from {start} to {limit} cannot be counted in float32")
        return ((math.ceil(count),),)

    def version(self, node: Operation) -> int:
        return 2 if node.type == "int64" else 1

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        start, limit, delta = (each.item() for each in inputs)
        return (expectation.sequence(start, limit, delta, node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return shape_cases.range_cases(self.types)


class BroadcastArgs(rules.Indexing):
    name, arity, like_data, types = "BROADCAST_ARGS", 2, (1,), rules.WIDE_INDICES

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        for tensor, shape in zip(node.inputs, shapes, strict=True):
            rules.has_rank(tensor, shape, 1, 1)
        return (max(shapes),)

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        a, b = (each.tolist() for each in inputs)
        for axis, (m, n) in enumerate(zip(reversed(a), reversed(b), strict=False), 1):
            if m != n and 1 not in (m, n):
                raise InvalidInput(f"the sizes {m} and {n} of axis -{axis} do not broadcast")

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        rank = max(each.size for each in inputs)
        a, b = (np.concatenate([np.ones(rank - each.size, np.int64), each]) for each in inputs)
        return (
            exact(np.where(np.minimum(a, b) < 1, np.minimum(a, b), np.maximum(a, b)), node.output, profile),
        )

    def cases(self) -> Iterator[Case]:
        return shape_cases.broadcast_cases(self.types)


SHAPE = register(ShapeOf())
RANK = register(Rank())
ZEROS_LIKE = register(ZerosLike())
FILL = register(Fill())
RANGE = register(Range())
BROADCAST_ARGS = register(BroadcastArgs())
