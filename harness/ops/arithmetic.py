"""Defines ADD, SUB, MUL, DIV and SQUARED_DIFFERENCE: types, valid nodes and output shapes."""

from harness.model import Operation
from harness.ops.checks import is_nonzero
from harness.ops.shared.elementwise import binary, types

# The schema also has SIGN_BIT, to which nothing gives a meaning.
_ACTIVATIONS = ("RELU", "RELU_N1_TO_1", "RELU6", "TANH")
NONZERO_DIVISOR = (lambda a, b: is_nonzero(b), "the divisor must not be zero")


def _general_int16(node: Operation) -> bool:
    return node.type == "qint16" and not node.options["pot_scale_int16"]


def broadcasts_above_rank_4(node: Operation) -> bool:
    a, b = (tensor.shape for tensor in node.inputs)
    return a != b and max(len(a), len(b)) > 4


def _sub_version(node: Operation) -> int | None:
    if _general_int16(node):
        return 5
    return 3 if node.type != "int64" and broadcasts_above_rank_4(node) else None


def _scales_up(node: Operation) -> bool:
    a, b = node.inputs
    return node.type in ("qint8", "quint8") and a.scale * b.scale >= node.output.scale


ADD = binary(
    "ADD",
    types=types(float16=6, qint8=2, quint8=1, qint16=1, int16=5, int32=1, int64=4),
    version_rule=lambda node: 3 if _general_int16(node) else None,
    activations=_ACTIVATIONS,
)
SUB = binary(
    "SUB",
    types=types(qint8=2, quint8=1, qint16=1, int32=1, int64=4),
    version_rule=_sub_version,
    activations=_ACTIVATIONS,
)
MUL = binary(
    "MUL",
    types=types(float16=8, qint8=2, quint8=1, qint16=4, int16=7, int32=1, int64=5, uint32=7),
    complex_version=6,
    version_rule=lambda node: 3 if _scales_up(node) else None,
    activations=_ACTIVATIONS,
)
DIV = binary(
    "DIV",
    types=types(qint8=1, quint8=1, qint16=1, int32=1),
    version_rule=lambda node: 2 if broadcasts_above_rank_4(node) else None,
    activations=_ACTIVATIONS,
    requires=NONZERO_DIVISOR,
)


SQUARED_DIFFERENCE = binary("SQUARED_DIFFERENCE", types=types(int32=1, qint8=2))
