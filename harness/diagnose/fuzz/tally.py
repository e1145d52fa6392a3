"""Adds up the outcomes of a fuzzing run."""

from collections import Counter

from harness.diagnose.fuzz.causes import Faults
from harness.diagnose.fuzz.fuzzer import Outcome
from harness.runner.result import Result, Verdict

_KEPT_OF_EACH_VERDICT = 100
_ENOUGH_DECLINED = 200  # graphs in a row, from the first


class Tally:
    """Unless it `keeps_all` results, it keeps a few of each verdict, so that its size stays the same."""

    def __init__(self, keeps_all: bool) -> None:
        self._keeps_all = keeps_all
        self.results: list[Result] = []
        self.verdicts: Counter[str] = Counter()
        self.faults = Faults()
        self.seconds = 0.0

    @property
    def graphs(self) -> int:
        return self.verdicts.total()

    def add(self, outcome: Outcome) -> None:
        result = outcome.result
        self.verdicts[result.verdict] += 1
        if self._keeps_all or self.verdicts[result.verdict] <= _KEPT_OF_EACH_VERDICT:
            self.results.append(result)
        if outcome.failure:
            self.faults.add(outcome.failure)

    def reason_to_stop(self) -> str | None:
        """Says why further graphs would be in vain."""
        if self.verdicts[Verdict.UNAVAILABLE]:
            return "the backend was lost on the way"
        if self.verdicts[Verdict.UNSUPPORTED] == self.graphs >= _ENOUGH_DECLINED:
            return f"the backend declined the first {_ENOUGH_DECLINED} graphs"
        return None
