"""Lays buffers out in one block of memory, so that those which are never needed together share it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from harness.backends.cpu_acc.runtime.memory import LINE
from harness.backends.cpu_acc.runtime.recording import Buffer

_BEYOND_CACHES = 1 << 22  # bytes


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


def lay_out_by_size(uses: Sequence[Sequence[Buffer]]) -> tuple[dict[Buffer, int], int]:
    """Does what `lay_out` does, but buffers that fit a cache share memory only with others of their size.

    Each thread writes the same share of every buffer. So it then writes to lines that are in its own cache,
    and need not take them from another core's.
    """
    by_size: dict[int, dict[int, list[Buffer]]] = defaultdict(lambda: defaultdict(list))
    for moment, used in enumerate(uses):
        for buffer in used:
            by_size[min(buffer.size, _BEYOND_CACHES)][moment].append(buffer)
    offsets: dict[Buffer, int] = {}
    total = 0
    for group in by_size.values():
        own, size = lay_out(list(group.values()))
        offsets.update((buffer, total + at) for buffer, at in own.items())
        total += size
    return offsets, total
