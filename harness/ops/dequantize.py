"""Defines DEQUANTIZE: types, valid nodes and output shapes.

qint16 must be per tensor with a zero point of 0. Sub-byte and blockwise inputs must be constants.
"""

from harness.errors import InvalidModel
from harness.model import Operation
from harness.ops import checks
from harness.ops.checks import is_per_channel, valid_parameters
from harness.ops.record import register
from harness.ops.shared.quantization import CODES, SUB_BYTE_CODES, Conversion


class Dequantize(Conversion):
    name = "DEQUANTIZE"
    output_dtype = "float32"
    weights_input = 0

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        checks.defined_for(node.inputs[0], [*CODES, *SUB_BYTE_CODES, "float16"])
        if node.output.dtype.kind != "f":
            raise InvalidModel(f"the output {node.output.name!r} is {node.output.type}; it must be a float")
        checks.defined_for(node.output, ["float32"])
        valid_parameters(node.inputs[0])
        if node.type == "qint16":
            checks.per_tensor(node.inputs)

    def version(self, node: Operation) -> int:
        if node.type == "qint8" and is_per_channel(node.inputs[0]):
            return 5
        return {"qint8": 2, "qint16": 3, "float16": 3, "qint4": 6, "qint2": 7, "quint4": 8}.get(node.type, 1)


DEQUANTIZE = register(Dequantize())
