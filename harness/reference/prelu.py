"""Says what PRELU must give.

Two results are open. A non-negative x with an alpha that is NaN or infinite gives x, or NaN, since Keras
computes max(x, 0) + alpha·min(x, 0). An x of -inf with an alpha of 0 gives NaN, from the formula, or 0, the
limit.
"""

import numpy as np

from harness.accuracy import Width
from harness.model import Array
from harness.ops.prelu import PRELU
from harness.reference.shared import bounds
from harness.reference.shared.bounds import Bound, Site
from harness.reference.shared.elementwise import define


def _where_negative(rule: bounds.Rule) -> bounds.Rule:
    def limited(site: Site) -> Width:
        width = rule(site)
        below, above = width if isinstance(width, tuple) else (width, width)
        return np.where(site.x < 0, below, 0), np.where(site.x < 0, above, 0)

    return limited


def _prelu_in_two_parts(site: Site) -> tuple[Array, Array]:
    """Keras computes max(x, 0) + alpha * min(x, 0). And for 0 * -inf, the limit is 0."""
    x, alpha = site.operands
    spoiled = (x >= 0) & ~np.isfinite(alpha)
    return spoiled | np.isneginf(x) & (alpha == 0), np.where(spoiled, np.nan, 0)


define(
    PRELU,
    lambda x, alpha: np.where(x >= 0, x, alpha * x),
    Bound(
        _where_negative(bounds.ROUNDED.strict),
        _where_negative(bounds.ROUNDED.standard),
        "Exact unless x is negative. There it is one product: rounded to nearest in `strict`, and otherwise "
        "within 0.5 ULP.",
    ),
    extrema=(0,),
    also=_prelu_in_two_parts,
    signed_zero=False,
    monotonic=True,
)
