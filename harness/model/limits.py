"""Gives the range of each integer type."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np


class Limits(NamedTuple):
    min: int
    max: int
    bits: int
    dtype: np.dtype[Any]


@cache
def limits_of(dtype: np.dtype[Any] | str) -> Limits:
    """As `np.iinfo`, which works them out in Python on every call."""
    info = np.iinfo(dtype)
    return Limits(info.min, info.max, info.bits, info.dtype)
