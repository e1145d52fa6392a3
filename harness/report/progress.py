"""Progress through many cases: a bar on a terminal, and elsewhere a plain line now and then."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

_Item = TypeVar("_Item")
_SECONDS_BETWEEN_LINES = 15


@contextmanager
def tracked(cases: Sequence[_Item], participle: str) -> Iterator[Iterable[_Item]]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _plainly(cases, participle)
        return
    columns = BarColumn(), MofNCompleteColumn(), f"cases {participle}", TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True) as progress:
        yield progress.track(cases)


def _plainly(cases: Sequence[_Item], participle: str) -> Iterator[_Item]:
    last = time.monotonic()
    for done, case in enumerate(cases):
        if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f"{done}/{len(cases)} cases {participle}", file=sys.stderr, flush=True)
        yield case
