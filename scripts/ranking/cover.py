"""Orders the cases so that each adds the most to what those before it cover, for its cost."""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np

from ranking.triggers import Trigger


def ranked(triggers: Sequence[Trigger], costs: Sequence[float]) -> Iterator[int]:
    """Gives the numbers of all cases. A gain can only fall, so only the highest is worked out again."""
    cases = np.concatenate([trigger.cases for trigger in triggers])
    order, ends = np.argsort(cases, kind="stable"), np.cumsum(np.bincount(cases, minlength=len(costs)))[:-1]
    numbers = np.repeat(np.arange(len(triggers), dtype=np.int32), [each.cases.size for each in triggers])
    met = np.split(numbers[order], ends)
    chances = np.split(np.concatenate([trigger.chances for trigger in triggers])[order], ends)
    missed = np.array([trigger.weight for trigger in triggers])
    heap = [(-np.inf, case) for case in range(len(costs))]
    while heap:
        _, case = heapq.heappop(heap)
        entry = -float((missed[met[case]] * chances[case]).sum()) / costs[case], case
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
        else:
            missed[met[case]] *= 1 - chances[case]
            yield case
