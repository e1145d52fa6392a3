"""Defines the elementary functions of one input: types, valid nodes and output shapes.

TFLite lacks TAN, which is lowered to SIN, COS and DIV.
"""

from harness.model import Operation
from harness.ops.attributes import Attributes
from harness.ops.builder import GraphBuilder, lowering
from harness.ops.shared.elementwise import types, unary

_NOT_NEGATIVE = (lambda x: x >= 0, "the input must not be negative")

ABS = unary("ABS", types=types(qint8=2, qint16=3, int16=4, int32=5))
NEG = unary("NEG", types=types(int8=1, int16=1, int32=1, int64=1))
CEIL = unary("CEIL")
FLOOR = unary("FLOOR")
ROUND = unary("ROUND")
SIGN = unary("SIGN", types=types(int32=2, float64=1))
SQUARE = unary("SQUARE")
SQRT = unary("SQRT", types=types(qint8=2, qint16=2), requires=_NOT_NEGATIVE)
RSQRT = unary("RSQRT", types=types(qint8=2, qint16=3), requires=_NOT_NEGATIVE)
EXP = unary("EXP", types=types(qint8=2, qint16=2))
LOG = unary("LOG", types=types(qint8=2, qint16=2))
SIN = unary("SIN", types=types(float16=2))
COS = unary("COS", types=types(float16=2))


TAN = unary("TAN", attributes=Attributes())


@lowering(TAN)
def _lower_tan(builder: GraphBuilder, node: Operation) -> None:
    builder.call(
        "DIV", builder.call("SIN", *node.inputs), builder.call("COS", *node.inputs), into=node.output
    )
