"""Lists the cases of the elementary functions of one input."""

import numpy as np

from harness.cases.shared.elementwise.listing import sample
from harness.ops.unary_math import (
    ABS,
    CEIL,
    COS,
    EXP,
    FLOOR,
    LOG,
    NEG,
    ROUND,
    RSQRT,
    SIGN,
    SIN,
    SQRT,
    SQUARE,
    TAN,
)
from harness.reference.shared import custom_bounds

QUARTER_TURNS = tuple(np.arange(-80, 81) * np.pi / 2)
sample(ABS, edges=(0,))
sample(NEG, rare=("int64",))
sample(CEIL)
sample(FLOOR)
sample(ROUND)
sample(SIGN, rare=("float64",), edges=(0,))
sample(SQUARE)
sample(SQRT)
sample(RSQRT)
sample(EXP)
sample(LOG, edges=(1,))
sample(SIN, edges=QUARTER_TURNS)
sample(COS, edges=QUARTER_TURNS)
sample(
    TAN,
    edges=QUARTER_TURNS,
    landmarks=(177.5,),  # so near a pole that the result overflows half precision
    # Away from the poles, by enough that the cosine keeps three bits.
    lowered_inputs=lambda x, fmt: np.abs(np.cos(x)) > 8 * custom_bounds.cosine_error(x, fmt.eps),
)
