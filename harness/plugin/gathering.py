"""Gathers the results of a pytest run, from this process or from xdist's workers."""

import json
import signal
from typing import Any

import pytest

from harness.plugin.ending import NOTHING_JUDGED, Ending
from harness.plugin.settings import Settings
from harness.plugin.signals import handling
from harness.report.stored.fields import visible
from harness.report.summary import summarize
from harness.runner.result import BackendInfo, Result
from pytest_tflite_harness.options import given_in


class Gathering:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._results: list[Result] = []
        self._backends: dict[str, BackendInfo] = {}
        self._required = dict.fromkeys(spec.name for spec in settings.required)
        self._workers: dict[str, Any] = {}
        self._lost_workers: list[str] = []
        self._ending = Ending(settings.known, settings.json)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "harness_results"):
            results, backends = json.loads(report.harness_results)
            self._results += (Result(**fields) for fields in results)
            for info in (BackendInfo(**fields) for fields in backends):
                if self._backends.setdefault(info.name, info).unavailable:  # another worker may have it
                    self._backends[info.name] = info
        if hasattr(report, "harness_worker"):
            name, machine, required = json.loads(report.harness_worker)
            self._workers[name] = machine
            self._required |= dict.fromkeys(required)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error:
            self._lost_workers.append(node.gateway.id)

    @pytest.hookimpl(tryfirst=True)  # before xdist, which may wait long for its workers
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._config.option.collectonly:
            with handling(signal.SIGINT, signal.SIG_IGN):  # a second Ctrl-C must not cost the results
                self._finish(session)

    def _finish(self, session: pytest.Session) -> None:
        ending, workers = self._ending, dict(sorted(self._workers.items()))
        finished = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        complete = finished and not (session.shouldfail or session.shouldstop or self._lost_workers)
        elsewhere = {**next(iter(workers.values())), "workers": workers} if workers else {}
        ending.write(
            self._results, self._backends.values(), complete, self._settings.selection.scope, elsewhere
        )
        if complete:
            ending.check_judged(self._results, self._required, bool(given_in(self._config.option)))
        elif finished and self._lost_workers:
            problem = f"worker {', '.join(self._lost_workers)} was lost, so results may be missing"
            ending.problems.append((problem, NOTHING_JUDGED))
        session.exitstatus = session.exitstatus or ending.status

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._results or self._ending.notes or self._ending.problems:
            terminalreporter.section("conformance")
        if self._results:
            terminalreporter.line(visible(summarize(self._results), kept="\n"))
        for note in self._ending.notes:
            terminalreporter.line(note, yellow=True)
        for problem, _ in self._ending.problems:
            terminalreporter.line(problem, red=True, bold=True)
