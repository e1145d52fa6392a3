"""Holds the data that the cases of pools, rows and resizes share."""

from collections.abc import Sequence

import numpy as np

from harness.accuracy.formats import FLOAT16, FloatFormat
from harness.accuracy.profiles import Profile
from harness.cases import Rng
from harness.model import Array, Quantization, Shape
from harness.model.graph import dtype_of
from harness.model.limits import limits_of

MAIN_TYPES = ("float32", "qint8")  # those that delegates optimize most
_SPECIALS = {"nan": (np.nan,), "inf": (np.inf, -np.inf), "plus_inf": (np.inf,), "minus_inf": (-np.inf,)}


def stored(values: Array, type_name: str, profile: Profile, parameters: Quantization | None = None) -> Array:
    """Real values in a tensor's type. For a quantized one without `parameters` they are its codes."""
    dtype = dtype_of(type_name)
    if dtype.kind == "f":
        return profile.precision(dtype).round(values).astype(dtype)
    codes = values / parameters.scale + parameters.zero_point if parameters else values
    return np.rint(codes).clip(limits_of(dtype).min, limits_of(dtype).max).astype(dtype)


def magnitudes(shape: Shape, fmt: FloatFormat) -> Array:
    """Powers of two, from small to large. Sums of their squares stay within the format's normal range."""
    exponents = (-3, 2, -2, 1) if fmt == FLOAT16 else (-50, 50, -30, 30, -17, 17, -10, 10, -5)
    return np.resize(np.ldexp(1.0, exponents), shape)


def sprinkle(rng: Rng, runs: Sequence[Array], hazard: str, share: float) -> None:
    """Puts special values first, last and in this share of the other places."""
    for x in runs:
        chosen = rng.rand(*x.shape) < share
        chosen.flat[[0, -1]] = True
        x[chosen] = rng.choice(_SPECIALS[hazard], int(chosen.sum()))
