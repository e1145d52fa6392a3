"""Defines BITWISE_XOR and RIGHT_SHIFT: types, valid nodes and output shapes."""

from harness.ops.shared.elementwise import binary

_TYPES = dict.fromkeys(("int32", "int8", "uint8", "int16", "uint16", "uint32"), 1)

BITWISE_XOR = binary("BITWISE_XOR", types=_TYPES)


RIGHT_SHIFT = binary("RIGHT_SHIFT", types=_TYPES)
