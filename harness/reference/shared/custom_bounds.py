"""Bounds for TAN and SOFTSIGN, which TFLite lacks, built from those of the steps that kernels take."""

from dataclasses import replace

import numpy as np

from harness.model import Array
from harness.reference.shared import bounds
from harness.reference.shared.bounds import FOUR_ULPS, Bound, Site


def cosine_error(x: Array, eps: float) -> Array:
    """The bound of SIN and COS, before it is capped."""
    return eps * (4 + 2 * np.abs(x))


def _tan(site: Site) -> Array:
    # sin(x) / cos(x), as GPUs compute it. Where the cosine may come out as 0, any size and sign may result.
    error = cosine_error(site.x, site.e)
    return error * (1 + np.abs(site.r)) / np.maximum(np.abs(np.cos(site.x)) - error, 0) + 2.5 * site.ulp


TAN = Bound(
    FOUR_ULPS,
    _tan,
    "4 ULP in `strict`, and otherwise d·(1 + |r|)/(|cos x| - d) + 2.5 ULP, for sin(x)/cos(x) with d the "
    "bound of both. Where the cosine may be 0, as for every x above 1/(2e), any number passes.",
)


def as_quotient(site: Site) -> Site:
    """SOFTSIGN's division. An infinity counts as the largest number, or the bound would be infinite there."""
    x = np.clip(site.x, -site.format.max, site.format.max)
    return replace(site, operands=(x, 1 + np.abs(x)))


SOFTSIGN = Bound(
    FOUR_ULPS,
    lambda site: bounds.DIVIDE.standard(as_quotient(site)) + site.relative / 2,
    "4 ULP in `strict`, and otherwise DIV's bound plus e·|r|/2, for the rounding of 1 + |x|.",
)
