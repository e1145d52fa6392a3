"""The end of a run, direct or from a board: its files, its notes and its exit status."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.files import writing
from harness.plugin.known import KnownFailures
from harness.report.results_file import write_results
from harness.runner.handle import LOST
from harness.runner.known.staleness import Stale
from harness.runner.result import JUDGED, BackendInfo, Result, Verdict
from harness.runner.scope import Scope

FAILED, NOTHING_JUDGED = 1, 2


class Ending:
    def __init__(self, known: KnownFailures, results_path: Path | None) -> None:
        self._known, self._results_path = known, results_path
        self.notes: list[str] = []
        self.problems: list[tuple[str, int]] = []  # each with its exit status

    @property
    def status(self) -> int:
        """That of the problems alone, without the verdicts."""
        return min((status for _, status in self.problems), default=0)

    def write(
        self,
        results: Sequence[Result],
        backends: Iterable[BackendInfo],
        complete: bool,
        scope: Scope,
        elsewhere: Mapping[str, Any],
    ) -> None:
        """`elsewhere` describes the machines that ran the cases, if this one did not."""
        stale = self._stale(results, scope) if complete else []
        if path := self._results_path:
            with self._writing(path, "results"):
                write_results(
                    path, results, backends, complete, stale, scope.depth, scope.seed, scope.shard, elsewhere
                )
        self._write_known_failures(results, scope, complete and bool(_judged(results)))

    def check_judged(self, results: Sequence[Result], required: Iterable[str], was_asked: bool) -> None:
        """`was_asked` is false for a pytest run that may have nothing to do with the harness."""
        judged = _judged(results)
        for name in required:
            if name not in judged:
                self.problems.append((f"{name} is required, but no case was judged on it", FAILED))
        if not judged and (results or was_asked):
            self.problems.append(("nothing was judged, so this run is not a pass", NOTHING_JUDGED))
        if any(result.verdict == Verdict.NOT_JUDGED for result in results):
            self.problems.append(("a check could not have failed, so this run is not a pass", NOTHING_JUDGED))
        # An entry excuses a crash, but not the cases that were lost to it.
        died = {r.backend for r in results if r.observed in (Verdict.CRASH, Verdict.TIMEOUT)}
        unrun = (result for result in results if result.verdict == Verdict.UNAVAILABLE)
        for name in sorted({r.backend for r in unrun if r.backend in died or r.message.startswith(LOST)}):
            self.problems.append((f"{name} was lost on the way, so this run is not a pass", NOTHING_JUDGED))

    def _stale(self, results: Sequence[Result], scope: Scope) -> list[Stale]:
        stale = self._known.stale(results, scope.names)
        self.notes += (f"stale: {each}" for each in stale)
        if stale and self._known.strict:
            self.problems.append(("--strict-known: remove the stale patterns above", FAILED))
        return stale

    def _write_known_failures(self, results: Sequence[Result], scope: Scope, worthwhile: bool) -> None:
        path = self._known.draft_path
        if path and not worthwhile:
            self.notes.append(f"{path} was not written, because the run stopped early or judged nothing")
        elif path:
            with self._writing(path, "known failures"):
                self._known.write_draft(results, scope.names)
                self.notes.append(
                    f"wrote {path}; give each entry its reason, and pass it to --known-failures"
                )

    @contextmanager
    def _writing(self, path: Path, what: str) -> Iterator[None]:
        """The summary is still printed if a file cannot be written."""
        try:
            with writing(path, what):
                yield
        except UsageError as error:
            self.problems.append((str(error), NOTHING_JUDGED))


def _judged(results: Iterable[Result]) -> set[str]:
    return {result.backend for result in results if result.actual in JUDGED}
