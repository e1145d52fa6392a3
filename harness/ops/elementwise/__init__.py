"""The machinery behind elementwise records: `unary(...)` and `binary(...)` are all that a family needs."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harness.accuracy.bounds import Bound
from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import Case
from harness.model import Array, Operation, Shape
from harness.ops.builder import GraphBuilder
from harness.ops.elementwise import validation
from harness.ops.elementwise.definition import DEFINITIONS, Definition
from harness.ops.elementwise.expectation import expect
from harness.ops.elementwise.graph_cases import graph_cases
from harness.ops.elementwise.ladder_cases import ladder_cases
from harness.ops.elementwise.layout_cases import layout_cases
from harness.ops.elementwise.shortcut_cases import shortcut_cases
from harness.ops.elementwise.subject import subjects
from harness.ops.elementwise.value_cases import value_cases
from harness.ops.record import Operator, register


class Elementwise(Operator):
    elementwise = True

    def __init__(self, definition: Definition) -> None:
        self.name, self.arity = definition.name, definition.arity
        self.aliases, self.is_activation = definition.aliases, definition.is_activation
        self.attributes, self.turns = definition.attributes, definition.turns
        self.definition = definition

    def validate(self, node: Operation) -> None:
        validation.validate(self.definition, node)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (validation.output_shape(self.definition, shapes),)

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        validation.check_values(self.definition, node, inputs)

    def refuses_values(self, node: Operation) -> bool:
        return validation.requirement(self.definition, node) is not None and node.inputs[-1].data is None

    def version(self, node: Operation) -> int:
        return self.definition.version_rule(node) or self.definition.types[node.type]

    def lower(self, builder: GraphBuilder, node: Operation) -> None:
        (self.definition.lowering.emit if self.definition.lowering else super().lower)(builder, node)

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return (expect(self.definition, node, inputs, profile),)

    def cases(self) -> Iterator[Case]:
        for subject in subjects(self.definition):
            yield from value_cases(subject)
            yield from ladder_cases(subject)
            yield from shortcut_cases(subject)
            yield from layout_cases(subject)
            yield from graph_cases(subject)


def unary(name: str, function: Callable[..., Any], bound: Bound, **details: Any) -> Definition:
    """Registers an operator of one input. `Definition` lists the details."""
    return _register(Definition(name, 1, function, bound, **details))


def activation(name: str, function: Callable[..., Any], bound: Bound, **details: Any) -> Definition:
    """Registers an operator of one input that `find_activation` knows."""
    return unary(name, function, bound, is_activation=True, **details)


def binary(name: str, function: Callable[..., Array], bound: Bound, **details: Any) -> Definition:
    """Registers an operator of two inputs."""
    return _register(Definition(name, 2, function, bound, **details))


def _register(definition: Definition) -> Definition:
    register(Elementwise(definition))
    DEFINITIONS[definition.name] = definition
    return definition


def types(**versions: int) -> dict[str, int]:
    """float32 and float16 at version 1, and the given types, each with the version that introduced it."""
    return {"float32": 1, "float16": 1, **versions}
