"""Prepares the next few cases of a run together, before the first of them is judged.

Building, writing, running and reporting a case go through more code than the processor's caches hold. Doing
one stage for a batch of cases, and then the next stage, finds that code still in the cache.
"""

import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case
from harness.errors import LeftOut
from harness.runner.features import Description, describe
from harness.runner.judge import Prepared, build_case, prepare_built, prepare_described

_MOST_CASES = 32
_MOST_SECONDS = 0.05  # of building, which also limits the memory that a batch holds
_FIRST_SHARE = 8  # in the first stretch, a batch grows by one case for every so many that are done

_Batch = dict[Case, tuple[Prepared, Description] | str]  # or why the case is left out


class Lookahead:
    """Gives what `prepare_described` does, and guesses from the planned order which cases come next.

    An xdist worker gets only stretches of that order, and is not told where they end.
    """

    def __init__(self, planned: Iterable[Case]) -> None:
        self._planned = list(dict.fromkeys(planned))
        self._places = {case: place for place, case in enumerate(self._planned)}
        self._stretch = range(0)  # the places of the cases since the last jump
        self._lengths: deque[int] = deque(maxlen=4)  # of the stretches before
        self._batches: dict[Profile, _Batch] = {}

    def reach(self, case: Case) -> None:
        """Notes that a test of this case has begun."""
        if (place := self._places.get(case)) is None or place in self._stretch:
            return
        if place != self._stretch.stop:
            self._lengths.extend([len(self._stretch)] if self._stretch else [])
            self._stretch = range(place, place)
        self._stretch = range(self._stretch.start, place + 1)

    def _batch_size(self) -> int:
        """A batch ends where the stretch is likely to, so that little is prepared in vain."""
        done = max(len(self._stretch) - 1, 0)
        if not self._lengths:
            return min(done // _FIRST_SHARE + 1, _MOST_CASES)
        usual = min(self._lengths)  # a longer one is two that happened to follow each other
        return min(usual - done % usual, _MOST_CASES)

    def prepare(self, case: Case, profile: Profile) -> tuple[Prepared, Description]:
        if (place := self._places.get(case)) is None:
            return prepare_described(case, profile)
        batch = self._batches.setdefault(profile, {})
        if case not in batch:
            batch.clear()
            batch.update(_prepared(self._planned[place : place + self._batch_size()], profile))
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
