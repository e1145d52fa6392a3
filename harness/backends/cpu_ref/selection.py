"""Selecting and moving."""

import numpy as np

from harness.backends import movement
from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.selection import SELECTS, condition_shape
from harness.delegate.kernels import ANY_TYPE
from harness.model import Array, Operation

movement.add_to(CpuRef)


@CpuRef.kernel(SELECTS, ANY_TYPE)
def select(node: Operation, condition: Array, a: Array, b: Array) -> Array:
    return np.choose(condition.reshape(condition_shape(node, condition.shape, a.ndim)), [b, a])
