"""Gathers the results of a run into its summary, its files and its exit status."""

import json
import signal

import pytest

from harness.plugin.settings import Settings
from harness.plugin.signals import handling
from harness.report.results_file import write_results
from harness.report.summary import summarize
from harness.runner.handle import LOST
from harness.runner.known.staleness import Stale
from harness.runner.result import JUDGED, BackendInfo, Result, Verdict
from pytest_tflite_harness.options import given_in

FAILED = pytest.ExitCode.TESTS_FAILED
NOTHING_JUDGED = 2


class Gathering:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._results: list[Result] = []
        self._backends: dict[str, BackendInfo] = {}
        self._notes: list[str] = []
        self._problems: list[tuple[str, int]] = []  # each with its exit status

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "harness_results"):
            results, backends = json.loads(report.harness_results)
            self._results += (Result(**fields) for fields in results)
            self._backends |= {fields["name"]: BackendInfo(**fields) for fields in backends}

    @pytest.hookimpl(tryfirst=True)  # before xdist, which may wait long for its workers
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._config.option.collectonly:
            with handling(signal.SIGINT, signal.SIG_IGN):  # a second Ctrl-C must not cost the results
                self._finish(session)

    def _finish(self, session: pytest.Session) -> None:
        finished = session.exitstatus in (pytest.ExitCode.OK, FAILED)
        complete = finished and not (session.shouldfail or session.shouldstop)
        judged = {result.backend for result in self._results if result.actual in JUDGED}
        self._write_results(complete, self._check_known() if complete else [])
        self._write_known_failures(complete and bool(judged))
        if complete:
            self._check_judged(judged)
        if self._problems:
            session.exitstatus = session.exitstatus or min(status for _, status in self._problems)

    def _check_known(self) -> list[Stale]:
        stale = self._settings.known.stale(self._results)
        self._notes += (f"stale: {each}" for each in stale)
        if stale and self._settings.known.strict:
            self._problems.append(("--strict-known: remove the stale patterns above", FAILED))
        return stale

    def _check_judged(self, judged: set[str]) -> None:
        for spec in self._settings.required:
            if spec.name not in judged:
                self._problems.append((f"{spec.name} is required, but no case was judged on it", FAILED))
        if not judged and (self._results or given_in(self._config.option)):
            self._problems.append(("nothing was judged, so this run is not a pass", NOTHING_JUDGED))
        # An entry excuses a crash, but not the cases that were lost to it.
        died = {r.backend for r in self._results if r.observed in (Verdict.CRASH, Verdict.TIMEOUT)}
        unrun = (result for result in self._results if result.verdict == Verdict.UNAVAILABLE)
        for name in sorted({r.backend for r in unrun if r.backend in died or r.message.startswith(LOST)}):
            self._problems.append((f"{name} was lost on the way, so this run is not a pass", NOTHING_JUDGED))

    def _write_results(self, complete: bool, stale: list[Stale]) -> None:
        if path := self._settings.json:
            try:
                chosen = self._settings.selection
                write_results(
                    path, self._results, self._backends.values(), complete, stale, chosen.depth, chosen.seed
                )
            except OSError as error:
                self._problems.append((f"cannot write results to {path}: {error.strerror}", NOTHING_JUDGED))

    def _write_known_failures(self, worthwhile: bool) -> None:
        path = self._settings.known.draft_path
        if path and not worthwhile:
            self._notes.append(f"{path} was not written, because the run stopped early or judged nothing")
        elif path:
            try:
                self._settings.known.write_draft(self._results)
                self._notes.append(
                    f"wrote {path}; give each entry its reason, and pass it to --known-failures"
                )
            except OSError as error:
                problem = f"cannot write known failures to {path}: {error.strerror}"
                self._problems.append((problem, NOTHING_JUDGED))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._results or self._notes or self._problems:
            terminalreporter.section("conformance")
        if self._results:
            terminalreporter.line(summarize(self._results))
        for note in self._notes:
            terminalreporter.line(note, yellow=True)
        for problem, _ in self._problems:
            terminalreporter.line(problem, red=True, bold=True)
