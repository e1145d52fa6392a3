"""Defines SVDF: types, valid nodes and output shapes.

An integer SVDF is int8, with the activation RELU or NONE. Its time weights and state are both int16 or, as in
TFLite Micro, both int8. An int8 state may have a zero point.
"""

from collections.abc import Sequence

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator, register
from harness.ops.shared.recurrent import (
    ASYMMETRIC,
    BIAS,
    TYPES,
    check_activation,
    check_shape,
    check_state,
    check_type,
    check_weights,
    is_dynamic_range,
    matrix_shape,
    weight_types,
)


class Svdf(Operator):
    """Open in the integer form: whether RELU is applied, and whether a sum beyond 32 bits wraps."""

    name, arity, optional_inputs, state_inputs = "SVDF", 5, (3,), (4,)

    def validate(self, node: Operation) -> None:
        checks.optional_operands(node, 5, 5, (3,))
        x, feature, time, *bias, state = node.inputs
        checks.defined_for(x, TYPES)
        if (rank := node.options["rank"]) < 1:
            raise InvalidModel(f"the rank is {rank}; it must be positive")
        integer = x.type == "qint8"
        check_type([x, node.output], [x.type])
        # TFLite Micro also takes 8 bits for the state and the time weights.
        held = ("qint8" if state.type == "qint8" else "qint16") if integer else x.type
        check_state(state, held)
        check_weights([feature], weight_types(x))
        check_weights([time], [held if integer else feature.type])
        check_type(bias, BIAS if integer else [x.type])
        check_activation(node, ("RELU", "NONE") if integer else ())

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        if len(shapes[0]) != 2:
            raise InvalidModel(f"the input must have rank 2, not the shape {list(shapes[0])}")
        filters, features = matrix_shape("the feature weights", shapes[1])
        _, memory = matrix_shape("the time weights", shapes[2])
        batch, (units, rest) = shapes[0][0], divmod(filters, node.options["rank"])
        if rest:
            raise InvalidModel(f"the rank {node.options['rank']} does not divide the {filters} filters")
        bias = [] if node.omitted else [(units,)]
        wanted = (batch, features), (filters, features), (filters, memory), *bias, (batch, filters * memory)
        for each in zip(node.inputs, shapes, wanted, strict=True):
            check_shape(*each)
        return ((batch, units),)

    def version(self, node: Operation) -> int:
        if is_dynamic_range(node):
            return 4 if node.options[ASYMMETRIC] else 2
        return 3 if node.type == "qint8" else 1


SVDF = register(Svdf())
