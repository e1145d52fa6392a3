"""Says what POW must give."""

import numpy as np

from harness.ops.pow import POW
from harness.reference.shared import binary_bounds
from harness.reference.shared.elementwise import define


def _integer_power(a: int, b: int) -> int:
    """Far beyond int32, a smaller number that wraps and saturates to the same results stands in."""
    if abs(a) < 2 or abs(a).bit_length() * b < 63:
        return int(a**b)
    sign = -1 if a < 0 and b % 2 else 1
    return int(a**b) if b < 32 else pow(a, b, 1 << 32) + sign * (1 << 40)


define(
    POW,
    np.power,
    binary_bounds.POW,
    integer_function=np.vectorize(lambda a, b: _integer_power(int(a), int(b)), otypes=[object]),
    overflows_in_a_cast=True,
    # C makes 1 of pow(1, NaN), pow(NaN, 0), pow(1, inf) and pow(inf, 0), and exp(b * log(a)) NaN.
    also=lambda site: ((site.r == 1) & ~np.isfinite(site.operands[0] * site.operands[1]), np.nan),
)
