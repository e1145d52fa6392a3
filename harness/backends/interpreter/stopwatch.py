"""The timing loop of `bench`. It travels to the process that holds the interpreter, so no pipe is timed."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Stopwatch:
    runs: int = 1
    untimed: int = 0  # runs before those, which fill the caches again
    clock: Callable[[], float] = time.perf_counter

    def __call__(self, run: Callable[[], _Result]) -> tuple[float, _Result]:
        """The median of the runs' seconds, and what the last one returned."""
        clock, seconds = self.clock, []
        for _ in range(self.untimed):
            run()
        while True:
            start = clock()
            result = run()
            seconds.append(clock() - start)
            if len(seconds) >= self.runs:
                return median(seconds), result
            del result  # or the next run could not have its memory
