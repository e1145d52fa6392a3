"""What the nodes of all recurrent operators must keep.

SVDF, the RNNs and the LSTMs keep their state in variable tensors. It starts at a real zero, and carries over
from run to run until `session.reset()`. In dynamic range the weights are int8, or signed bytes labelled
uint8, with one scale for each tensor. The activation SIGN_BIT is declined.

A bidirectional node is two layers, which may differ in width, with `merge_outputs` or without. An auxiliary
input with weights is added in both layers. One without weights is the backward layer's input.
"""

from collections.abc import Collection, Iterable

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Shape, Tensor
from harness.ops import checks
from harness.ops.record import FUSED

ASYMMETRIC = "asymmetric_quantize_inputs"
TYPES = ("float32", "float16", "qint8")
BIAS = ("qint32", "int32")  # kernels do not read its scale


def weight_types(x: Tensor) -> tuple[str, ...]:
    """Old converters label signed bytes uint8."""
    return (x.type, "qint8", "quint8") if x.type == "float32" else (x.type,)


def check_type(tensors: Iterable[Tensor | None], types: Collection[str]) -> None:
    for tensor in filter(None, tensors):
        if tensor.type not in types:
            raise Unsupported(f"{tensor.name!r} is {tensor.type}; here it must be {' or '.join(types)}")
        if tensor.type != "qint32":
            checks.per_tensor([tensor])


def check_weights(tensors: Iterable[Tensor | None], types: Collection[str]) -> None:
    for tensor in filter(None, tensors):
        check_type([tensor], types)
        if tensor.dtype.kind != "f" and tensor.zero_point:
            raise Unsupported(f"{tensor.name!r} has the zero point {tensor.zero_point}; weights must have 0")


def check_state(tensor: Tensor, type_name: str) -> None:
    if not tensor.variable:
        raise InvalidModel(f"{tensor.name!r} holds the state, so it must be a variable tensor")
    check_type([tensor], [type_name])


def check_activation(node: Operation, allowed: Collection[str] = ()) -> None:
    name = node.options[FUSED]
    if name == "SIGN_BIT" or (allowed and name not in allowed):
        only = f" in this form, only {' and '.join(allowed)}" if allowed else ""
        raise Unsupported(f"the activation {name} is not defined{only}")


def matrix_shape(what: str, shape: Shape) -> tuple[int, int]:
    if len(shape) != 2:
        raise InvalidModel(f"{what} must have rank 2, not the shape {list(shape)}")
    if 0 in shape:
        raise Unsupported(f"{what} have no elements")
    return shape[0], shape[1]


def check_shape(tensor: Tensor, shape: Shape, wanted: Shape) -> None:
    if tuple(shape) != wanted:
        raise InvalidModel(f"{tensor.name!r} has the shape {list(shape)}, but must have {list(wanted)}")


def is_dynamic_range(node: Operation) -> bool:
    """Input 1 is the first matrix that is not left out."""
    return node.type == "float32" and node.inputs[1].type == "qint8"
