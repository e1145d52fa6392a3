"""Gathers the results of a pytest run, from this process or from xdist's workers."""

import json
import shlex
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import pytest

from harness.backends import registry
from harness.errors import internal_error
from harness.plugin import keywords
from harness.plugin.junit import add_errors, xml_writer
from harness.plugin.stopping import passed_through, stopping_on_errors
from harness.report.ending import Ending
from harness.report.printing import visible
from harness.report.summary import summarize
from harness.runner.result import BackendInfo, Result
from harness.runner.scope import Scope
from harness.runner.settings import Settings
from harness.runner.signals import uninterrupted
from harness.runner.wording import counted
from pytest_tflite_harness.attendance import ATTENDANCE
from pytest_tflite_harness.options import given_in

_FINISHED = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


class Gathering:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._results: list[Result] = []
        self._backends: dict[str, BackendInfo] = {}
        self._required = dict.fromkeys(spec.name for spec in settings.required)
        self._workers: dict[str, Any] = {}
        self._lost_workers: list[str] = []
        self._attendance = config.stash[ATTENDANCE]
        self._unfinished: set[str] = set()  # tests that were to give results, and failed without a verdict
        self._errors: list[str] = []
        self._ending = Ending(settings.known, settings.json, settings.support.draft_path)

    @pytest.hookimpl(tryfirst=True)  # so that no test counts as ended while its results are not here yet
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        with stopping_on_errors(self._config):
            self._take(report)

    def _take(self, report: pytest.TestReport) -> None:
        if hasattr(report, "harness_error"):
            self._errors.append(report.harness_error)
        if hasattr(report, "harness_error") or getattr(report, "harness_unfinished", False):
            self._unfinished.add(report.nodeid)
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

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """Writes the results before xdist waits for its workers, and before pytest writes JUnit XML."""
        if self._config.option.collectonly:
            return (yield)
        with uninterrupted():
            try:
                self._finish(session)
            except Exception as error:
                self._ending.broke(internal_error(error))
            add_errors(self._config, [problem for problem, _ in self._ending.problems])
        try:
            yield
        except OSError as error:
            if not passed_through(error, xml_writer(self._config)):
                raise
            self._ending.broke(f"cannot write JUnit XML to {self._config.option.xmlpath}: {error.strerror}")
        if session.exitstatus in _FINISHED:
            failures = self._attendance.failed - self._unfinished  # wrong verdicts, and the user's own tests
            failed = session.exitstatus == pytest.ExitCode.TESTS_FAILED and bool(failures)
            session.exitstatus = self._ending.status(failed) or session.exitstatus

    def _finish(self, session: pytest.Session) -> None:
        ending, workers = self._ending, dict(sorted(self._workers.items()))
        if self._errors:
            ending.broke(f"in {counted(len(self._errors), 'test')}: {self._errors[0]}")
        cause = self._why_incomplete(session)
        elsewhere: Any = {**next(iter(workers.values())), "workers": workers} if workers else {}
        backends = self._backends.values()
        ending.write(self._results, backends, not cause, self._scope(), elsewhere)
        was_asked = bool(given_in(self._config.option))
        if not cause:
            ending.check_judged(self._results, backends, self._required, was_asked)
        elif self._results or self._unfinished or self._lost_workers or was_asked:
            ending.not_a_pass(cause)

    def _scope(self) -> Scope:
        """pytest's own options leave cases out too, but not a `-k` that only chooses backends."""
        scope, option = self._settings.selection.scope, self._config.option
        backends = [*registry.registered(), *self._backends, *(spec.name for spec in self._settings.backends)]
        chosen = [
            *([["-k", option.keyword]] if not keywords.names_only(option.keyword, backends) else []),
            *([["-m", option.markexpr]] if option.markexpr else []),
            *(["--deselect", prefix] for prefix in option.deselect or ()),
            *([["--last-failed"]] if getattr(option, "lf", False) else []),
            *([test] for test in self._config.args if "::" in test),
        ]
        return replace(scope, selection=[*scope.selection, *map(shlex.join, chosen)])

    def _why_incomplete(self, session: pytest.Session) -> str | None:
        """The tests are counted, since pytest's status stays 0 if an interruption is itself interrupted."""
        finished, attendance = session.exitstatus in _FINISHED, self._attendance
        if finished and self._lost_workers:
            return f"worker {', '.join(self._lost_workers)} was lost"
        if missing := attendance.missing + len(self._unfinished):
            return f"{missing:,} of {counted(attendance.planned, 'test')} gave no result"
        if attendance.uncollected:
            return f"the tests of {attendance.uncollected[0]} could not be collected"
        if not attendance.planned:
            return "no test ran"
        return None if finished else "it was stopped"

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        with stopping_on_errors(self._config):
            summary = summarize(self._results) if self._results else ""
        if summary or self._ending.notes or self._ending.problems:
            terminalreporter.section("conformance")
        if summary:
            terminalreporter.line(visible(summary, kept="\n"))
        for note in self._ending.notes:
            terminalreporter.line(note, yellow=True)
        for problem, _ in self._ending.problems:
            terminalreporter.line(visible(problem, kept="\n"), red=True, bold=True)
