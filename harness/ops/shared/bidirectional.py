"""Takes a bidirectional recurrent node apart into two one-way nodes, one of which runs backwards in time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator
from harness.ops.shared.recurrent import ASYMMETRIC, check_shape, check_type, check_weights, is_dynamic_range


class Direction(NamedTuple):
    """Holds a one-way node, and says where its operands stand among the inputs of the bidirectional one."""

    node: Operation
    backward: bool
    positions: tuple[int, ...]
    # With auxiliary weights: the second input, and for each position of input weights its own weights.
    aux_input: int
    aux_weights: dict[int, int]

    def pick(self, items: Sequence[Any]) -> list[Any]:
        """Takes an item for each input, with None for those that are left out."""
        return [items[at] for at in self.positions]


class Bidirectional(Operator):
    """An auxiliary input with weights is added in both directions. Without any it is the backward input.

    Both states carry over to the next run. Open: whether they outlive a resize.
    """

    one_way: Operator
    positions: tuple[Sequence[int], Sequence[int]]  # of each direction's operands after x
    aux_input: int  # the auxiliary weights follow it, first those of the forward direction

    def directions(self, node: Operation) -> list[Direction]:
        tensors, count = node.spread(node.inputs), (self.arity - self.aux_input - 1) // 2
        defaults, found = self.one_way.complete_options({}), []
        options = {name: node.options.get(name, default) for name, default in defaults.items()}
        for side, rest in enumerate(self.positions):
            first = self.aux_input + 1 + side * count
            aux = {1 + gate: first + gate for gate in range(count) if tensors[first + gate]}
            positions = (self.aux_input if side and tensors[self.aux_input] and not aux else 0, *rest)
            inputs = tuple(filter(None, (tensors[at] for at in positions)))
            omitted = tuple(place for place, at in enumerate(positions) if not tensors[at])
            own = Operation(
                self.one_way.name, inputs, node.outputs[-1:] if side else node.outputs[:1], options, omitted
            )
            found.append(Direction(own, bool(side), positions, self.aux_input, aux))
        return found

    def validate(self, node: Operation) -> None:
        count, outputs = len(node.inputs) + len(node.omitted), 1 if node.options["merge_outputs"] else 2
        if (count, len(node.outputs)) != (self.arity, outputs):
            raise InvalidModel(
                f"needs {self.arity} inputs and {('1 output', '2 outputs')[outputs - 1]}, "
                f"but has {count} and {len(node.outputs)}"
            )
        if needed := [at for at in node.omitted if at not in self.optional_inputs]:
            raise InvalidModel(f"input {needed[0]} is left out, but it is not optional")
        checks.defined_for(node.inputs[0], ["float32"])
        tensors, both = node.spread(node.inputs), self.directions(node)
        if len({tensors[at] for at in self.state_inputs}) < len(self.state_inputs):
            raise InvalidModel("two of its states are one tensor")
        check_type([tensors[self.aux_input]], ["float32"])
        has_aux_weights = any(each.aux_weights for each in both)
        if has_aux_weights and not tensors[self.aux_input]:
            raise InvalidModel("it has auxiliary weights but no auxiliary input")
        for each in both:
            self.one_way.validate(each.node)
            gates = {
                at for at in range(1, 1 + (self.arity - self.aux_input) // 2) if at not in each.node.omitted
            }
            if has_aux_weights and each.aux_weights.keys() != gates:
                raise InvalidModel("its auxiliary weights are not for the same gates as its input weights")
            check_weights((tensors[at] for at in each.aux_weights.values()), [each.node.inputs[1].type])

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        tensors: list[Any] = node.spread(node.inputs)
        given: list[Any] = node.spread(shapes)
        results: list[Shape] = []
        for each in self.directions(node):
            results += self.one_way.output_shapes(each.node, [x for x in each.pick(given) if x is not None])
            if (aux := given[self.aux_input]) is not None:
                check_shape(tensors[self.aux_input], aux, (*shapes[0][:2], *(aux[-1:] or shapes[0][2:])))
            for own, at in each.aux_weights.items():
                check_shape(tensors[at], given[at], (given[each.positions[own]][0], aux[-1]))
        if node.options["merge_outputs"]:
            return ((*results[0][:2], results[0][2] + results[1][2]),)
        return tuple(results)

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return (node.inputs[0].dtype,) * 2

    def version(self, node: Operation) -> int:
        return 2 + int(node.options[ASYMMETRIC]) if is_dynamic_range(node) else 1
