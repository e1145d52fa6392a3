"""The end of a run, direct or from a board: its files, its notes and its exit status."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.errors import UsageError, internal_error
from harness.files import write_new, write_whole, writing
from harness.report.known_draft import draft
from harness.report.results_file import write_results
from harness.report.stored.schema import Environment
from harness.runner.known.failures import KnownFailures
from harness.runner.known.staleness import Stale
from harness.runner.result import BackendInfo, Result
from harness.runner.scope import Scope
from harness.runner.shortfall import by_backend, is_judged, shortfalls
from harness.runner.support.files import draft_support
from harness.runner.wording import counted

FAILED, NOT_CHECKED = 1, 2


class Ending:
    """Writes the files of a run, and collects the notes and problems that decide its exit status."""

    def __init__(
        self, known: KnownFailures, results_path: Path | None, support_path: Path | None = None
    ) -> None:
        self._known, self._results_path, self._support_path = known, results_path, support_path
        self.notes: list[str] = []
        self.problems: list[tuple[str, int]] = []  # each with its exit status
        self._broken = False
        self.lost_a_file = False  # one could not be written

    def status(self, failed: bool) -> int:
        """The exit status. A wrong backend goes before what was not checked, but not before a breakdown."""
        statuses = [status for _, status in self.problems] + ([FAILED] if failed else [])
        return NOT_CHECKED if self._broken else min(statuses, default=0)

    def broke(self, problem: str) -> None:
        """Records that the harness could not do its own work."""
        self._broken = True
        self.problems.append((problem, NOT_CHECKED))

    def not_a_pass(self, cause: str) -> None:
        self.problems.append((f"{cause}, so this run is not a pass", NOT_CHECKED))

    def write(
        self,
        results: Sequence[Result],
        backends: Iterable[BackendInfo],
        complete: bool,
        scope: Scope,
        elsewhere: Environment,
    ) -> None:
        """`elsewhere` describes the machines that ran the cases, if this one did not."""
        if errors := [result for result in results if result.is_internal_error]:
            self.broke(f"in {counted(len(errors), 'case')}, first {errors[0].case}: {errors[0].message}")
        backends = list(backends)
        stale = self._stale(results, scope, backends) if complete else []
        if path := self._results_path:
            with self._writing(path, "results"):
                write_results(path, results, backends, complete, stale, scope, elsewhere)
        self._write_known_failures(results, scope, complete and bool(_judged(results)))
        self._write_support(results, scope, complete)

    def check_judged(
        self,
        results: Sequence[Result],
        backends: Iterable[BackendInfo],
        required: Iterable[str] = (),
        was_asked: bool = True,
    ) -> None:
        """`was_asked` is false for a pytest run that may have nothing to do with the harness."""
        judged, by_default = _judged(results), {info.name for info in backends if info.by_default}
        for name in required:
            if name not in judged:
                self.problems.append((f"{name} is required, but no case was judged on it", FAILED))
        if not judged and (results or was_asked):
            self.not_a_pass("nothing was judged")
            return
        for name, own in by_backend(results).items():
            if not all(shortfall.allowed for shortfall in shortfalls(own, name in by_default)):
                self.not_a_pass(f"{name} was not {'fully ' if name in judged else ''}judged")

    def write_file(self, path: Path, what: str, content: Callable[[], bytes]) -> None:
        with self._writing(path, what):
            write_whole(path, content())

    def _stale(self, results: Sequence[Result], scope: Scope, backends: Sequence[BackendInfo]) -> list[Stale]:
        stale = self._known.stale(results, scope.names, backends)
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
                write_new(path, draft(results, self._known.case_names(scope.names)).encode())
                self.notes.append(
                    f"wrote {path}; give each entry its reason, and pass it to --known-failures"
                )

    def _write_support(self, results: Sequence[Result], scope: Scope, complete: bool) -> None:
        path = self._support_path
        if path and not complete:
            self.notes.append(f"{path} was not written, because the run stopped early")
        elif path:
            with self._writing(path, "the support file"):
                text, about = draft_support(results, scope.depth, lambda: self._known.case_names(scope.names))
                write_new(path, text.encode())
                self.notes.append(f"wrote {path}, which {about}; check it, and pass it to --support")

    @contextmanager
    def _writing(self, path: Path, what: str) -> Iterator[None]:
        """The summary is still printed if a file cannot be written."""
        try:
            with writing(path, what):
                yield
        except UsageError as error:
            self.lost_a_file = True
            self.broke(str(error))
        except Exception as error:
            self.broke(f"{path} was not written: {internal_error(error)}")


def _judged(results: Iterable[Result]) -> set[str]:
    return {name for name, own in by_backend(r.as_counted() for r in results).items() if is_judged(own)}
