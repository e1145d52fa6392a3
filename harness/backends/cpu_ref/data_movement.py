"""Registers the operators that only move data, and computes SELECT and the rescaling in CONCATENATION."""

import numpy as np

from harness.backends import concatenation, movement
from harness.backends.broadcast import SELECTS, condition_shape
from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.rounding import round_half_away
from harness.delegate import Kernel
from harness.delegate.kernels import ANY_TYPE
from harness.model import Array, Operation

movement.add_to(CpuRef)


@CpuRef.kernel(SELECTS, ANY_TYPE)
def select(node: Operation, condition: Array, a: Array, b: Array) -> Array:
    return np.choose(condition.reshape(condition_shape(node, condition.shape, a.ndim)), [b, a])


def rescaler(_: CpuRef, rescaling: concatenation.Rescaling) -> Kernel:
    def kernel(x: Array) -> Array:
        steps = round_half_away(x.astype(np.float32) * rescaling.gain + rescaling.bias)
        return np.asarray(np.clip(steps + rescaling.zero_point, 0, 255), np.uint8)

    return kernel


concatenation.add_to(CpuRef, rescaler)
