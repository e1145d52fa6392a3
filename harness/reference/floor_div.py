"""Says what FLOOR_DIV and FLOOR_MOD must give.

FLOOR_DIV is open where 1/b is subnormal, as DIV is. FLOOR_MOD is open where b is infinite or a/b overflows:
it is the remainder, or the NaN or infinity that a - b·floor(a/b) gives.
"""

import numpy as np

from harness.accuracy import Width
from harness.model import Array
from harness.ops.floor_div import FLOOR_DIV, FLOOR_MOD
from harness.reference.shared import bounds
from harness.reference.shared.bounds import Bound, Site
from harness.reference.shared.elementwise import define


def _whole_quotients(site: Site) -> tuple[Array, Array, Array]:
    """floor(a / b), and its lowest and highest value after a division that keeps DIV's bound."""
    (a, b), fmt = site.operands, site.format
    exact = a / b
    error = np.asarray(bounds.DIVIDE.standard(Site(site.operands, exact, fmt, site.options)))
    error = np.where(np.abs(np.frexp(b)[0]) == 0.5, 0, error)  # even a * (1 / b) is exact for a power of two
    flushes = fmt.is_subnormal(exact) | bounds.reciprocal_is_subnormal(site)
    far, near = np.abs(exact) + error, np.where(flushes, 0, np.fmax(np.abs(exact) - error, 0))
    negative = a * b < 0  # no rounding changes the sign
    low, high = np.where(negative, -far, near), np.where(negative, -near, far)
    return np.floor(exact), np.floor(low), np.floor(high)


def _floor_div(site: Site) -> Width:
    whole, low, high = _whole_quotients(site)
    return whole - low, high - whole


def _floor_mod(site: Site) -> Width:
    # In a - floor(a / b) * b the product is at most |a| + |b|, and it and the difference are rounded.
    # Each unit that the quotient is off moves the result by b.
    (a, b), (whole, low, high) = site.operands, _whole_quotients(site)
    rounding = site.e * (np.abs(a) + np.abs(b))
    ends = (whole - low) * b, (whole - high) * b
    below, above = rounding - np.minimum(*ends), rounding + np.maximum(*ends)
    return np.where(np.isfinite(b), below, 0), np.where(np.isfinite(b), above, 0)


def _floor_mod_overflows(site: Site) -> Array:
    """Where the quotient or the product in a - floor(a / b) * b may be infinite."""
    _, low, high = _whole_quotients(site)
    largest = np.maximum(np.abs(low), np.abs(high)) * np.maximum(np.abs(site.operands[1]), 1)
    return np.asarray(largest >= site.format.overflow)


def _mod_by_its_formula(site: Site) -> tuple[Array, Array]:
    """a - floor(a / b) * b has 0 * inf for an infinite b, and its middle steps can overflow."""
    a, b = site.operands
    overflows = np.isfinite(site.r) & _floor_mod_overflows(site)
    return np.isinf(b) | overflows, np.where(np.isinf(b), np.nan, -a * np.inf)


define(
    FLOOR_DIV,
    lambda a, b: np.floor(a / b),
    Bound(
        bounds.ROUNDED.strict,
        _floor_div,
        "The exact floor, rounded to nearest, in `strict`. Otherwise it is the floor of any quotient within "
        "DIV's bound, which gives two answers near a whole quotient. A power of two divides exactly.",
    ),
    also=lambda site: (bounds.reciprocal_is_subnormal(site), site.x * 0),  # as in DIV
    integer_function=lambda a, b: a // b,
    signed_zero=False,
)
define(
    FLOOR_MOD,
    np.mod,  # the result has the sign of b
    Bound(
        bounds.ROUNDED.strict,
        _floor_mod,
        "Rounded to nearest in `strict`, and otherwise e·(|a| + |b|), plus |b| for each unit that FLOOR_DIV "
        "may be off. That covers a - b·floor(a/b) in the working precision.",
    ),
    also=_mod_by_its_formula,
    signed_zero=False,
)
