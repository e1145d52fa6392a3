"""Prepares the next few cases of a run together, before the first of them is judged.

Building, writing, running and reporting a case go through more code than the processor's caches hold. Doing
one stage for a batch of cases, and then the next stage, finds that code still in the cache.
"""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case
from harness.errors import LeftOut
from harness.runner.features import Description, describe
from harness.runner.judge import Prepared, build_case, prepare_built, prepare_described

_MOST_CASES = 32
_MOST_SECONDS = 0.05  # of building, which also limits the memory that a batch holds
# A batch is at most this share of the cases that have come in order, so little is wasted if the next do not.
_SHARE = 1 / 8

_Batch = dict[Case, tuple[Prepared, Description] | str]  # or why the case is left out


class Lookahead:
    """Gives what `prepare_described` does. An xdist worker gets only stretches of the planned cases."""

    def __init__(self, planned: Iterable[Case]) -> None:
        self._planned = list(dict.fromkeys(planned))
        self._places = {case: place for place, case in enumerate(self._planned)}
        self._in_order = range(0)  # the places of the latest cases, since the last jump
        self._batches: dict[Profile, _Batch] = {}

    def prepare(self, case: Case, profile: Profile) -> tuple[Prepared, Description]:
        if (place := self._places.get(case)) is None:
            return prepare_described(case, profile)
        if place not in self._in_order:
            self._in_order = range(self._in_order.start if place == self._in_order.stop else place, place + 1)
        batch = self._batches.setdefault(profile, {})
        if case not in batch:
            batch.clear()
            count = min(int(len(self._in_order) * _SHARE) + 1, _MOST_CASES)
            batch.update(_prepared(self._planned[place : place + count], profile))
        found = batch.get(case) or prepare_described(case, profile)
        if isinstance(found, str):
            raise LeftOut(found)
        return found

    def prepared_after(self, case: Case, profile: Profile) -> list[Case]:
        """Lists the cases that follow this one in its batch."""
        batch = sorted(self._batches.get(profile, ()), key=self._places.__getitem__)
        return batch[batch.index(case) + 1 :] if case in batch else []


def _prepared(cases: Sequence[Case], profile: Profile) -> _Batch:
    """Stops at a case that the harness fails on. That error is raised again in the case's own turn."""
    batch: _Batch = {}
    built: dict[Case, BuiltCase] = {}
    deadline = time.monotonic() + _MOST_SECONDS
    with suppress(Exception):
        for case in cases:
            try:
                built[case] = build_case(case, profile)
            except LeftOut as reason:
                batch[case] = str(reason)
            if time.monotonic() > deadline:
                break
    with suppress(Exception):
        prepared = list(map(prepare_built, built.values()))
        described = [describe(each, case.sample.tags) for case, each in built.items()]
        batch.update(zip(built, zip(prepared, described, strict=True), strict=True))
    return batch
