"""Chooses between two ways to the same result, by the time that they take."""

import time
from collections import deque
from collections.abc import Callable
from statistics import median

_SHORTEST, _LONGEST = 4, 64  # runs between two tries of the other way
_SPARE = 0.02  # the share of the time that these tries may lose


class Autotuner:
    """Starts with the first way. Now and then it tries the other: more often, the less that loses."""

    def __init__(
        self,
        first: Callable[[], int],
        other: Callable[[], int],
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._ways, self._clock = [first, other], clock
        self._recent = deque[float](maxlen=_SHORTEST)
        self._left = _SHORTEST

    def __call__(self) -> int:
        start = self._clock()
        result = self._ways[self._left == 0]()
        seconds = self._clock() - start
        if self._left:
            self._left -= 1
            self._recent.append(seconds)
            return result
        usual = max(median(self._recent), 1e-9)  # a coarse clock may not have moved
        if seconds < usual:
            self._ways.reverse()
        self._left = min(max(round((seconds / usual - 1) / _SPARE), _SHORTEST), _LONGEST)
        return result
