"""Says in what way the numbers of an output are wrong."""

from enum import StrEnum
from typing import Any

import numpy as np

from harness.model import Array
from harness.native.arena import UNWRITTEN

_FEWEST_ALIKE = 4  # wrong elements. Fewer may have one value by chance
_SLIGHT_SHARE = 8  # of the bound
_SLIGHT_ERROR = 0.02  # of the output's largest value
_LAST_DIGITS = 1e-3  # of an element's own value


class Symptom(StrEnum):
    UNWRITTEN = "unwritten"  # the wrong elements still hold what the harness filled the output with
    ALL_ZEROS = "all_zeros"
    ONE_VALUE = "one_value"
    NAN_LOST = "nan_lost"
    FALSE_NAN = "false_nan"
    INFINITY_LOST = "infinity_lost"
    FALSE_INFINITY = "false_infinity"
    SIGN_OF_ZERO = "sign_of_zero"
    WRONG_VALUES = "wrong_values"
    ONE_STEP = "one_step"
    INACCURATE = "inaccurate"
    BIASED = "biased"  # each element is within its bound, but their errors are systematic


def symptom_of(got: Array, expected: Array, shares: Array, quantized: bool) -> Symptom:
    """Looks at a whole output. `shares` has each element's error as a share of its bound."""
    wrong = shares > 1
    if not wrong.any():
        return Symptom.BIASED
    theirs, ours = got[wrong], expected[wrong].astype(np.float64)
    many = theirs.size >= _FEWEST_ALIKE
    if (theirs.view(np.uint8) == UNWRITTEN).all() and (many or got.itemsize > 1 or wrong.all()):
        return Symptom.UNWRITTEN
    if quantized:
        ours = ours.clip(np.iinfo(got.dtype).min, np.iinfo(got.dtype).max)
    largest = float(np.abs(expected[np.isfinite(expected)].astype(np.float64)).max(initial=0))
    found = symptom_of_elements(theirs.astype(np.float64), ours, shares[wrong], got.dtype, quantized, largest)
    if found == Symptom.WRONG_VALUES and many and (got == theirs[0]).all():
        return Symptom.ONE_VALUE if theirs[0] else Symptom.ALL_ZEROS
    return found


def symptom_of_elements(
    got: Array, expected: Array, shares: Array, dtype: np.dtype[Any], quantized: bool, largest: float
) -> Symptom:
    """Names what is wrong with most of these elements. `largest` is the output's largest finite value."""
    with np.errstate(all="ignore"):
        error, size = np.abs(got - expected), np.abs(expected)
        beyond = size > np.finfo(dtype).max if dtype.kind == "f" else np.isinf(size)
        if quantized:
            largest = min(largest, np.iinfo(dtype).max)
        slight = (shares <= _SLIGHT_SHARE) & (error <= _SLIGHT_ERROR * largest)
        kinds = {
            Symptom.NAN_LOST: np.isnan(expected),
            Symptom.FALSE_NAN: np.isnan(got),
            Symptom.INFINITY_LOST: beyond,
            Symptom.FALSE_INFINITY: np.isinf(got),
            Symptom.SIGN_OF_ZERO: (got == 0) & (expected == 0),
            Symptom.ONE_STEP: quantized & (error <= 1.5),
            Symptom.INACCURATE: (quantized or dtype.kind == "f") & (slight | (error <= _LAST_DIGITS * size)),
            Symptom.WRONG_VALUES: np.ones(got.shape, bool),
        }
    counts = np.bincount(np.argmax(list(kinds.values()), axis=0), minlength=len(kinds))
    tally = dict(zip(kinds, counts, strict=True))
    # One element that is far off weighs more than any number that are near.
    small = [kind for kind in (Symptom.INACCURATE, Symptom.ONE_STEP) if tally.pop(kind)]
    return max(tally, key=tally.__getitem__) if any(tally.values()) else small[0]
