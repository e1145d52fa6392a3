"""Progress on stderr, for every command: a bar on a terminal, and elsewhere a plain line now and then."""

import math
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO, TypeVar

from rich import progress as bars
from rich.console import Console
from rich.table import Column

from harness.report.printing import visible

_Item = TypeVar("_Item")
_QUIET_SECONDS = 10.0
_LONGEST_SILENCE = 60.0  # CI services end a job that prints nothing for long


class Meter:
    """Without a bar it prints nothing for `quiet` seconds, and then a line for each tenth and each minute."""

    def __init__(self, label: str, stream: TextIO, bar: bars.Progress | None, quiet: float) -> None:
        self._label, self._stream, self._bar = visible(label), stream, bar
        self._task = bar.add_task(self._label, total=None, state="") if bar else bars.TaskID(0)
        self._counting = False
        self._first_line = time.monotonic() + quiet
        self._next_line = self._first_line if quiet else self._first_line + _LONGEST_SILENCE
        self._tenths = 0

    def say(self, state: str) -> None:
        """For a stretch of work whose length is not known."""
        self.show(0, 0, state)

    def show(self, done: int, total: int, state: str = "") -> None:
        state = visible(state)
        if self._bar:
            if self._counting != bool(total):  # a new task, or resumed work would count as speed
                self._counting = bool(total)
                self._bar.remove_task(self._task)
                self._task = self._bar.add_task(self._label, total=total or None, completed=done, state=state)
            self._bar.update(self._task, total=total or None, completed=done, state=state)
            return
        earlier, self._tenths = self._tenths, 10 * done // total if total else 0
        due = self._first_line if self._tenths > earlier else self._next_line
        if (now := time.monotonic()) >= due:
            self._next_line = now + _LONGEST_SILENCE
            words = filter(None, [f"{100 * done // total}%" if total else "", state])
            print(f"{self._label}: {', '.join(words)}", file=self._stream, flush=True)

    def note(self, text: str) -> None:
        """A line that stays."""
        line = f"tflite-harness: {visible(text)}"
        if self._bar:
            self._bar.console.print(line, soft_wrap=True)
        else:
            print(line, file=self._stream, flush=True)


@contextmanager
def progress(label: str, stream: TextIO | None = None, quiet: float = _QUIET_SECONDS) -> Iterator[Meter]:
    stream = stream or sys.stderr
    console = Console(file=stream, markup=False, emoji=False, highlight=False)
    if not (stream and stream.isatty() and console.is_interactive):  # FORCE_COLOR alone makes no terminal
        yield Meter(label, stream, None, quiet if stream else math.inf)
        return
    console.size = console.size  # rich cannot measure it while pytest captures the standard streams
    room = console.width - 28  # beside the bar, the percentage and the time
    columns = (
        bars.TextColumn("{task.description}", markup=False, table_column=_cut_at(room // 2)),
        bars.BarColumn(12),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn(
            "{task.fields[state]}", markup=False, table_column=_cut_at(room - min(len(label), room // 2))
        ),
    )
    with bars.Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        console.show_cursor(True)  # or it would stay hidden after a kill, or a crash in this process
        yield Meter(label, stream, bar, quiet)


def _cut_at(width: int) -> Column:
    return Column(no_wrap=True, overflow="crop", max_width=max(width, 1))


@contextmanager
def tracked(items: Sequence[_Item], label: str, noun: str = "cases") -> Iterator[Iterable[_Item]]:
    def each(meter: Meter) -> Iterator[_Item]:
        for done, item in enumerate(items):
            meter.show(done, len(items), f"{done:,} of {len(items):,} {noun}")
            yield item

    with progress(label) as meter:
        yield each(meter)
