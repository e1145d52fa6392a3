"""Takes one session through a case's runs and holds it to the contract. This runs where the backend does."""

import errno
import os
import re
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness.delegate import Backend
from harness.delegate.checks import check_outputs, left_to_the_runtime
from harness.errors import (
    BackendCrashed,
    BackendTimedOut,
    DeclinedValue,
    DelegateFailed,
    Unavailable,
    Unsupported,
    WrongOutput,
    cause_in,
    internal_error,
    with_frames,
)
from harness.model import Array, Shape
from harness.runner.result import LOST, Verdict


@dataclass(frozen=True)
class Job:
    """All that the backend's process learns of a case. The expected values stay behind."""

    model: bytes
    nodes: tuple[int, ...]  # under test
    feeds: tuple[tuple[Array, ...], ...]
    outputs: tuple[tuple[tuple[Shape, np.dtype[Any]], ...], ...] | None  # for each run, if known
    watched: tuple[int, ...] = ()  # nodes that may fall back


@dataclass
class Execution:
    outputs: list[list[Array]] = field(default_factory=list)  # of the runs that finished
    verdict: Verdict | None = None  # set if it ended early
    message: str = ""
    left: tuple[int, ...] = ()  # those of `Job.watched` that the backend left to the runtime


_LONGEST_MESSAGE = 10_000
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_MEMORY = re.compile(
    "MemoryError|bad_alloc|out.?of.?(device.?|host.?)?memory|cannot allocate memory", re.IGNORECASE
)
_VERDICTS = {
    Unsupported: Verdict.UNSUPPORTED,
    Unavailable: Verdict.UNAVAILABLE,
    WrongOutput: Verdict.FAIL,
    DelegateFailed: Verdict.ERROR,
    BackendTimedOut: Verdict.TIMEOUT,
    BackendCrashed: Verdict.CRASH,
}


def ended_by(error: BaseException, outputs: list[list[Array]]) -> Execution:
    for kind, verdict in _VERDICTS.items():
        if isinstance(error, kind):
            return Execution(outputs, verdict, printable(str(error)))
    if _is_ours(error):
        return Execution(outputs, Verdict.NOT_JUDGED, printable(internal_error(error)))
    return Execution(outputs, Verdict.ERROR, printable(with_frames(error)))


def within_resources(execution: Execution) -> Execution:
    """For a case with a large count: a backend that lacks the memory or the time for it is not wrong."""
    verdict, message = execution.verdict, execution.message
    if verdict in (Verdict.ERROR, Verdict.CRASH) and _NO_MEMORY.search(message):
        return replace(execution, verdict=Verdict.UNSUPPORTED, message=f"it ran out of memory: {message}")
    if verdict == Verdict.CRASH and "SIGKILL" in cause_in(message):
        cause = "the system may have killed it for lack of memory; run this large case alone"
    elif verdict == Verdict.TIMEOUT:
        cause = "this large case may just need more time; raise --timeout"
    else:
        return execution
    return replace(execution, verdict=Verdict.NOT_JUDGED, message=f"{cause}: {message}")


def _is_ours(error: BaseException) -> bool:
    """Whether the machine's disk is full, or the harness's own code ran out of memory."""
    if any(os.strerror(number) in str(error) for number in _DISK_FULL):  # also in a compiler's output
        return True
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    packages = [package for name in modules if (package := name.partition(".")[0]) != "numpy"]
    return isinstance(error, MemoryError) and packages[-1:] == ["harness"]


def printable(text: str) -> str:
    """A backend's words, made fit for a terminal and for xdist, which ends the run over a lone surrogate."""
    return text[:_LONGEST_MESSAGE].encode(errors="backslashreplace").decode()


def execute(backend: Backend, job: Job) -> Execution:
    outputs: list[list[Array]] = []
    left: tuple[int, ...] = ()
    try:
        session = backend.load(job.model)
        try:
            left = tuple(left_to_the_runtime(session, job.watched)) if job.watched else ()
            _run_all(session, job, outputs)
        finally:
            if hasattr(session, "close"):
                session.close()
    except (Exception, SystemExit) as error:
        return replace(ended_by(error, outputs), left=left)
    return Execution(outputs, left=left)


def _run_all(session: Any, job: Job, outputs: list[list[Array]]) -> None:
    _check_delegation(session, job)
    returned = []
    for number, feed in enumerate(job.feeds):
        inputs = [array.copy() for array in feed]
        try:
            arrays = session.run(list(inputs))
        except Unavailable as reason:
            raise Unavailable(f"{LOST}: it went away after accepting a model: {reason}") from None
        except Unsupported as reason:
            if number and not _is_resize(job, number) and not isinstance(reason, DeclinedValue):
                raise RuntimeError(f"declined run {number + 1}, which is no resize: {reason}") from None
            raise
        _check_delegation(session, job)  # a resize can hand a node back to the runtime
        check_outputs(arrays, None if job.outputs is None else job.outputs[number])
        if not same_bits(inputs, feed):
            raise WrongOutput(f"run {number + 1} changed its inputs")
        returned.append(list(arrays))
        outputs.append([np.array(array) for array in arrays])
    for number, (arrays, copies) in enumerate(zip(returned[:-1], outputs, strict=False)):
        if not same_bits(arrays, copies):
            raise WrongOutput(f"the outputs of run {number + 1} were overwritten by a later run")


def _is_resize(job: Job, run: int) -> bool:
    """An input's value may set an output's shape."""
    before, now = (
        ([x.shape for x in job.feeds[each]], job.outputs and job.outputs[each]) for each in (run - 1, run)
    )
    return before != now


def _check_delegation(session: Any, job: Job) -> None:
    if left := left_to_the_runtime(session, job.nodes):
        raise Unsupported(f"fell back: node {', '.join(map(str, left))} is not delegated")


def same_bits(these: Sequence[Array], those: Sequence[Array]) -> bool:
    return all(np.asarray(a).tobytes() == b.tobytes() for a, b in zip(these, those, strict=True))
