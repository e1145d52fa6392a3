"""The operands of LSTM and UNIDIRECTIONAL_SEQUENCE_LSTM. Gates come as input, forget, cell, output."""

import math
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Shape, Tensor
from harness.ops import checks
from harness.ops.shared.recurrent import (
    BIAS,
    TYPES,
    check_activation,
    check_shape,
    check_state,
    check_type,
    check_weights,
    matrix_shape,
    weight_types,
)

_Item = TypeVar("_Item")
OPTIONAL = (1, 5, 9, 10, 11, 12, 16, 17, 20, 21, 22, 23)
STATE = (18, 19)


class Operands(NamedTuple, Generic[_Item]):
    """Each list has an item for each gate, or None."""

    x: _Item
    input_weights: list[_Item | None]
    recurrent_weights: list[_Item | None]
    peepholes: list[_Item | None]
    biases: list[_Item | None]
    projection: _Item | None
    projection_bias: _Item | None
    output_state: _Item
    cell_state: _Item
    norms: list[_Item | None]


_NO_GATES: list[Any] = [None] * 4
NOTHING = Operands[Any](None, _NO_GATES, _NO_GATES, _NO_GATES, _NO_GATES, None, None, None, None, _NO_GATES)


def named(items: Sequence[_Item | None]) -> Operands[_Item]:
    """From one item for each of a valid node's 20 or 24 inputs."""
    at = [*items, *[None] * 4]
    x, output_state, cell_state = (each for each in (at[0], *at[18:20]) if each is not None)
    peepholes = [at[9], at[10], None, at[11]]
    return Operands(
        x, at[1:5], at[5:9], peepholes, at[12:16], at[16], at[17], output_state, cell_state, at[20:24]
    )


def tensors(node: Operation) -> Operands[Tensor]:
    return named(node.spread(node.inputs))


def weights_of(node: Operation) -> list[Tensor]:
    """All inputs but x and the state."""
    return [each for at, each in enumerate(node.spread(node.inputs)) if each and at not in (0, *STATE)]


def is_basic(node: Operation) -> bool:
    return node.options.get("kernel_type") == "BASIC"


def validate(node: Operation) -> None:
    if (count := len(node.inputs) + len(node.omitted)) not in (20, 24):
        raise InvalidModel(f"needs 20 or 24 inputs, but has {count}")
    checks.optional_operands(node, 20, 24, OPTIONAL)
    given = tensors(node)
    _check_presence(given)
    for clip in ("cell_clip", "proj_clip"):
        if not node.options[clip] >= 0:
            raise InvalidModel(f"{clip} is {node.options[clip]}; it must be positive, or 0 for none")
    x = given.x
    checks.defined_for(x, TYPES)
    integer, matrices = x.type == "qint8", weight_types(x)
    check_type([x, node.output], [x.type])
    check_state(given.output_state, x.type)
    check_state(given.cell_state, "qint16" if integer else x.type)
    if given.output_state is given.cell_state:
        raise InvalidModel("the output state and the cell state are one tensor")
    for group in (given.input_weights, given.recurrent_weights, [given.projection]):
        check_weights(group, matrices)
        checks.one_type(list(filter(None, group)) or [x])
    check_weights(given.peepholes, ["qint16"] if integer else matrices)
    check_weights(given.norms, ["qint16" if integer else x.type])
    check_type([*given.biases, given.projection_bias], BIAS if integer else [x.type])
    check_activation(node, ["TANH"] if integer else ())
    if integer:
        _check_scales(node, given)


def _check_presence(given: Operands[Tensor]) -> None:
    gates = [each is not None for each in given.input_weights]
    for what, group, wanted in (
        ("recurrent weights", given.recurrent_weights, gates),
        ("biases", given.biases, gates),
        ("layer norm coefficients", given.norms, gates if any(given.norms) else [False] * 4),
    ):
        if [each is not None for each in group] != wanted:
            raise InvalidModel(f"its {what} are not for the same gates as its input weights")
    to_input, to_forget, _, to_output = given.peepholes
    if any(given.peepholes) and not (to_forget and to_output and (to_input or not gates[0])):
        raise InvalidModel("it has peephole weights for only some of its gates")
    if given.projection_bias and not given.projection:
        raise InvalidModel("it has a projection bias but no projection weights")


