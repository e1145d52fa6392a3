"""SVDF's operands: x, the feature weights, the time weights, an optional bias, and the state."""

from collections.abc import Sequence

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.recurrent import rules


def validate(node: Operation) -> None:
    checks.optional_operands(node, 5, 5, (3,))
    x, feature, time, *bias, state = node.inputs
    checks.defined_for(x, rules.TYPES)
    if (rank := node.options["rank"]) < 1:
        raise InvalidModel(f"the rank is {rank}; it must be positive")
    integer = x.type == "qint8"
    rules.of_type([x, node.output], [x.type])
    rules.state(state, "qint16" if integer else x.type)
    rules.weights([feature], rules.weight_types(x))
    rules.weights([time], ["qint16" if integer else feature.type])
    rules.of_type(bias, rules.BIAS if integer else [x.type])
    rules.activation(node, ("RELU", "NONE") if integer else ())


def output_shape(node: Operation, shapes: Sequence[Shape]) -> Shape:
    if len(shapes[0]) != 2:
        raise InvalidModel(f"the input must have rank 2, not the shape {list(shapes[0])}")
    filters, features = rules.matrix("the feature weights", shapes[1])
    _, memory = rules.matrix("the time weights", shapes[2])
    batch, (units, rest) = shapes[0][0], divmod(filters, node.options["rank"])
    if rest:
        raise InvalidModel(f"the rank {node.options['rank']} does not divide the {filters} filters")
    bias = [] if node.omitted else [(units,)]
    wanted = (batch, features), (filters, features), (filters, memory), *bias, (batch, filters * memory)
    for each in zip(node.inputs, shapes, wanted, strict=True):
        rules.fits(*each)
    return batch, units
