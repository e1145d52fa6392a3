"""Shares out the blocks of a sweep among worker processes."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from harness.diagnose.sweep.checker import BlockChecker, Plan, Trouble
from harness.diagnose.sweep.tally import Tally
from harness.diagnose.target import Target
from harness.errors import BackendCrashed, UsageError, one_line
from harness.process.worker import RESTART_PAUSES, Worker
from harness.runner.execution import printable

_Answer = TypeVar("_Answer")


class CannotStart(UsageError):
    """A worker cannot start the backend, although that has worked before."""


class SweepWorker:
    """Holds one `BlockChecker`, in a process that is started again after it dies, or else in this one."""

    def __init__(self, plan: Plan, target: Target) -> None:
        self._name, self._make = target.name, partial(BlockChecker, plan, target.spec, dict(target.options))
        self._worker = None if target.in_process else Worker(self._make, target.timeout)
        self._here: BlockChecker | None = None
        self._closed = False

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
            if self._closed:
                break
            try:
                worker.start()
                return
            except Exception as error:
                reason = printable(one_line(error))
        raise CannotStart(f"{self._name} started once, but not again: {reason}")

    def close(self) -> None:
        self._closed = True
        if self._worker:
            self._worker.close()
        elif self._here:
            self._here.close()


class WorkerPool:
    """Holds `size` sweep workers. One that cannot start leaves its blocks to the others."""

    def __init__(self, plan: Plan, target: Target, size: int) -> None:
        self._blocks, self._in_process = plan.inputs.blocks, target.in_process
        self._workers = [SweepWorker(plan, target) for _ in range(1 if target.in_process else size)]
        self.first = self._workers[0]  # for work that cannot be shared out
        self._waiting: SimpleQueue[int] = SimpleQueue()

    def check(self, numbers: Sequence[int]) -> Iterator[tuple[int, Tally | Trouble]]:
        """Yields the number and the outcome of each of these blocks, in the order in which they finish."""
        if self._in_process:
            yield from (
                (number, self.first.call(BlockChecker.check, self._blocks[number])) for number in numbers
            )
            return
        for number in numbers:
            self._waiting.put(number)
        outcomes: SimpleQueue[Any] = SimpleQueue()
        working = self._workers[: len(numbers)]
        for worker in working:
            threading.Thread(target=self._work, args=(worker, outcomes), daemon=True).start()
        busy = len(working)
        while busy:
            worker, number, outcome = outcomes.get()
            if isinstance(outcome, CannotStart) and len(self._workers) > 1:
                # The device may serve only so many processes. The others take over.
                self._workers.remove(worker)
                self.first = self._workers[0]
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

    def _work(self, worker: SweepWorker, outcomes: "SimpleQueue[Any]") -> None:
        number, ending = None, None
        try:
            for number in self._take():
                outcomes.put((worker, number, worker.call(BlockChecker.check, self._blocks[number])))
        except BaseException as error:
            ending = error
        outcomes.put((worker, number, ending))

    def close(self) -> None:
        """Closes all workers at once, since each that hangs gets a few seconds to exit."""
        list(self._take())
        leaving = [threading.Thread(target=worker.close) for worker in self._workers]
        for thread in leaving:
            thread.start()
        for thread in leaving:
            thread.join()
