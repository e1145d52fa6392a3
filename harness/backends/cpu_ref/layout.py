"""The arithmetic of CONCATENATION."""

import numpy as np

from harness.backends import concatenation
from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.rounding import round_half_away
from harness.delegate import Kernel
from harness.model import Array


def rescaler(_: CpuRef, rescaling: concatenation.Rescaling) -> Kernel:
    def kernel(x: Array) -> Array:
        steps = round_half_away(x.astype(np.float32) * rescaling.gain + rescaling.bias)
        return np.asarray(np.clip(steps + rescaling.zero_point, 0, 255), np.uint8)

    return kernel


concatenation.add_to(CpuRef, rescaler)
