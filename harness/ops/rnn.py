"""Defines RNN and its two sequence forms: types, valid nodes and output shapes."""

from collections.abc import Sequence

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator, register
from harness.ops.shared.bidirectional import Bidirectional
from harness.ops.shared.recurrent import (
    ASYMMETRIC,
    check_activation,
    check_shape,
    check_state,
    check_type,
    check_weights,
    is_dynamic_range,
    matrix_shape,
    weight_types,
)


class Rnn(Operator):
    """Each step gives activation(weights x + recurrent weights h + bias), which is also the next h."""

    arity, state_inputs = 5, (4,)

    def __init__(self, name: str, rank: int) -> None:
        self.name, self.rank = name, rank

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 5)
        x, weights, recurrent, bias, state = node.inputs
        checks.defined_for(x, ["float32"])
        check_type([bias, node.output], [x.type])
        check_state(state, x.type)
        check_weights([weights, recurrent], weight_types(x))
        checks.one_type([weights, recurrent])
        check_activation(node)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        if len(x := shapes[0]) != self.rank:
            raise InvalidModel(f"the input must have rank {self.rank}, not the shape {list(x)}")
        units, features = matrix_shape("the weights", shapes[1])
        batch = x[1 if node.options.get("time_major") else 0]
        wanted = (*x[:-1], features), (units, features), (units, units), (units,), (batch, units)
        for each in zip(node.inputs, shapes, wanted, strict=True):
            check_shape(*each)
        return ((*x[:-1], units),)

    def version(self, node: Operation) -> int:
        return 2 + int(node.options[ASYMMETRIC]) if is_dynamic_range(node) else 1


RNN = register(Rnn("RNN", 2))
UNIDIRECTIONAL_SEQUENCE_RNN = register(Rnn("UNIDIRECTIONAL_SEQUENCE_RNN", 3))


class BidirectionalRnn(Bidirectional):
    name, arity, one_way = "BIDIRECTIONAL_SEQUENCE_RNN", 12, UNIDIRECTIONAL_SEQUENCE_RNN
    positions, aux_input = (range(1, 5), range(5, 9)), 9
    optional_inputs, state_inputs = (9, 10, 11), (4, 8)


BIDIRECTIONAL_SEQUENCE_RNN = register(BidirectionalRnn())
