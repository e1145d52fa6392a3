"""Allocates the arrays that compiled loops work on.

A session can record the calls of loops and replay them without Python. For that, kernels keep two rules:
only loops write to an array from `allocate` or to a variable tensor, and an array that is `fixed` depends on
no input's values. A kernel that passes any other array to a loop, or returns one, is called in every run.
"""

import math
from typing import Any

import numpy as np

from harness.backends.cpu_acc.jit.argument_packing import address
from harness.backends.cpu_acc.jit.launch import this_thread
from harness.model import Array, Shape

LINE = 64  # bytes of a cache line


def allocate(shape: Shape | int, dtype: Any) -> Array:
    """An empty array for loops to fill."""
    array = np.empty(shape, dtype)
    if this_thread.listener:
        this_thread.listener.allocated(array)
    return array


def allocate_aligned(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """As `allocate`, but it starts a cache line, and a loop may read one line beyond its end."""
    memory = np.empty(math.prod(shape) * dtype.itemsize + 2 * LINE, np.uint8)
    array: Array = np.ndarray(shape, dtype, memory, -address(memory) % LINE)
    if this_thread.listener:
        this_thread.listener.allocated(array)
    return array


def owner(array: Array) -> Array:
    """The array whose memory this one is a view of, or itself."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def fixed(array: Array) -> Array:
    """Makes it read-only."""
    array.flags.writeable = owner(array).flags.writeable = False
    return array
