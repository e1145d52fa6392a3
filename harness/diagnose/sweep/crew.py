"""The processes of a sweep."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from harness.diagnose.sweep.station import Plan, Station, Trouble
from harness.diagnose.sweep.tally import Tally
from harness.diagnose.target import Target
from harness.errors import BackendCrashed, UsageError, one_line
from harness.process.worker import RESTART_PAUSES, Worker
from harness.runner.execution import printable

_Answer = TypeVar("_Answer")


class CannotStart(UsageError):
    pass


class Member:
    """One station, which is started again after it dies."""

    def __init__(self, plan: Plan, target: Target) -> None:
        self._name, self._make = target.name, partial(Station, plan, target.spec, dict(target.options))
        self._worker = None if target.in_process else Worker(self._make, target.timeout)
        self._here: Station | None = None
        self._dismissed = False

    def call(self, method: Callable[..., _Answer], *arguments: Any) -> _Answer | Trouble:
        if not self._worker:
            self._here = self._here or self._make()
            return method(self._here, *arguments)
        if not self._worker.running:
            self._start(self._worker)
        try:
            return self._worker.call(method, *arguments)
        except BackendCrashed as error:
            return Trouble.of(error)

    def _start(self, worker: Worker) -> None:
        reason = "the sweep has ended"
        for pause in RESTART_PAUSES:
            time.sleep(pause)
            if self._dismissed:
                break
            try:
                worker.start()
                return
            except Exception as error:
                reason = printable(one_line(error))
        raise CannotStart(f"{self._name} started once, but not again: {reason}")

    def dismiss(self) -> None:
        self._dismissed = True
        if self._worker:
            self._worker.close()
        elif self._here:
            self._here.close()


class Crew:
    def __init__(self, plan: Plan, target: Target, size: int) -> None:
        self._blocks, self._in_process = plan.inputs.blocks, target.in_process
        self._members = [Member(plan, target) for _ in range(1 if target.in_process else size)]
        self.first = self._members[0]  # for work that cannot be shared out
        self._waiting: SimpleQueue[int] = SimpleQueue()

    def check(self, numbers: Sequence[int]) -> Iterator[tuple[int, Tally | Trouble]]:
        """The outcome of each of these blocks, as it comes."""
        if self._in_process:
            yield from ((number, self.first.call(Station.check, self._blocks[number])) for number in numbers)
            return
        for number in numbers:
            self._waiting.put(number)
        outcomes: SimpleQueue[Any] = SimpleQueue()
        working = self._members[: len(numbers)]
        for member in working:
            threading.Thread(target=self._work, args=(member, outcomes), daemon=True).start()
        busy = len(working)
        while busy:
            member, number, outcome = outcomes.get()
            if isinstance(outcome, CannotStart) and len(self._members) > 1:
                # The device may serve only so many processes. The others take over.
                self._members.remove(member)
                self.first = self._members[0]
                self._waiting.put(number)
            elif isinstance(outcome, BaseException):
                raise outcome
            elif outcome is not None:
                yield number, outcome
                continue
            busy -= 1
        yield from self.check(left) if (left := list(self._take())) else ()

    def _take(self) -> Iterator[int]:
        with suppress(Empty):
            while True:
                yield self._waiting.get_nowait()

    def _work(self, member: Member, outcomes: "SimpleQueue[Any]") -> None:
        number, ending = None, None
        try:
            for number in self._take():
                outcomes.put((member, number, member.call(Station.check, self._blocks[number])))
        except BaseException as error:
            ending = error
        outcomes.put((member, number, ending))

    def dismiss(self) -> None:
        """Side by side, since each that hangs gets a few seconds."""
        list(self._take())
        leaving = [threading.Thread(target=member.dismiss) for member in self._members]
        for thread in leaving:
            thread.start()
        for thread in leaving:
            thread.join()
