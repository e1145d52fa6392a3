"""A sweep's progress, in words for the meter."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from harness.diagnose.sweep.checker import Plan
from harness.diagnose.sweep.progress import Progress
from harness.report.progress import Meter, progress

_FEWEST_BLOCKS = 10  # a shorter sweep is over before anyone wonders


class Watcher:
    def __init__(self, blocks: int, meter: Meter) -> None:
        self._blocks, self._meter = blocks, meter

    def note(self, text: str) -> None:
        self._meter.note(text)

    def show(self, progress: Progress) -> None:
        done, state = len(progress.done), f"{progress.tally.wrong:,} outside"
        if progress.troubled:
            state += f", {len(progress.troubled)} blocks {'to narrow' if done == self._blocks else 'lost'}"
        self._meter.show(done, self._blocks, state)


@contextmanager
def watching(plan: Plan, backend: str) -> Iterator[Watcher]:
    blocks = len(plan.inputs.blocks)
    with progress(f"{plan.node.op} on {backend}", quiet=0 if blocks >= _FEWEST_BLOCKS else math.inf) as meter:
        yield Watcher(blocks, meter)
