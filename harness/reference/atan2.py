"""Says what ATAN2 must give.

ATAN2(±0, x) is open, since the sign of zero is free: it is IEEE's result, or that of +0.
"""

import numpy as np

from harness.ops.atan2 import ATAN2
from harness.reference.shared.bounds import FOUR_ULPS, Bound
from harness.reference.shared.elementwise import define

define(
    ATAN2,
    np.arctan2,
    Bound(
        FOUR_ULPS,
        lambda site: 6 * site.ulp,
        "4 ULP in `strict`, and otherwise 6 ULP, which is OpenCL's figure.",
    ),
    # A backend that ignores the sign of zero reads -0 as 0.
    also=lambda site: (site.x == 0, np.where(site.operands[1] < 0, np.pi, 0)),
)
