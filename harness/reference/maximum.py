"""Says what MAXIMUM and MINIMUM must give.

Quantized results are exact too. One NaN input is open: TensorFlow gives NaN, C the other input, and TFLite
its second input.
"""

import numpy as np

from harness.model import Array
from harness.ops.maximum import MAXIMUM, MINIMUM
from harness.reference.shared import bounds
from harness.reference.shared.bounds import Site
from harness.reference.shared.elementwise import define


def _without_nan(site: Site) -> tuple[Array, Array]:
    """With one NaN, TensorFlow gives NaN, C and GPUs the other input, and TFLite its second input."""
    return np.isnan(site.r), np.fmax(*site.operands)


define(
    MAXIMUM,
    np.maximum,
    bounds.EXACT,
    also=_without_nan,
    # No standard fixes the sign of max(-0, 0).
    signed_zero=False,
    monotonic=True,
)
define(MINIMUM, np.minimum, bounds.EXACT, also=_without_nan, signed_zero=False, monotonic=True)
