"""Says what FLOOR_DIV and FLOOR_MOD must give."""

import numpy as np

from harness.model import Array
from harness.ops.floor_div import FLOOR_DIV, FLOOR_MOD
from harness.reference.shared import binary_bounds, bounds
from harness.reference.shared.bounds import Site
from harness.reference.shared.elementwise import define


def _mod_by_its_formula(site: Site) -> tuple[Array, Array]:
    """a - floor(a / b) * b has 0 * inf for an infinite b, and its middle steps can overflow."""
    a, b = site.operands
    overflows = np.isfinite(site.r) & binary_bounds.floor_mod_overflows(site)
    return np.isinf(b) | overflows, np.where(np.isinf(b), np.nan, -a * np.inf)


define(
    FLOOR_DIV,
    lambda a, b: np.floor(a / b),
    binary_bounds.FLOOR_DIV,
    also=lambda site: (bounds.reciprocal_is_subnormal(site), site.x * 0),  # as in DIV
    integer_function=lambda a, b: a // b,
    signed_zero=False,
)
define(
    FLOOR_MOD,
    np.mod,  # the result has the sign of b
    binary_bounds.FLOOR_MOD,
    also=_mod_by_its_formula,
    signed_zero=False,
)
