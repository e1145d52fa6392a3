"""Gathers the results of a run into its summary, its file and its exit status."""

import json

import pytest

from harness.plugin.settings import Settings
from harness.report.results_file import write_results
from harness.report.summary import summarize
from harness.runner.result import JUDGED, BackendInfo, Result
from pytest_tflite_harness.options import given_in

NOTHING_JUDGED = 2


class Gathering:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._results: list[Result] = []
        self._backends: dict[str, BackendInfo] = {}
        self._problems: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "harness_results"):
            results, backends = json.loads(report.harness_results)
            self._results += (Result(**fields) for fields in results)
            self._backends |= {fields["name"]: BackendInfo(**fields) for fields in backends}

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._config.option.collectonly:
            return
        finished = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        complete = finished and not (session.shouldfail or session.shouldstop)
        if self._settings.json:
            try:
                write_results(self._settings.json, self._results, self._backends.values(), complete)
            except OSError as error:
                self._problems.append(f"cannot write results to {self._settings.json}: {error.strerror}")
                session.exitstatus = session.exitstatus or NOTHING_JUDGED
        if not complete:
            return
        judged = {result.backend for result in self._results if result.verdict in JUDGED}
        for spec in self._settings.required:
            if spec.name not in judged:
                self._problems.append(f"{spec.name} is required, but no case was judged on it")
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if not judged and (self._results or given_in(self._config.option)):
            self._problems.append("nothing was judged, so this run is not a pass")
            session.exitstatus = session.exitstatus or NOTHING_JUDGED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._results or self._problems:
            terminalreporter.section("conformance")
        if self._results:
            terminalreporter.line(summarize(self._results))
        for problem in self._problems:
            terminalreporter.line(problem, red=True, bold=True)