def _check_scales(node: Operation, given: Operands[Tensor]) -> None:
    if (count := len(node.intermediates)) == 12:
        raise Unsupported("the integer form with 8-bit gates and 12 intermediates is not implemented")
    if count != 5:
        raise InvalidModel(f"the integer form needs 5 intermediates, but has {count}")
    # Converters leave those of the gates as floats unless there is layer normalization.
    check_type(
        [gate for gate, norm in zip(node.intermediates, given.norms, strict=False) if norm], ["qint16"]
    )
    check_type(node.intermediates[4:], ["qint8"])
    exponent = math.log2(given.cell_state.scale)
    if abs(exponent - round(exponent)) >= 1e-3 or not -15 <= round(exponent) <= -9:
        raise Unsupported(
            f"the cell state has the scale {given.cell_state.scale}; it must be one of 2^-15 to 2^-9"
        )


def output_shape(node: Operation, shapes: Sequence[Shape]) -> Shape:
    given, declared, rank = named(node.spread(shapes)), tensors(node), 2 if node.op == "LSTM" else 3
    if len(given.x) != rank:
        raise InvalidModel(f"the input must have rank {rank}, not the shape {list(given.x)}")
    batch = given.x[1 if node.options.get("time_major") else 0]
    cells, features = matrix_shape("the input weights", given.input_weights[3] or ())
    check_shape(declared.x, given.x, (*given.x[:-1], features))
    recurrent = given.recurrent_weights[3] or ()
    # As in TFLite, the weights' rank says that they are diagonal, and the option only sets the version.
    diagonal = len(recurrent) == 1 and rank == 3
    if diagonal and any(each.dtype.kind != "f" for each in filter(None, declared.recurrent_weights)):
        raise Unsupported("diagonal recurrent weights must be floats")
    units = cells if diagonal else matrix_shape("the recurrent weights", recurrent)[1]
    if given.projection is None and units != cells:
        raise InvalidModel(f"without a projection it needs as many outputs as cells, not {units} and {cells}")
    wanted: list[Shape] = [given.x, *[(cells, features)] * 4, *[(cells,) if diagonal else (cells, units)] * 4]
    wanted += [*[(cells,)] * 7, (units, cells), (units,), (batch, units), (batch, cells), *[(cells,)] * 4]
    positions = (position for position in range(24) if position not in node.omitted)
    for position, tensor, shape in zip(positions, node.inputs, shapes, strict=False):
        if position not in STATE or math.prod(shape) != math.prod(wanted[position]):  # a state may be flat
            check_shape(tensor, shape, wanted[position])
    return *given.x[:-1], units


def validate_basic(node: Operation) -> None:
    """Its inputs are x, the last output, the weights, the bias and the last cell state."""
    checks.count_operands(node, 5, 4)
    x, last_output, weights, bias, last_cell = node.inputs
    output, cell, joined, gates = node.outputs
    checks.defined_for(x, ("float32", "float16", "quint8"))
    integer = x.type == "quint8"
    check_type([x, last_output, weights, output], [x.type])
    check_type([last_cell, cell], ["qint16" if integer else x.type])
    check_type([bias], ["qint32" if integer else x.type])
    check_type([joined], ["quint8", "uint8"] if integer else [x.type])
    check_type([gates], ["qint16", "int16"] if integer else [x.type])
    check_activation(node, ["TANH"])
    if node.options["cell_clip"] or node.options["proj_clip"]:
        raise Unsupported("the BASIC kernel does not clip")
    if not integer:
        return
    checks.per_tensor([bias])
    for group, scale, zero_point in (((x, last_output, output), 2**-7, 128), ((last_cell, cell), 2**-11, 0)):
        for tensor in group:
            if not math.isclose(tensor.scale, scale, rel_tol=1e-3) or tensor.zero_point != zero_point:
                raise Unsupported(
                    f"{tensor.name!r} must have the scale {scale} and the zero point {zero_point}"
                )


def basic_shapes(node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
    if len(shapes[0]) != 2 or len(shapes[1]) != 2:
        raise InvalidModel(
            f"the first two inputs must have rank 2, not {list(shapes[0])} and {list(shapes[1])}"
        )
    (batch, features), cells = shapes[0], shapes[1][1]
    matrix_shape("the weights", shapes[2])
    state = batch, cells
    wanted = (batch, features), state, (4 * cells, features + cells), (4 * cells,), state
    for each in zip(node.inputs, shapes, wanted, strict=True):
        check_shape(*each)
    return state, state, (batch, features + cells), (batch, 4 * cells)
