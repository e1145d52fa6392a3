"""Gives the range of each integer type."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from harness.model.graph import bits_of, dtype_of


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


@cache
def limits_of_type(type_name: str) -> Limits:
    """Gives the range of a `Tensor.type`, which may have fewer bits than the dtype that holds it."""
    whole = limits_of(dtype_of(type_name))
    bits = bits_of(type_name) or whole.bits
    return Limits(whole.min >> whole.bits - bits, whole.max >> whole.bits - bits, bits, whole.dtype)
