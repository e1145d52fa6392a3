"""How far a sweep has come. It never changes, so an interruption cannot leave it half updated."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.diagnose.sweep.checker import Trouble
from harness.diagnose.sweep.tally import Tally


class Failure(NamedTuple):
    """Inputs for which the backend gave no results."""

    first: int  # indices
    last: int
    verdict: str
    message: str
    lost: int  # how many of them are not judged: none, if it did not happen again
    narrowed: bool = False  # the first fails by itself, and so does the last
    blamed: bool = True  # otherwise it did not happen again, and need not have been the backend's doing


@dataclass(frozen=True)
class Progress:
    tally: Tally
    done: frozenset[int] = frozenset()  # blocks that have been tried
    troubled: dict[int, Trouble] = field(default_factory=dict)  # those of them that wait to be narrowed
    failures: tuple[Failure, ...] = ()

    def after(self, block: int, outcome: Tally | Trouble) -> "Progress":
        if isinstance(outcome, Tally):
            return replace(self, done=self.done | {block}, tally=self.tally + outcome)
        # One message of a kind is enough, and thousands would make a large checkpoint.
        brief = Trouble(outcome.verdict, outcome.message.partition("\n")[0][:200])
        kept = outcome if len(self.troubled) < 32 else brief
        return replace(self, done=self.done | {block}, troubled=self.troubled | {block: kept})
