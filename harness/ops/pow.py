"""Defines POW: types, valid nodes and output shapes.

A negative integer exponent is an error.
"""

from harness.ops.shared.elementwise import binary, types

POW = binary("POW", types=types(int32=1), requires=(lambda a, b: b >= 0, "the exponent must not be negative"))
