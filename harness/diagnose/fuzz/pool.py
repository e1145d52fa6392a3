"""Shares out the graphs among worker processes."""

import sys
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from queue import SimpleQueue
from typing import Any

from harness.accuracy.profiles import Profile
from harness.backends.registry import BackendSpec
from harness.diagnose.fuzz.fuzzer import Fuzzer, Outcome, Plan
from harness.diagnose.target import Target
from harness.errors import UsageError
from harness.process.worker import Worker
from harness.runner.handle import BackendHandle
from harness.runner.result import BackendInfo

_Batch = Callable[[Sequence[int]], list[Outcome]]


def outcomes(
    plan: Plan, target: Target, graphs: int | None, processes: int
) -> Generator[Outcome, None, None]:
    """Yields the outcome of each graph, without end if there is no number of them.

    Each process has its own share of the numbers, and learns by itself what the backend declines. So the
    same seed and number of processes give the same graphs.
    """
    numbers = range(sys.maxsize if graphs is None else graphs)
    if (processes := min(processes, len(numbers))) <= 1 or target.in_process:
        with closing(Fuzzer(plan, target)) as fuzzer:
            yield from _all_of(numbers, fuzzer.batch)
        return
    start = partial(
        _started, plan, target.handle.info, target.profile, target.spec, target.options, target.timeout
    )
    target.handle.close()  # a device may serve only so many processes
    workers = [Worker(start) for _ in range(processes)]
    found: SimpleQueue[Outcome | BaseException | None] = SimpleQueue()
    for first, worker in enumerate(workers):
        share = _all_of(numbers[first::processes], partial(worker.call, Fuzzer.batch))
        threading.Thread(target=_relay, args=(share, found), daemon=True).start()
    try:
        while processes:
            if (outcome := found.get()) is None:
                processes -= 1
            elif isinstance(outcome, BaseException):
                raise outcome
            else:
                yield outcome
    finally:
        for worker in workers:
            worker.close()


def _started(
    plan: Plan,
    info: BackendInfo,
    profile: Profile,
    spec: BackendSpec,
    options: Mapping[str, Any],
    timeout: float,
) -> Fuzzer:
    handle = BackendHandle(spec, options, timeout, vetted=info)
    if handle.info.unavailable:
        raise UsageError(
            f"{info.name} is unavailable in a further process, so try -n 1: {handle.info.unavailable}"
        )
    handle.info = info
    return Fuzzer(plan, Target(handle, profile, spec, options, timeout))


def _all_of(numbers: range, batch: _Batch) -> Iterator[Outcome]:
    while numbers:
        yield from (done := batch(numbers))
        numbers = numbers[len(done) :]


def _relay(share: Iterator[Outcome], found: "SimpleQueue[Outcome | BaseException | None]") -> None:
    try:
        for outcome in share:
            found.put(outcome)
        found.put(None)
    except BaseException as error:
        found.put(error)
