"""Defines QUANTIZE: types, valid nodes and output shapes.

Floats go to qint8, quint8 or qint16, per tensor or per channel. Requantizing is per tensor: from 8 bits to
those three, from qint16 to qint8, qint16 or qint32, and from qint32 to qint8 or qint16.
"""

from harness.errors import Unsupported
from harness.model import Operation
from harness.ops import checks
from harness.ops.checks import is_per_channel, valid_parameters
from harness.ops.record import register
from harness.ops.shared.quantization import CODES, FLOATS, Conversion

TARGETS = {
    "qint8": CODES,
    "quint8": CODES,
    "qint16": ("qint8", "qint16", "qint32"),
    "qint32": ("qint8", "qint16"),
}


class Quantize(Conversion):
    """TFLite does not say which way a tie goes, or what becomes of NaN."""

    name = "QUANTIZE"

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        checks.defined_for(node.inputs[0], [*FLOATS, *TARGETS])
        checks.defined_for(node.output, TARGETS.get(node.type, CODES))
        for tensor in (*node.inputs, node.output):
            valid_parameters(tensor)
            if node.type in TARGETS and is_per_channel(tensor):
                raise Unsupported(f"{tensor.name!r} is quantized per channel, and requantizing is per tensor")

    def version(self, node: Operation) -> int:
        return 3 if is_per_channel(node.output) else 2 if node.output.type == "qint16" else 1


QUANTIZE = register(Quantize())
