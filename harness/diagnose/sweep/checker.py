"""Runs and judges blocks of a sweep's inputs, in the process that holds the backend. It returns tallies."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.accuracy.compare import compare
from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.backends import registry
from harness.backends.registry import BackendSpec
from harness.delegate.checks import check_outputs, left_to_the_runtime
from harness.diagnose.sweep.inputs import RUN, Inputs
from harness.diagnose.sweep.spans import fewest
from harness.diagnose.sweep.stamps import stamps
from harness.diagnose.sweep.subject import model_of
from harness.diagnose.sweep.tally import Judged, Tally
from harness.diagnose.sweep.values import Operands
from harness.errors import Unsupported
from harness.model import Array, Operation
from harness.reference.registry import expect_node
from harness.reference.shared.definition import DEFINITIONS
from harness.runner.execution import ended_by

if TYPE_CHECKING:
    from harness.diagnose.sweep.screen import Screen

_BATCH = 1 << 14  # elements for one call of the real comparison
_FEW = 1 << 20  # inputs, for which starting the screen takes longer than comparing them all


@dataclass(frozen=True)
class Plan:
    node: Operation
    profile: Profile
    inputs: Inputs


@dataclass(frozen=True)
class Trouble:
    """Says why the backend gave no results for some inputs."""

    verdict: str
    message: str

    @classmethod
    def of(cls, error: BaseException) -> "Trouble":
        execution = ended_by(error, [])
        return cls(str(execution.verdict), execution.message)


class _BackendFailed(Exception):
    """Wraps an exception of the backend, so that it is not taken for one of the sweep's own."""


class BlockChecker:
    def __init__(self, plan: Plan, spec: BackendSpec, options: Mapping[str, Any]) -> None:
        self._plan, self._backend = plan, registry.create(spec, options)
        self._named = [*dict(spec.arguments).values(), *options.values()]
        # Once it has freed this much, glibc keeps freed memory. Otherwise each run would fault in new pages.
        np.empty(1 << 24, np.uint8)
        self._session: Any = None
        self._screen: Screen | None = None
        if plan.inputs.size > _FEW and plan.node.type == "float32" and plan.node.op in DEFINITIONS:
            from harness.diagnose.sweep import screen  # it loads numba

            self._screen = screen.Screen(plan.node, plan.profile)
        stamps(())  # reads most of the files now, so that this does not count against the timeout

    def load(self) -> tuple[str, dict[str, str]] | Trouble:
        """Loads the model. Returns the backend's source file, and stamps of the files that affect results."""
        try:
            self._run(None)
        except _BackendFailed as failure:
            return failure.args[0]
        file = getattr(inspect.getmodule(type(self._backend)), "__file__", None)
        return str(file), stamps(each for each in self._named if isinstance(each, str))

    def check(self, part: range, screened: bool = True) -> Tally | Trouble:
        try:
            tally = self._tally(part, self._screen if screened else None) or self._tally(part, None)
        except _BackendFailed as failure:
            return failure.args[0]
        assert tally
        return replace(tally, judged=len(part), spans=tuple(fewest(tally.spans)))

    def bias(self) -> str | Trouble | None:
        """Looks for a mean error over the whole range of inputs, or over a sample of a long range."""
        node, profile, inputs = self._plan.node, self._plan.profile, self._plan.inputs
        if inputs.size > RUN:
            inputs = Inputs(node, profile, sample=RUN)
        operands = inputs.between(0, inputs.size)
        try:
            got = self._run(tuple(map(np.copy, operands)))
        except _BackendFailed as failure:
            return failure.args[0]
        with np.errstate(all="ignore"):
            return compare(got, self._expect(operands)).bias

    def close(self) -> None:
        session, self._session = self._session, None
        with suppress(Exception):
            session.close()

    def _tally(self, part: range, screen: "Screen | None") -> Tally | None:
        """Judges these inputs. Returns None if the real comparison contradicts the screen."""
        inputs = self._plan.inputs
        tally = Tally.empty(inputs.bins)
        with np.errstate(all="ignore"):
            for columns in self._doubtful(part, screen):
                for at in range(0, columns[0].size, _BATCH):
                    indices, cleared, got, *xs = (column[at : at + _BATCH] for column in columns)
                    judged = Judged.of(indices, tuple(xs), got, self._expect(tuple(xs)))
                    if screen and (cleared & ((judged.shares > 1) | (judged.errors > screen.floor))).any():
                        return None
                    tally += judged.tally(inputs)
        return tally

    def _doubtful(self, part: range, screen: "Screen | None") -> Iterator[Sequence[Array]]:
        """Yields batches for the real comparison: indices, the screen's verdicts, results and operands."""
        inputs = self._plan.inputs
        waiting: list[Sequence[Array]] = []
        for start in part[::RUN]:
            stop = min(start + RUN, part.stop)
            if screen:
                waiting.append(screen.run(self._run, inputs, start, stop))
                screen = screen if waiting[-1][0].size < 0.9 * (stop - start) else None  # it saves nothing
            else:
                operands = inputs.between(start, stop)
                got = self._run(tuple(map(np.copy, operands)))
                waiting.append((np.arange(start, stop), np.zeros(got.size, bool), got, *operands))
            if sum(each[0].size for each in waiting) >= _BATCH or stop == part.stop:
                yield (
                    waiting[0] if len(waiting) == 1 else list(map(np.concatenate, zip(*waiting, strict=True)))
                )
                waiting = []

    def _expect(self, operands: Operands) -> Expected:
        return expect_node(self._plan.node, operands, self._plan.profile)[0]

    def _run(self, operands: Operands | None) -> Array:
        """Runs the backend, which may overwrite the operands. With no operands, it only loads the model.

        Operands that are too short are repeated, so that every run has the same shape.
        """
        node, size = self._plan.node, self._plan.inputs.run_size
        try:
            if self._session is None:
                self._session = self._backend.load(model_of(node, size))
                self._require_delegation()
            if operands is None:
                return np.empty(0)
            outputs = self._session.run([x if x.size == size else np.resize(x, size) for x in operands])
            self._require_delegation()
            check_outputs(outputs, [((size,), node.output.dtype)])
            return np.require(np.asarray(outputs[0])[: operands[0].size], requirements=["C", "A", "W"])
        except (Exception, SystemExit) as error:
            self.close()
            raise _BackendFailed(Trouble.of(error)) from None

    def _require_delegation(self) -> None:
        if left_to_the_runtime(self._session, [0]):
            raise Unsupported("fell back: the node is not delegated")
