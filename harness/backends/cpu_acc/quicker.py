"""Chooses between two ways to the same result, by the time that they take."""

import time
from collections import deque
from collections.abc import Callable
from statistics import median

_SHORTEST, _LONGEST = 4, 64  # runs between two tries of the other way


class Quicker:
    """Starts with the first way. It tries the other ever more seldom while that stays the slower."""

    def __init__(
        self,
        first: Callable[[], int],
        other: Callable[[], int],
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._ways, self._clock = [first, other], clock
        self._recent = deque[float](maxlen=_SHORTEST)
        self._left = self._pause = _SHORTEST

    def __call__(self) -> int:
        start = self._clock()
        result = self._ways[self._left == 0]()
        seconds = self._clock() - start
        if self._left:
            self._left -= 1
            self._recent.append(seconds)
        elif seconds < median(self._recent):
            self._ways.reverse()
            self._left = self._pause = _SHORTEST
        else:
            self._left = self._pause = min(2 * self._pause, _LONGEST)
        return result
