"""Takes a backend through a case's steps and holds it to the contract. This runs where the backend does."""

import errno
import os
import re
import traceback
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.cases.steps import LOAD, RUN, Step, letter, one_after_another
from harness.delegate import Backend
from harness.delegate.checks import check_outputs, left_to_the_runtime
from harness.delegate.model_io import ModelIO, model_io
from harness.errors import (
    BackendCrashed,
    BackendTimedOut,
    DeclinedValue,
    DelegateFailed,
    OnlyCompiled,
    Unavailable,
    Unsupported,
    WrongOutput,
    cause_in,
    internal_error,
    with_frames,
)
from harness.model import Array, Shape
from harness.native.buffer import LARGE, fingerprint
from harness.process.spill import BLOCK, blocks, release
from harness.runner.result import LOST, WRONG, Verdict


@dataclass(frozen=True)
class Job:
    """All that the backend's process learns of a case. The expected values stay behind."""

    model: bytes
    nodes: tuple[int, ...]  # under test
    feeds: tuple[tuple[Array, ...], ...]
    outputs: tuple[tuple[tuple[Shape, np.dtype[Any]], ...], ...] | None  # for each run, if known
    watched: tuple[int, ...] = ()  # nodes that may fall back
    others: tuple["Job", ...] = ()  # further sessions; this one is session 0
    steps: tuple[Step, ...] = ()  # by default each session is closed before the next is loaded
    threads: int = 1  # for a backend that has this option

    @property
    def sessions(self) -> tuple["Job", ...]:
        return (self, *self.others)

    @property
    def protocol(self) -> tuple[Step, ...]:
        return self.steps or one_after_another(len(each.feeds) for each in self.sessions)


@dataclass
class Execution:
    outputs: list[list[Array]] = field(default_factory=list)  # of the runs that finished, in their order
    verdict: Verdict | None = None  # set if it ended early
    message: str = ""
    left: tuple[int, ...] = ()  # those of `Job.watched` that the backend left to the runtime
    threads: int | None = None  # set if the backend was given `Job.threads` in place of its own options


_LONGEST_MESSAGE = 10_000
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_MEMORY = re.compile(
    "MemoryError|bad_alloc|out.?of.?(device.?|host.?)?memory|cannot allocate memory", re.IGNORECASE
)
_VERDICTS = {
    Unsupported: Verdict.UNSUPPORTED,
    OnlyCompiled: Verdict.COMPILED,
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
    sessions: dict[int, _Session] = {}
    step = None
    try:
        with ExitStack() as closing:
            for step in job.protocol:
                if step.action == LOAD:
                    own = job.sessions[step.session]
                    session = sessions[step.session] = _Session(
                        _load(backend, own, [*sessions.values()]),
                        own,
                        getattr(backend, "static_shapes", False),
                    )
                    closing.callback(session.close)
                    left += tuple(left_to_the_runtime(session.loaded, own.watched)) if own.watched else ()
                    _check_delegation(session.loaded, own)
                elif step.action == RUN:
                    outputs.append(sessions[step.session].run())
                else:
                    sessions[step.session].check_earlier_outputs()
                    sessions[step.session].close()
    except (Exception, SystemExit) as error:
        ended = replace(ended_by(error, outputs), left=left)
        if step and job.others and ended.verdict in WRONG:
            ended.message += f"\nthat was at a step '{step.action} {letter(step.session)}'"
        return ended
    return Execution(outputs, left=left)


def _load(backend: Backend, job: Job, earlier: Sequence["_Session"]) -> Any:
    """A device may be full while it holds another model, but not once that is closed."""
    crowded = any(each.loaded is not None for each in earlier)
    try:
        return backend.load(job.model)
    except (Unsupported, Unavailable) as reason:
        if crowded:
            raise Unsupported(f"declined a model while another was loaded: {reason}") from None
        taken = any(each.job.model == job.model and each.was_released for each in earlier)
        if taken and isinstance(reason, Unsupported):
            raise RuntimeError(f"declined a model that it had run and closed: {reason}") from None
        raise


class _Session:
    """Takes one of the backend's sessions through the runs of its job."""

    def __init__(self, loaded: Any, job: Job, static_shapes: bool) -> None:
        self.loaded, self.job, self._static_shapes = loaded, job, static_shapes
        self.was_released = False  # by its `close`, which a backend need not have
        self._returned: list[_Outputs] = []

    @cached_property
    def _io(self) -> ModelIO:
        return model_io(self.job.model)

    def run(self) -> list[Array]:
        job, number = self.job, len(self._returned)
        if self._static_shapes:
            wanted = [shape for shape, _ in job.outputs[number]] if job.outputs else []
            self._io.refuse_resize([array.shape for array in job.feeds[number]], wanted)
        inputs = [array.copy() for array in job.feeds[number]]
        release()
        try:
            arrays = self.loaded.run(list(inputs))
        except Unavailable as reason:
            raise Unavailable(f"{LOST}: it went away after accepting a model: {reason}") from None
        except Unsupported as reason:
            if number and not _is_resize(job, number) and not isinstance(reason, DeclinedValue):
                raise RuntimeError(f"declined run {number + 1}, which is no resize: {reason}") from None
            raise
        _check_delegation(self.loaded, job)  # a resize can hand a node back to the runtime
        check_outputs(arrays, None if job.outputs is None else job.outputs[number])
        if not same_bits(inputs, job.feeds[number]):
            raise WrongOutput(f"run {number + 1} changed its inputs")
        self._returned.append(outputs := _Outputs(arrays))
        return outputs.copies

    def check_earlier_outputs(self) -> None:
        """Outputs must stay valid until their own session is closed."""
        for number, outputs in enumerate(self._returned):
            if outputs.have_changed():
                raise WrongOutput(f"the outputs of run {number + 1} were overwritten by a later run")

    def close(self) -> None:
        """It also lets go of the session, which frees one that has no `close`."""
        while self._returned:
            self._returned.pop().copy_the_rest()
        loaded, self.loaded = self.loaded, None
        if hasattr(loaded, "close"):
            loaded.close()
            self.was_released = True


class _Outputs:
    """Holds the arrays that a run returned, and copies of them.

    So that memory never holds all of them twice, a large one is copied only when its session closes.
    """

    def __init__(self, arrays: Sequence[Array]) -> None:
        self._arrays = list(arrays)
        self._large = {
            at: fingerprint(y.data)
            for at, y in enumerate(arrays)
            if isinstance(y, np.ndarray) and y.nbytes > LARGE and y.flags.c_contiguous
        }
        self.copies = [y if at in self._large else np.array(y) for at, y in enumerate(arrays)]

    def have_changed(self) -> bool:
        return not all(
            fingerprint(y.data) == self._large[at] if at in self._large else _same_bits(y, copy)
            for at, (y, copy) in enumerate(zip(self._arrays, self.copies, strict=True))
        )

    def copy_the_rest(self) -> None:
        self._arrays.clear()
        for at in self._large:
            self.copies[at] = np.array(self.copies[at])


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
    return all(_same_bits(a, b) for a, b in zip(these, those, strict=True))


def _same_bits(a: Array, b: Array) -> bool:
    a = np.asarray(a)
    if a.size > BLOCK and a.size == b.size:
        return a is b or all(x.tobytes() == y.tobytes() for x, y in blocks(a, b))
    return a.tobytes() == b.tobytes()
