"""From blocks that crashed, hung or raised to the inputs that cause it.

The backend runs inside the sweep's worker processes. A block that fails is put aside, and the sweep goes
on. At the end, each stretch of such blocks is searched from both ends for the first and the last input that
fail alone. Those two and the inputs between them are reported as not judged.

- Only the first eight stretches are searched.
- A failure that does not happen again still counts, unless it was a signal such as SIGKILL from outside, or
  the timeout of a block of several runs.
- The sweep stops if the model fails to load, or if eight blocks from across the range fail before any
  passes.
- `--in-process` runs everything in one process, for a debugger. A crash or a hang then takes the sweep with
  it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.diagnose.sweep.checker import Trouble
from harness.diagnose.sweep.inputs import RUN
from harness.diagnose.sweep.progress import Failure, Progress
from harness.diagnose.sweep.tally import Tally
from harness.runner.result import Verdict

Check = Callable[[range], Tally | Trouble]

_WAYS = 64  # a probe that passes is cheap, and one that fails costs a new process or the whole timeout
_MOST_NARROWED = 8
_FROM_OUTSIDE = tuple(f"its process died of SIG{name}" for name in ("KILL", "TERM", "INT", "HUP"))


def narrow_next(progress: Progress, blocks: Sequence[range], numbers: int, check: Check) -> Progress:
    """Deals with the first stretch of troubled blocks. The NaNs, from `numbers` on, are a stretch apart."""
    first = last = min(progress.troubled)
    while last + 1 in progress.troubled and blocks[last].stop != numbers:
        last += 1
    search = _Search(check, progress.tally, len(blocks[first]))
    whole, trouble = range(blocks[first].start, blocks[last].stop), progress.troubled[first]
    if sum(failure.lost > 0 for failure in progress.failures) >= _MOST_NARROWED:
        failure = Failure(whole[0], whole[-1], trouble.verdict, trouble.message, len(whole))
    else:
        failure = search.failure(whole, trouble)
    troubled = {block: each for block, each in progress.troubled.items() if block > last}
    return replace(progress, tally=search.tally, troubled=troubled, failures=(*progress.failures, failure))


def _is_its_fault(trouble: Trouble, size: int) -> bool:
    """Though it does not happen again. The timeout is meant for one run, and anyone can kill a process."""
    slow = trouble.verdict == Verdict.TIMEOUT and size > RUN
    return not slow and not trouble.message.startswith(_FROM_OUTSIDE)


class _Search:
    """Judges inputs from each end of a range, up to the first that fails by itself."""

    def __init__(self, check: Check, tally: Tally, block_size: int) -> None:
        self._check, self.tally, self._block_size = check, tally, block_size
        self._blamed: Trouble | None = None

    def failure(self, whole: range, trouble: Trouble) -> Failure:
        if found := self._from_its_start(whole):
            first, cause = found
            last, _ = self._from_its_start(range(whole[-1], first, -1)) or found
            return Failure(first, last, cause.verdict, cause.message, last - first + 1, narrowed=True)
        blamed = bool(self._blamed) or _is_its_fault(trouble, self._block_size)
        trouble = self._blamed or trouble
        return Failure(whole[0], whole[-1], trouble.verdict, trouble.message, 0, blamed=blamed)

    def _from_its_start(self, indices: range) -> tuple[int, Trouble] | None:
        # Often all of a block fails, and then its very first input saves the search.
        return self._first(indices[:1], 1) or self._first(indices[1:], self._block_size)

    def _first(self, indices: range, step: int) -> tuple[int, Trouble] | None:
        for at in range(0, len(indices), step):
            part = indices[at : at + step]
            outcome = self._check(part[:: part.step])  # rising
            if isinstance(outcome, Tally):
                self.tally += outcome
            elif len(part) == 1:
                return part[0], outcome
            elif found := self._first(part, -(-len(part) // _WAYS)):
                return found
            elif _is_its_fault(outcome, len(part)):
                self._blamed = outcome
        return None
