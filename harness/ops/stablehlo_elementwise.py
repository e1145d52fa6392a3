"""Defines StableHLO's functions of two inputs: types, valid nodes and output shapes. None broadcasts.

On booleans, a sum is OR and a product is AND. Bits that a shift moves out of the type are lost.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from harness.ops.shared.elementwise import Elementwise, binary
from harness.ops.shared.indexing import ANY_TYPE, PLAIN


def _operator(name: str, types: Iterable[str], **details: Any) -> Elementwise:
    return binary(name, types=dict.fromkeys(types, 1), broadcasts=False, **details)


STABLEHLO_ADD = _operator("STABLEHLO_ADD", PLAIN)
STABLEHLO_MULTIPLY = _operator("STABLEHLO_MULTIPLY", PLAIN)
STABLEHLO_MAXIMUM = _operator("STABLEHLO_MAXIMUM", ANY_TYPE, chooses=True)
STABLEHLO_MINIMUM = _operator("STABLEHLO_MINIMUM", ANY_TYPE, chooses=True)
STABLEHLO_AND = _operator("STABLEHLO_AND", (name for name in PLAIN if np.dtype(name).kind != "f"))
STABLEHLO_SHIFT_LEFT = _operator("STABLEHLO_SHIFT_LEFT", ("int32", "int8", "int16"))
