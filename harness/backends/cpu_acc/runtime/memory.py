"""Allocates the arrays that compiled loops work on.

A session can record the calls of loops and replay them without Python. For that, kernels keep two rules: only
loops write to an array from `allocate` or to a variable tensor, and an array from `as_constant` depends on no
input's values. A kernel that passes a loop any other array, or returns one, is called in every run.
"""

import math
from typing import Any

import numpy as np

from harness.backends.cpu_acc.jit.argument_packing import address
from harness.backends.cpu_acc.jit.launch import this_thread
from harness.model import Array, Shape

LINE = 64  # bytes of a cache line


def allocate(shape: Shape | int, dtype: Any) -> Array:
    """Returns an empty array for loops to fill."""
    array = np.empty(shape, dtype)
    if this_thread.listener:
        this_thread.listener.allocated(array)
    return array


def allocate_aligned(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Returns an empty array that starts a cache line. A loop may read one line beyond its end."""
    memory = np.empty(math.prod(shape) * dtype.itemsize + 2 * LINE, np.uint8)
    array: Array = np.ndarray(shape, dtype, memory, -address(memory) % LINE)
    if this_thread.listener:
        this_thread.listener.allocated(array)
    return array


def owner(array: Array) -> Array:
    """Returns the array whose memory this one is a view of, or the array itself."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def as_constant(array: Array) -> Array:
    """Makes an array read-only, which tells a recording that it is the same in every run."""
    array.flags.writeable = owner(array).flags.writeable = False
    return array
