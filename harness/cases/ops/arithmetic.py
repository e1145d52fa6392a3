"""Lists the cases of ADD, SUB, MUL, DIV and SQUARED_DIFFERENCE."""

from harness.cases.shared.elementwise.listing import sample
from harness.cases.shared.elementwise.sampling import OPTIMIZED, THREE_WAY
from harness.model import Options
from harness.ops.arithmetic import ADD, DIV, MUL, SQUARED_DIFFERENCE, SUB

_WITH_SHIFT_ONLY: tuple[Options, ...] = ({}, {"pot_scale_int16": True})
_PATHS = {"float32": 4, "qint8": 4, "quint8": 3, "qint16": 3}
sample(ADD, rare=("int64", "uint32"), longest=True, variants=_WITH_SHIFT_ONLY, fast_paths=_PATHS)
sample(SUB, rare=("int64", "uint32"), variants=_WITH_SHIFT_ONLY, fast_paths=dict.fromkeys(_PATHS, 3))
sample(MUL, rare=("int64", "uint32"), fast_paths=_PATHS)
sample(DIV, fast_paths=THREE_WAY)
sample(SQUARED_DIFFERENCE, common=OPTIMIZED, fast_paths=THREE_WAY)
