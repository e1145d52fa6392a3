"""Facts about the number formats. Those of floats are computed in float64."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.model import Array


@dataclass(frozen=True)
class FloatFormat:
    dtype: np.dtype[Any]
    eps: float  # the gap above 1
    tiny: float  # the smallest normal number
    max: float
    overflow: float  # the smallest magnitude that rounds to infinity

    @classmethod
    def of(cls, name: str) -> "FloatFormat":
        info = np.finfo(np.dtype(name))
        largest = float(info.max)
        return cls(info.dtype, float(info.eps), float(info.tiny), largest, (largest + 2.0**info.maxexp) / 2)

    def round(self, values: Array) -> Array:
        """The nearest values of this format, ties to even."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(values).astype(self.dtype).astype(np.float64)

    def ulp(self, values: Array) -> Array:
        """The gap between the neighbours that enclose each value; at a power of two, the smaller gap."""
        fraction, exponent = np.frexp(np.maximum(np.abs(values), 2 * self.tiny))
        return np.ldexp(self.eps, exponent - 1 - (fraction == 0.5))

    def magnitude(self, values: Array) -> Array:
        """|values| for use in a relative bound: precision stops growing below the normal range."""
        return np.maximum(np.abs(values), self.tiny)

    def is_subnormal(self, values: Array) -> Array:
        return (np.abs(values) < self.tiny) & (values != 0)


FLOAT32 = FloatFormat.of("float32")
FLOAT16 = FloatFormat.of("float16")
_DOUBLE = np.finfo(np.float64)
FLOAT64 = FloatFormat(_DOUBLE.dtype, float(_DOUBLE.eps), float(_DOUBLE.tiny), float(_DOUBLE.max), np.inf)
