"""Says what a bidirectional recurrent node must give, from the reference of its two directions."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.ops.shared.bidirectional import Bidirectional
from harness.reference.registry import register_reference
from harness.reference.shared.steps import Arithmetic, Matrix, Span


class Auxiliary(NamedTuple):
    """A second input of a recurrent layer, with its matrices by the position of those of the first."""

    x: Array
    weights: dict[int, Matrix]


# From a one-way node, its inputs, its state, the profile and an auxiliary input to its output and next state.
Sequential = Callable[
    [Operation, Sequence[Array], Sequence[Span], Profile, Auxiliary | None], tuple[Span, list[Span]]
]


def define_bidirectional(op: Bidirectional, one_way: Sequential) -> None:
    def advance(
        node: Operation, inputs: Sequence[Array], state: Sequence[Any], profile: Profile
    ) -> tuple[tuple[Expected, ...], list[Any]]:
        given: list[Any] = node.spread(inputs)
        tensors: list[Any] = node.spread(node.inputs)
        time_axis, ys, states = 0 if node.options["time_major"] else 1, [], []
        for each, before in zip(op.directions(node), state or ((), ()), strict=True):
            x, *rest = (values for values in each.pick(given) if values is not None)
            order, aux = np.arange(x.shape[time_axis])[:: -1 if each.backward else 1], None
            if each.aux_weights:
                weights = {
                    own: Matrix.of(given[at], tensors[at], node) for own, at in each.aux_weights.items()
                }
                aux = Auxiliary(given[op.aux_input].take(order, time_axis), weights)
            y, after = one_way(each.node, [x.take(order, time_axis), *rest], before, profile, aux)
            ys.append(y.take(order, 1 + time_axis))
            states.append(after)
        results = [np.concatenate(ys, -1)] if node.options["merge_outputs"] else ys
        return tuple(map(Arithmetic(node, profile).expected, results, node.outputs)), states

    register_reference(
        op, lambda node, inputs, profile: advance(node, inputs, (), profile)[0], advance=advance
    )
