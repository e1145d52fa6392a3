"""Uses the memory of a large output again once the caller has dropped it.

The C library returns so much freed memory to the system, which then has to clear every page for the next run.
For the KV caches of a language model that takes as long as the rest of a decoding step.
"""

from collections import deque
from typing import Any

import numpy as np

from harness.backends.cpu_acc.runtime.memory import allocate_aligned
from harness.model import Array, Shape

MIN_RECYCLED_BYTES = 1 << 23  # of all outputs of a run
_SPARES = 2  # a caller that feeds an output back in holds one while the next is written


class _Lease:
    """Is the base of an output, so it lives as long as any view of that."""

    def __init__(self, memory: Array, spares: deque[Array]) -> None:
        self._memory, self._spares = memory, spares
        self.__array_interface__ = memory.__array_interface__

    def __del__(self) -> None:
        self._spares.append(self._memory)


class Recycler:
    """Hands out the arrays for one output, to one thread at a time."""

    def __init__(self) -> None:
        self._spares: deque[Array] = deque(maxlen=_SPARES)

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        """Works like `np.empty`, but must get the same arguments every time."""
        memory = self._spares.pop() if self._spares else allocate_aligned(shape, dtype)
        return np.asarray(_Lease(memory, self._spares))
