"""Facts about the number formats. Those of floats are computed in float64."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.model import Array
from harness.model.parts import joined, parts


@dataclass(frozen=True)
class FloatFormat:
    dtype: np.dtype[Any]  # the smallest of numpy's types that holds its values: float32 for bfloat16
    eps: float  # the gap above 1
    tiny: float  # the smallest normal number
    max: float
    overflow: float  # the smallest magnitude that rounds to infinity

    @classmethod
    def of(cls, name: str) -> "FloatFormat":
        info = np.finfo(np.dtype(name))
        largest = float(info.max)
        return cls(info.dtype, float(info.eps), float(info.tiny), largest, (largest + 2.0**info.maxexp) / 2)

    @property
    def name(self) -> str:
        return {FLOAT16: "half precision", BFLOAT16: "bfloat16"}.get(self, self.dtype.name)

    @property
    def is_narrow(self) -> bool:
        """Tells whether it is one of the formats of 16 bits."""
        return self.eps > FLOAT32.eps

    def cast(self, values: Array) -> Array:
        """The nearest values of this format, ties to even, in its `dtype`. Complex ones go by parts."""
        if np.iscomplexobj(values):
            return joined(self.cast(parts(values)))
        with np.errstate(over="ignore", invalid="ignore"):
            if self == BFLOAT16:
                wide = np.asarray(values, np.float64)
                last_bit = np.maximum(np.frexp(wide)[1], -125) - 8
                values = np.ldexp(np.rint(np.ldexp(wide, -last_bit)), last_bit)
            return np.asarray(values).astype(self.dtype)

    def round(self, values: Array) -> Array:
        """The nearest values of this format, ties to even."""
        with np.errstate(invalid="ignore"):
            return self.cast(values).astype(np.float64)

    def saturate(self, values: Array) -> Array:
        """Rounds an array of floats and keeps its dtype. A finite value stays finite."""
        if values.dtype.kind == "c":
            return joined(self.saturate(parts(values)))
        clipped = np.where(np.isfinite(values), values.clip(-self.max, self.max), values)
        return self.cast(clipped).astype(values.dtype, copy=False)

    def is_beyond(self, values: Array) -> bool:
        """Tells whether a finite one of the values is larger than any of this format."""
        return bool((np.isfinite(values) & (np.abs(values) > self.max)).any())

    def from_bits(self, bits: Array) -> Array:
        """The values of a narrow format that have these 16 bits, in its `dtype`."""
        words = bits.astype(f"u{self.dtype.itemsize}")
        return np.asarray(words << 8 * (self.dtype.itemsize - 2)).view(self.dtype)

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
BFLOAT16 = FloatFormat(FLOAT32.dtype, 2.0**-7, FLOAT32.tiny, 2.0**128 - 2.0**120, 2.0**128 - 2.0**119)
_DOUBLE = np.finfo(np.float64)
FLOAT64 = FloatFormat(_DOUBLE.dtype, float(_DOUBLE.eps), float(_DOUBLE.tiny), float(_DOUBLE.max), np.inf)
