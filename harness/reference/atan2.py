"""Says what ATAN2 must give."""

import numpy as np

from harness.ops.atan2 import ATAN2
from harness.reference.shared import binary_bounds
from harness.reference.shared.elementwise import define

define(
    ATAN2,
    np.arctan2,
    binary_bounds.ATAN2,
    # A backend that ignores the sign of zero reads -0 as 0.
    also=lambda site: (site.x == 0, np.where(site.operands[1] < 0, np.pi, 0)),
)
