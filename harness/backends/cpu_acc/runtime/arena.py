"""Lays buffers out in one block of memory, so that those which are never needed together share it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from harness.backends.cpu_acc.runtime.memory import LINE
from harness.backends.cpu_acc.runtime.recording import Buffer


def lay_out(uses: Sequence[Iterable[Buffer]]) -> tuple[dict[Buffer, int], int]:
    """Returns each buffer's offset, and the block's size. `uses` lists the buffers of each step, in order."""
    last = {buffer: moment for moment, used in enumerate(uses) for buffer in used}
    ending = defaultdict(list)
    for buffer, moment in last.items():
        ending[moment].append(buffer)
    offsets: dict[Buffer, int] = {}
    live: dict[Buffer, tuple[int, int]] = {}
    total = 0
    for moment, used in enumerate(uses):
        for buffer in used:
            if buffer in offsets:
                continue
            at, size = 0, -(-buffer.size // LINE) * LINE
            for start, stop in sorted(live.values()):  # the lowest gap that fits, which keeps the cache warm
                if at + size <= start:
                    break
                at = max(at, stop)
            offsets[buffer], live[buffer], total = at, (at, at + size), max(total, at + size)
        for buffer in ending[moment]:
            del live[buffer]
    return offsets, total
