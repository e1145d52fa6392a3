"""Takes out of a case the sessions and the threads that its failure does not need."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.cases import BuiltCase
from harness.cases.steps import Step


def simpler_protocols(built: BuiltCase) -> Iterator[BuiltCase]:
    """Gives the case on one thread, each of its sessions alone, and the case without each session."""
    if built.threads > 1:
        yield replace(built, threads=1)
    numbers = range(len(built.sessions))
    if len(numbers) > 1:
        yield from (_with_sessions(built, [number]) for number in numbers)
    if len(numbers) > 2:
        yield from (_with_sessions(built, [n for n in numbers if n != number]) for number in numbers)


def _with_sessions(built: BuiltCase, kept: Sequence[int]) -> BuiltCase:
    first, *others = (built.sessions[number] for number in kept)
    steps = tuple(Step(action, kept.index(number)) for action, number in built.protocol if number in kept)
    return replace(first, note="", others=tuple(others), steps=steps if others else (), threads=built.threads)
