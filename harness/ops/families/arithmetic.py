"""ADD, SUB, MUL and DIV, with broadcasting and fused activations."""

import numpy as np

from harness.accuracy import bounds
from harness.model import Operation, Options
from harness.ops.checks import is_nonzero
from harness.ops.elementwise import binary, types
from harness.ops.elementwise.sampling import Sampling
from harness.ops.families.activations import RELU, RELU6, RELU_N1_TO_1, TANH

# The schema also has SIGN_BIT, to which nothing gives a meaning.
_ACTIVATIONS = {step.name: step for step in (RELU, RELU_N1_TO_1, RELU6, TANH)}
_WITH_SHIFT_ONLY: tuple[Options, ...] = ({}, {"pot_scale_int16": True})
_WIDE_INTEGERS = Sampling(rare=("int64", "uint32"))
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
    lambda a, b: a + b,
    bounds.ROUNDED,
    types=types(float16=6, qint8=2, quint8=1, qint16=1, int16=5, int32=1, int64=4),
    sampling=_WIDE_INTEGERS,
    version_rule=lambda node: 3 if _general_int16(node) else None,
    variants=_WITH_SHIFT_ONLY,
    activations=_ACTIVATIONS,
)
SUB = binary(
    "SUB",
    lambda a, b: a - b,
    bounds.ROUNDED,
    types=types(qint8=2, quint8=1, qint16=1, int32=1, int64=4),
    sampling=_WIDE_INTEGERS,
    version_rule=_sub_version,
    variants=_WITH_SHIFT_ONLY,
    activations=_ACTIVATIONS,
)
MUL = binary(
    "MUL",
    lambda a, b: a * b,
    bounds.ROUNDED,
    types=types(float16=8, qint8=2, quint8=1, qint16=4, int16=7, int32=1, int64=5, uint32=7),
    sampling=_WIDE_INTEGERS,
    version_rule=lambda node: 3 if _scales_up(node) else None,
    activations=_ACTIVATIONS,
)
DIV = binary(
    "DIV",
    lambda a, b: a / b,
    bounds.DIVIDE,
    types=types(qint8=1, quint8=1, qint16=1, int32=1),
    version_rule=lambda node: 2 if broadcasts_above_rank_4(node) else None,
    activations=_ACTIVATIONS,
    also=lambda site: (bounds.reciprocal_is_subnormal(site), site.x * 0),  # a * (1 / b), flushed
    requires=NONZERO_DIVISOR,
    integer_function=lambda a, b: np.sign(a) * np.sign(b) * (np.abs(a) // np.abs(b)),  # towards zero, as in C
)
