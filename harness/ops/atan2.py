"""Defines ATAN2: types, valid nodes and output shapes.

Its inputs do not broadcast.
"""

from harness.ops.shared.elementwise import binary, types

ATAN2 = binary("ATAN2", types=types(float64=1), broadcasts=False)
