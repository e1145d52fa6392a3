"""The order in which a case loads, runs and closes its sessions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

LOAD, RUN, CLOSE = "load", "run", "close"


class Step(NamedTuple):
    """Each session is loaded once and closed once, and a step `run` makes its next run."""

    action: str
    session: int


def one_after_another(runs: Iterable[int]) -> tuple[Step, ...]:
    """Gives the steps for sessions with so many runs, each of which is closed before the next is loaded."""
    return _one_after_another(tuple(runs))


@lru_cache
def _one_after_another(runs: tuple[int, ...]) -> tuple[Step, ...]:
    return tuple(
        Step(action, session)
        for session, count in enumerate(runs)
        for action in (LOAD, *[RUN] * count, CLOSE)
    )


def run_order(steps: Iterable[Step]) -> list[tuple[int, int]]:
    """Lists the session of each step `run`, with the number of that run in its session."""
    made: Counter[int] = Counter()
    order = []
    for action, session in steps:
        if action == RUN:
            order.append((session, made[session]))
            made[session] += 1
    return order


def letter(session: int) -> str:
    return chr(ord("A") + session)


def steps_text(steps: Sequence[Step]) -> str:
    """Gives words such as `load A, run A 2 times, close A`."""
    counts = ((step, len(list(same))) for step, same in groupby(steps))
    return ", ".join(
        f"{action} {letter(session)}" + f" {n} times" * (n > 1) for (action, session), n in counts
    )
