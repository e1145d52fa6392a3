"""Operators that write at indices, and WHERE, which finds indices."""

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
from harness.ops.indexing import expectation, placing_cases, rules
from harness.ops.record import Operator, register
from harness.ops.results import exact


class ScatterNd(rules.Indexing):
    """Updates of one place are added, in any order. For booleans that is `or`."""

    name, arity, data_input, constant_inputs, index_inputs = "SCATTER_ND", 3, 1, (2,), (0, 2)
    types = (*rules.FLOATS, "int8", "uint8", "int32", "int64", "bool", "qint8", "quint8")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        rules.has_rank(node.inputs[0], shapes[0], 1)
        rules.has_rank(node.inputs[2], node.inputs[2].shape, 1, 1)
        (shape,), (*picks, depth) = rules.possible(checks.constant_integers(node.inputs[2])), shapes[0]
        if depth > len(shape) or shapes[1] != (*picks, *shape[depth:]):
            raise InvalidModel(
                f"indices {list(shapes[0])} and updates {list(shapes[1])} do not fit the shape {list(shape)}"
            )
        return (shape,)

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        rules.coordinates_within(inputs[0], checks.constant_integers(node.inputs[2]))

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        indices, updates, shape = inputs
        return (expectation.scattered(indices, updates, tuple(shape.tolist()), node.output, profile),)

    def cases(self) -> Iterator[Case]:
        # TFLite adds stored values and leaves the rest at the code 0, which has no real-valued meaning.
        return placing_cases.scatter_cases(tuple(name for name in self.types if not name.startswith("q")))


class DynamicUpdateSlice(rules.Indexing):
    """Any start is valid: it is clamped so that the update fits."""

    name, arity, like_data, index_inputs = "DYNAMIC_UPDATE_SLICE", 3, (1,), (2,)
    types = (*rules.PLAIN, *rules.QUANTIZED)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        shape, part, start = shapes
        if len(part) != len(shape) or any(size > room for size, room in zip(part, shape, strict=True)):
            raise InvalidModel(f"an update of shape {list(part)} does not fit into {list(shape)}")
        if start != (len(shape),):
            raise InvalidModel(f"the start has the shape {list(start)}; it must be [{len(shape)}]")
        return (shape,)

    def version(self, node: Operation) -> int:
        by_start = 2 if node.inputs[2].dtype == np.int64 else 1
        return {"int16": 4, "float16": 3}.get(name_of(node.inputs[0].dtype), by_start)

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return (exact(expectation.updated(*inputs), node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return placing_cases.update_cases(self.types)


class OneHot(rules.Indexing):
    """An index outside the depth is valid, and turns nothing on."""

    name, arity, data_input, like_data, constant_inputs, index_inputs = "ONE_HOT", 4, 2, (3,), (1,), (0, 1)
    types = (*rules.FLOATS, "qint8", "quint8", "int8", "uint8", "int32", "int64", "bool")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        for tensor, each in zip(node.inputs[1:], (node.inputs[1].shape, *shapes[2:]), strict=False):
            rules.one_value(tensor, each)
        shape, axis = shapes[0], node.options["axis"]
        if not -1 <= axis <= len(shape):
            raise InvalidModel(f"the axis is {axis}; it must be from -1 to the indices' rank, {len(shape)}")
        axis = len(shape) if axis == -1 else axis
        return rules.possible(shape[:axis] + checks.constant_integers(node.inputs[1]) + shape[axis:])

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        indices, depth, on, off = inputs
        values = expectation.one_hot(indices, depth.item(), on, off, node.options["axis"])
        return (exact(values, node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return placing_cases.one_hot_cases(self.types)


class Where(Operator):
    """The coordinates of the elements that are not zero, in row-major order. NaN is not zero."""

    name, arity, constant_inputs = "WHERE", 1, (0,)
    types = ("bool", *rules.FLOATS, "int8", "uint8", "int32", "uint32", "int64")

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        checks.defined_for(node.inputs[0], self.types)
        rules.stored_as(node.output, ["int64"])

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        (condition,) = node.inputs
        rules.has_rank(condition, shapes[0], 1)
        if condition.data is None:
            raise Unsupported(f"{condition.name!r} sets the output's shape, so its values must be known")
        return ((int(np.count_nonzero(condition.data != 0)), len(shapes[0])),)

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return (np.dtype(np.int64),)

    def version(self, node: Operation) -> int:
        return 1 if node.type == "bool" else 2

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return (exact(expectation.true_coordinates(inputs[0]), node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return placing_cases.where_cases(self.types)


SCATTER_ND = register(ScatterNd())
DYNAMIC_UPDATE_SLICE = register(DynamicUpdateSlice())
ONE_HOT = register(OneHot())
WHERE = register(Where())
