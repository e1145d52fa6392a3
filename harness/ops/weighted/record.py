"""The record that the six operators share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import Case
from harness.model import Array, Operation, Shape
from harness.ops.record import Operator
from harness.ops.weighted import expectation, rules, versions
from harness.ops.weighted.operands import roles
from harness.ops.weighted.sums_expectation import Sums


@dataclass(eq=False)
class Weighted(Operator):
    name: str
    types: rules.Types
    shape: Callable[[Operation, Shape, Shape], Shape]
    sums: Sums
    make_cases: Callable[[], Iterator[Case]]
    aliases: tuple[str, ...] = ()
    arity: int = 3
    optional_inputs: tuple[int, ...] = (2,)
    data_input: int = 0
    constant_inputs: tuple[int, ...] = ()

    def validate(self, node: Operation) -> None:
        rules.validate(node, self.types)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        x, weights, bias = roles(self.name, shapes)
        shape = self.shape(node, x, weights)
        rules.check_channels(node, weights, bias)
        return (shape,)

    def version(self, node: Operation) -> int:
        return versions.version(node)

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        if self.constant_inputs:  # the output's shape is this run's
            node = replace(node, inputs=(replace(node.inputs[0], data=inputs[0]), *node.inputs[1:]))
        return (expectation.expect(self.sums, node, inputs, profile),)

    def cases(self) -> Iterator[Case]:
        return self.make_cases()
