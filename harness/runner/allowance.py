"""How far the error of a wrong result may vary from run to run before it counts as having grown.

`--write-known-failures` writes these limits into its entries, and `diff` holds a new run to them.
"""

from typing import NamedTuple

from harness.runner.result import Result

# Rounding in another order, or on another processor, moves an error by less than this.
FACTOR = 2.0
# A larger share has lost all digits even of a float32. It comes from a bound of zero, a NaN or leftovers
# in memory, so its size says nothing.
_LARGEST_STEADY_SHARE = 1e5
# A few elements that lie near the bound may cross it in one run and not in the next.
_NEAR_THE_BOUND = 0.01
# The mean error ends at 1, so a large one cannot double. Doubling 0.4 would admit most outputs of zeros.
_LARGEST_STEP = 0.1


class Allowance(NamedTuple):
    """The limits on a result's `bound_used` and `mean_error`. None sets no limit."""

    bound_used: float | None
    mean_error: float | None

    def admits(self, result: Result) -> bool:
        sizes = result.bound_used, result.mean_error
        pairs = zip(sizes, self, strict=True)
        return all(size is None or limit is None or size <= limit for size, limit in pairs)


def allowance(result: Result) -> Allowance:
    """The limits for later runs of a case that is wrong by as much as this."""
    share, mean = result.bound_used, result.mean_error
    if share is None:
        return Allowance(None, None)
    if mean is None:  # from a release that did not record it
        return Allowance(max(FACTOR * share, 1), None)
    limit = min(FACTOR * mean, mean + _LARGEST_STEP, 1)
    if share > _LARGEST_STEADY_SHARE:
        return Allowance(None, limit)
    return Allowance(FACTOR * share if share > 1 else 1, max(limit, _NEAR_THE_BOUND))
