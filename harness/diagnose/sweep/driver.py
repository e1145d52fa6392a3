"""Takes a sweep from its start, or from its checkpoint, to its end."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from harness.diagnose.sweep.checker import BlockChecker, Plan, Trouble
from harness.diagnose.sweep.checkpoint import Checkpoint
from harness.diagnose.sweep.narrowing import narrow_next
from harness.diagnose.sweep.pool import WorkerPool
from harness.diagnose.sweep.progress import Failure, Progress
from harness.diagnose.sweep.tally import Tally
from harness.diagnose.target import Target
from harness.errors import UsageError, cause_in
from harness.model.graph import is_quantized
from harness.runner.result import WRONG, Verdict

_SAVE_SECONDS = 1.0  # or more, where saving would take over a hundredth of a core
_HOPELESS = 8  # blocks that fail before any passes


class Watcher(Protocol):
    def note(self, text: str) -> None: ...
    def show(self, progress: Progress) -> None: ...


@dataclass(frozen=True)
class Outcome:
    tally: Tally
    failures: tuple[Failure, ...] = ()
    bias: str | None = None
    stopped: str | None = None  # why it did not try every input

    @property
    def verdict(self) -> str:
        blamed = [failure.verdict for failure in self.failures if failure.blamed]
        if self.tally.wrong or self.bias:
            return Verdict.FAIL.value
        return min(blamed, key=lambda verdict: verdict not in WRONG, default=Verdict.PASS.value)


class Sweep:
    """Raises UsageError if the backend declines the model or falls back."""

    def __init__(self, plan: Plan, target: Target, processes: int, watcher: Watcher) -> None:
        self._plan, self._name, self._watcher = plan, target.name, watcher
        self._pool = WorkerPool(plan, target, min(processes, len(plan.inputs.blocks)))
        self._progress = Progress(Tally.empty(plan.inputs.bins))
        self._checkpoint: Checkpoint | None = None
        self._save_at = time.monotonic() + _SAVE_SECONDS

    def run(self, open_checkpoint: Callable[[str, dict[str, str]], Checkpoint], restart: bool) -> Outcome:
        """`open_checkpoint` gets what `BlockChecker.load` returns."""
        try:
            origin = self._pool.first.call(BlockChecker.load)
            if isinstance(origin, Trouble):
                return self._stopped(origin, "it fails to load the model")
            checkpoint = open_checkpoint(*origin)
            if not restart and (earlier := checkpoint.load()):
                self._progress = earlier
                share = len(earlier.done) / len(self._plan.inputs.blocks)
                self._watcher.note(f"resuming at {share:.0%} from {checkpoint.path}; --restart starts afresh")
            self._checkpoint = checkpoint
            return self._try_all() or self._finish()
        except BaseException:
            self.keep()
            raise
        finally:
            self._pool.close()

    def keep(self) -> None:
        if self._checkpoint and self._progress.done and self._checkpoint.save(self._progress):
            self._watcher.note("the same command goes on from here")

    def forget(self) -> None:
        """Once its results are safe."""
        if self._checkpoint:
            self._checkpoint.remove()

    def _try_all(self) -> Outcome | None:
        blocks = self._plan.inputs.blocks
        # In the order of their reversed bits, any first few blocks are spread over the whole range.
        order = sorted(range(len(blocks)), key=lambda number: f"{number:032b}"[::-1])
        self._watcher.show(self._progress)
        for number, outcome in self._pool.check([n for n in order if n not in self._progress.done]):
            if isinstance(outcome, Trouble) and not self._progress.troubled and outcome.verdict in WRONG:
                cause = cause_in(outcome.message)
                self._watcher.note(f"a block is lost, and the sweep goes on: {cause}")
            self._advance(self._progress.after(number, outcome))
            if number in order[:_HOPELESS] and self._is_hopeless(order[:_HOPELESS]):
                why = f"it fails on each of {_HOPELESS} blocks from across the range"
                return self._stopped(self._progress.troubled[0], why)
        return None

    def _is_hopeless(self, first: list[int]) -> bool:
        """A backend that runs nothing would cost a new process, or the timeout, for each block."""
        progress, blocks = self._progress, self._plan.inputs.blocks
        if progress.tally.judged or len(progress.troubled.keys() & first) < _HOPELESS:
            return False
        # It may only be too slow for a whole block. In a sweep of all floats, the second of these is near 2.
        probes = blocks[0][:1], blocks[len(blocks) * 3 // 4 - 4][:1]
        return all(isinstance(self._check_part(probe), Trouble) for probe in probes)

    def _finish(self) -> Outcome:
        inputs = self._plan.inputs
        while self._progress.troubled:
            self._advance(narrow_next(self._progress, inputs.blocks, inputs.numbers, self._check_part))
        outcome = Outcome(self._progress.tally, self._progress.failures)
        if not outcome.tally.judged and outcome.verdict not in WRONG:
            raise self._declined(outcome.failures[0].message)
        # Within a chosen range, honest errors need not average out.
        if outcome.verdict != Verdict.PASS or inputs.limits or not is_quantized(self._plan.node.output.type):
            return outcome
        bias = self._pool.first.call(BlockChecker.bias)
        if isinstance(bias, Trouble):
            failure = Failure(0, inputs.size - 1, bias.verdict, bias.message, 0)
            return replace(outcome, failures=(*outcome.failures, failure))
        return replace(outcome, bias=bias)

    def _check_part(self, part: range) -> Tally | Trouble:
        return self._pool.first.call(BlockChecker.check, part, False)

    def _advance(self, progress: Progress) -> None:
        self._progress = progress
        self._watcher.show(progress)
        if self._checkpoint and time.monotonic() >= self._save_at:
            started = time.thread_time()
            self._checkpoint.save(progress)
            self._save_at = time.monotonic() + max(_SAVE_SECONDS, 100 * (time.thread_time() - started))

    def _stopped(self, trouble: Trouble, why: str) -> Outcome:
        if trouble.verdict not in WRONG:
            raise self._declined(trouble.message)
        size = self._plan.inputs.size
        failure = Failure(0, size - 1, trouble.verdict, trouble.message, size)
        return Outcome(Tally.empty(self._plan.inputs.bins), (failure,), stopped=why)

    def _declined(self, message: str) -> UsageError:
        self.forget()
        self._checkpoint = None
        node, reason = self._plan.node, " ".join(message.split()) or "it gives no reason"
        return UsageError(f"nothing was judged: {self._name} does not run {node.op} on {node.type}: {reason}")
