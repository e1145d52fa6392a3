"""Says what the elementary functions of one input must give.

ROUND takes ties to even. SIGN of NaN is open: TensorFlow gives NaN, and TFLite's kernel 0.
"""

from collections.abc import Callable

import numpy as np

from harness.accuracy import Interval
from harness.model import Array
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
from harness.reference.shared import bounds, custom_bounds
from harness.reference.shared.elementwise import define
from harness.reference.shared.table_bounds import interpolated

define(ABS, np.abs, bounds.EXACT, extrema=(0,), monotonic=True)
define(NEG, np.negative, bounds.EXACT, monotonic=True)
define(CEIL, np.ceil, bounds.EXACT, monotonic=True)
define(FLOOR, np.floor, bounds.EXACT, monotonic=True)
define(ROUND, np.rint, bounds.EXACT, monotonic=True)  # TFLite specifies ties to even
define(
    SIGN,
    np.sign,
    bounds.EXACT,
    also=lambda site: (np.isnan(site.x), 0),  # for NaN, TensorFlow gives NaN and TFLite's kernel 0
    signed_zero=False,
    monotonic=True,
)
define(SQUARE, lambda x: x * x, bounds.ROUNDED, extrema=(0,), monotonic=True)
define(SQRT, np.sqrt, bounds.SQRT, positive=True, monotonic=True)
define(RSQRT, lambda x: 1 / np.sqrt(x), bounds.RSQRT, positive=True, int16_bound=interpolated, monotonic=True)
define(EXP, np.exp, bounds.EXP, int16_bound=interpolated, monotonic=True)
define(LOG, np.log, bounds.LOG, positive=True, int16_bound=interpolated, monotonic=True)


def _between_extrema(first: float) -> Callable[[Interval], Array]:
    return lambda x: (x.low - first) // np.pi == (x.high - first) // np.pi


define(SIN, np.sin, bounds.SINUSOID, monotonic_on=_between_extrema(np.pi / 2))
define(COS, np.cos, bounds.SINUSOID, monotonic_on=_between_extrema(0))
define(TAN, np.tan, custom_bounds.TAN)
