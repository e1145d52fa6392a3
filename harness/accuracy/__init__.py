"""Error bounds, profiles and the one comparison."""

from harness.accuracy.expected import Expected, FloatRules, Interval, QuantizedRules, Width, hull
from harness.accuracy.formats import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FloatFormat
from harness.accuracy.profiles import Profile

__all__ = [
    "BFLOAT16",
    "FLOAT16",
    "FLOAT32",
    "FLOAT64",
    "Expected",
    "FloatFormat",
    "FloatRules",
    "Interval",
    "Profile",
    "QuantizedRules",
    "Width",
    "hull",
]
