"""A sweep's progress on stderr: a bar on a terminal, and else a line for each tenth."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from harness.diagnose.sweep.progress import Progress
from harness.diagnose.sweep.station import Plan

_FEWEST_BLOCKS = 10  # a shorter sweep is over before anyone wonders


class Watcher:
    def __init__(self, plan: Plan, backend: str, bar: bars.Progress | None) -> None:
        self._blocks, self._label, self._bar = len(plan.inputs.blocks), f"{plan.node.op} on {backend}", bar
        self._task: bars.TaskID | None = None
        self._tenths: int | None = None

    def note(self, text: str) -> None:
        print(f"tflite-harness: {text}", file=sys.stderr, flush=True)  # a live bar redirects this

    def show(self, progress: Progress) -> None:
        done, state = len(progress.done), f"{progress.tally.wrong:,} outside"
        if progress.troubled:
            state += f", {len(progress.troubled)} blocks {'to narrow' if done == self._blocks else 'lost'}"
        if self._bar:
            if self._task is None:
                self._task = self._bar.add_task(self._label, total=self._blocks, completed=done, state=state)
            self._bar.update(self._task, completed=done, state=state)
            return
        earlier, self._tenths = self._tenths, 10 * done // self._blocks
        if earlier not in (None, self._tenths) and self._blocks >= _FEWEST_BLOCKS:
            print(f"{self._label}: {10 * self._tenths}%, {state}", file=sys.stderr, flush=True)


@contextmanager
def watching(plan: Plan, backend: str) -> Iterator[Watcher]:
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    if not (sys.stderr.isatty() and console.is_interactive):
        yield Watcher(plan, backend, None)
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[state]}", markup=False),
    )
    with bars.Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        yield Watcher(plan, backend, bar)
