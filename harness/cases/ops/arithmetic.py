"""Lists the cases of ADD, SUB, MUL, DIV and SQUARED_DIFFERENCE."""

from harness.cases.shared.elementwise.listing import sample
from harness.cases.shared.elementwise.sampling import OPTIMIZED
from harness.model import Options
from harness.ops.arithmetic import ADD, DIV, MUL, SQUARED_DIFFERENCE, SUB

_WITH_SHIFT_ONLY: tuple[Options, ...] = ({}, {"pot_scale_int16": True})
sample(ADD, rare=("int64", "uint32"), longest=True, variants=_WITH_SHIFT_ONLY)
sample(SUB, rare=("int64", "uint32"), variants=_WITH_SHIFT_ONLY)
sample(MUL, rare=("int64", "uint32"))
sample(DIV)
sample(SQUARED_DIFFERENCE, common=OPTIMIZED)
