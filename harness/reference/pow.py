"""Says what POW must give.

Two results are open. Where C makes 1 of a NaN or infinite input, exp(b·log a) gives NaN. An int32 overflow
wraps, saturates or gives the lowest value, since TFLite casts a double, which C++ leaves undefined.
"""

import math

import numpy as np

from harness.accuracy import Width
from harness.ops.pow import POW
from harness.reference.shared import bounds
from harness.reference.shared.bounds import FOUR_ULPS, Bound, Site
from harness.reference.shared.elementwise import above_zero, define


def _pow(site: Site) -> Width:
    # exp(b * log|a|), with the bounds of LOG, MUL and EXP. The argument's error is a relative one afterwards.
    (a, b), fmt = site.operands, site.format
    logarithm = np.log(np.abs(a))
    argument = b * logarithm
    of_log = np.asarray(bounds.LOG.standard(Site((a,), logarithm, fmt, site.options)))
    slip = np.abs(b) * np.where(logarithm == 0, 0, of_log) + site.e / 2 * np.abs(argument)
    slip = np.minimum(slip, math.log(fmt.max))
    of_exp = np.asarray(bounds.EXP.standard(Site((argument,), np.abs(site.r), fmt, site.options)))
    inwards, outwards = (
        np.where(np.isfinite(argument), np.abs(site.r * np.expm1(side * slip)) + of_exp, 0)
        for side in (-1, 1)
    )
    return np.where(site.r < 0, outwards, inwards), np.where(site.r < 0, inwards, outwards)


def _integer_power(a: int, b: int) -> int:
    """Far beyond int32, a smaller number that wraps and saturates to the same results stands in."""
    if abs(a) < 2 or abs(a).bit_length() * b < 63:
        return int(a**b)
    sign = -1 if a < 0 and b % 2 else 1
    return int(a**b) if b < 32 else pow(a, b, 1 << 32) + sign * (1 << 40)


define(
    POW,
    np.power,
    Bound(
        FOUR_ULPS,
        _pow,
        "4 ULP in `strict`, and otherwise the bounds of LOG, MUL and EXP carried through exp(b·log|a|), "
        "where an error in the argument is a relative error of the result.",
    ),
    integer_function=np.vectorize(lambda a, b: _integer_power(int(a), int(b)), otypes=[object]),
    overflows_in_a_cast=True,
    monotonic_on=above_zero,
    # C makes 1 of pow(1, NaN), pow(NaN, 0), pow(1, inf) and pow(inf, 0), and exp(b * log(a)) NaN.
    also=lambda site: ((site.r == 1) & ~np.isfinite(site.operands[0] * site.operands[1]), np.nan),
)
