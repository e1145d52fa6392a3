"""Rounds ties away from zero, as TFLite does."""

import numpy as np

from harness.model import Array


def round_half_away(values: Array) -> Array:
    wide = np.asarray(values, np.float64)
    return np.trunc(wide + np.copysign(0.5, wide))
