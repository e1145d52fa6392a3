"""Defines the activation functions: types, valid nodes and output shapes.

TFLite lacks two of these. SOFTSIGN is x/(1 + |x|), and is lowered to ABS, ADD and DIV. IDENTITY is lowered to
RESHAPE.
"""

import numpy as np

from harness.model import Operation, Quantization
from harness.ops.attributes import Attributes
from harness.ops.builder import GraphBuilder, lowering
from harness.ops.shared.elementwise import activation, types

RELU = activation("RELU", types=types(qint8=2, quint8=2, qint16=3))
RELU6 = activation("RELU6", types=types(qint8=2, quint8=1, qint16=3))
RELU_N1_TO_1 = activation("RELU_N1_TO_1", types=types(qint8=1, quint8=1))
RELU_0_TO_1 = activation("RELU_0_TO_1", types=types(qint8=1, quint8=1))
LEAKY_RELU = activation("LEAKY_RELU", types=types(qint8=1, quint8=1, qint16=2))
LOGISTIC = activation(
    "LOGISTIC",
    types=types(qint8=2, quint8=1, qint16=3),
    fixed_output={
        "qint8": Quantization.per_tensor(1 / 256, -128),
        "quint8": Quantization.per_tensor(1 / 256, 0),
        "qint16": Quantization.per_tensor(1 / 32768),
    },
    aliases=("sigmoid",),
)
TANH = activation(
    "TANH",
    types=types(qint8=2, quint8=1, qint16=3),
    fixed_output={
        "qint8": Quantization.per_tensor(1 / 128, 0),
        "quint8": Quantization.per_tensor(1 / 128, 128),
        "qint16": Quantization.per_tensor(1 / 32768),
    },
)
ELU = activation("ELU", types=types(qint8=1))


HARD_SWISH = activation("HARD_SWISH", types=types(qint8=1, quint8=1))


GELU = activation("GELU", types=types(float16=3, qint8=2, quint8=2, qint16=1))


SOFTSIGN = activation("SOFTSIGN", attributes=Attributes())


IDENTITY = activation("IDENTITY", aliases=("NONE", ""), attributes=Attributes())


@lowering(SOFTSIGN)
def _lower_softsign(builder: GraphBuilder, node: Operation) -> None:
    (x,), call = node.inputs, builder.call
    call("DIV", x, call("ADD", call("ABS", x), builder.constant(1, x.dtype)), into=node.output)


@lowering(IDENTITY)
def _lower_identity(builder: GraphBuilder, node: Operation) -> None:
    (x,) = node.inputs
    builder.call("RESHAPE", x, builder.constant(x.shape, np.int32), into=node.output)
