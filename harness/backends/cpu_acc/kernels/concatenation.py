"""Rescales those inputs of CONCATENATION whose quantization differs from the output's."""

from typing import Any

import numpy as np

from harness.backends import concatenation
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.primitives import Number, clamp, f32, i32, nearest, scalar
from harness.backends.cpu_acc.kernels import loops
from harness.delegate import Kernel


@scalar
def rescale(x: Number, constants: Any) -> Number:
    gain, bias, zero_point = constants
    return nearest(clamp(f32(x) * gain + bias, -zero_point, f32(255) - zero_point)) + i32(zero_point)


def rescaler(backend: CpuAcc, rescaling: concatenation.Rescaling) -> Kernel:
    return loops.unary(backend, rescale, np.dtype(np.uint8), tuple(rescaling))


concatenation.add_to(CpuAcc, rescaler)
