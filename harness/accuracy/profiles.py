"""The profiles: how much accuracy a backend promises."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.accuracy.formats import BFLOAT16, FLOAT16, FLOAT32, FloatFormat
from harness.errors import resolve_name


@dataclass(frozen=True)
class Profile:
    name: str
    strict: bool = False  # strict bounds; subnormals, the sign of zero and open results all count
    narrow: FloatFormat | None = None  # the format of 16 bits in which float32 tensors may be computed

    def precision(self, dtype: np.dtype[Any]) -> FloatFormat:
        """The format in which a float tensor of this dtype is drawn and judged."""
        return FLOAT16 if dtype == np.float16 else self.narrow or FLOAT32


STRICT = Profile("strict", strict=True)
STANDARD = Profile("standard")
FP16 = Profile("fp16", narrow=FLOAT16)
BF16 = Profile("bf16", narrow=BFLOAT16)
PROFILES = {profile.name: profile for profile in (STRICT, STANDARD, FP16, BF16)}


def find_profile(name: str) -> Profile:
    return PROFILES[resolve_name("profile", name, PROFILES)]
