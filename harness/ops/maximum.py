"""Defines MAXIMUM and MINIMUM: types, valid nodes and output shapes.

Quantized operands have one scale and zero point throughout.
"""

from harness.model import Operation
from harness.ops.arithmetic import broadcasts_above_rank_4
from harness.ops.shared.elementwise import binary, types

_EXTREME_TYPES = types(int8=2, uint8=1, int16=4, int32=1, int64=1, qint8=2, quint8=1, qint16=4)


def _extreme_version(node: Operation) -> int | None:
    return 3 if "int16" not in node.type and broadcasts_above_rank_4(node) else None


MAXIMUM = binary("MAXIMUM", types=_EXTREME_TYPES, version_rule=_extreme_version, chooses=True)
MINIMUM = binary("MINIMUM", types=_EXTREME_TYPES, version_rule=_extreme_version, chooses=True)
