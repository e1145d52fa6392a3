"""Defines SOFTMAX and LOG_SOFTMAX: types, valid nodes and output shapes.

A quantized output has TFLite's fixed scale, within 0.4%. SOFTMAX may go from 8 bits to qint16, and takes a
negative beta on floats only.
"""

from harness.ops.record import register
from harness.ops.shared.layers import TO_8_BITS, TO_16_BITS, RowFunction

SOFTMAX = register(RowFunction("SOFTMAX", {**TO_16_BITS, "float16": 4}))
LOG_SOFTMAX = register(RowFunction("LOG_SOFTMAX", TO_8_BITS))
