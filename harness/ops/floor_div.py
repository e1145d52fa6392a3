"""Defines FLOOR_DIV and FLOOR_MOD: types, valid nodes and output shapes.

A zero divisor is an error in FLOOR_DIV, in floats too, and in an integer FLOOR_MOD. A subnormal divisor may
flush to zero, so only `strict` gives FLOOR_DIV one.
"""

from harness.ops.arithmetic import NONZERO_DIVISOR
from harness.ops.shared.elementwise import binary, types

FLOOR_DIV = binary(
    "FLOOR_DIV",
    types=types(float32=2, int8=3, int16=3, int32=1),
    requires=NONZERO_DIVISOR,
    requires_of_floats=True,
)
FLOOR_MOD = binary("FLOOR_MOD", types=types(int8=2, int16=2, int32=1, int64=1), requires=NONZERO_DIVISOR)
