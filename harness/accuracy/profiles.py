"""The three profiles: how much accuracy a backend promises."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.accuracy.formats import FLOAT16, FLOAT32, FloatFormat
from harness.errors import resolve_name


@dataclass(frozen=True)
class Profile:
    name: str
    strict: bool = False  # strict bounds; subnormals, the sign of zero and open results all count
    half: bool = False  # float32 tensors may be computed in half precision

    def precision(self, dtype: np.dtype[Any]) -> FloatFormat:
        """The format in which a float tensor of this dtype is drawn and judged."""
        return FLOAT16 if self.half or dtype == np.float16 else FLOAT32


STRICT = Profile("strict", strict=True)
STANDARD = Profile("standard")
FP16 = Profile("fp16", half=True)
PROFILES = {profile.name: profile for profile in (STRICT, STANDARD, FP16)}


def find_profile(name: str) -> Profile:
    return PROFILES[resolve_name("profile", name, PROFILES)]
