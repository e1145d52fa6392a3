"""Shows progress in place of pytest's dots, and only the first failures.

`tflite-harness run` uses it, and `make conformance` loads it with `-p harness.plugin.terminal`.
"""

import json
import os
import sys
from collections.abc import Generator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import pytest

from harness.errors import internal_error
from harness.report.failure import first_failures
from harness.report.printing import visible
from harness.report.progress import Meter, progress
from harness.report.streams import tolerant

FLAGS = ("-q", "-rN", "--no-header", "--override-ini=console_output_style=classic")


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Terminal("--json FILE has them all"))


class Terminal:
    def __init__(self, for_the_rest: str) -> None:
        """`for_the_rest` says where the failures are that it does not show."""
        self._for_the_rest = for_the_rest
        self._open = ExitStack()
        self._meter: Meter | None = None
        self._total = self._done = self._failed = 0
        self._interrupted = False

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, Any, Any]:
        stream = sys.stderr
        with suppress(OSError, AttributeError):  # a copy, since pytest captures the original during a test
            descriptor = os.dup(stream.fileno())
            self._open.callback(os.close, descriptor)
            stream = self._open.enter_context(tolerant(stream, descriptor))
        self._meter = self._open.enter_context(progress("Running", stream))
        self._meter.say("collecting the cases")
        return (yield from self._noting_interruption(session))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, Any]:
        return (yield from self._noting_interruption(session))

    def _noting_interruption(self, session: pytest.Session) -> Generator[None, Any, Any]:
        """Hides Ctrl-C from pytest, which would print a line of source and a flag that the command lacks."""
        try:
            return (yield)
        except KeyboardInterrupt as error:
            if type(error) is not KeyboardInterrupt:  # its subclasses have a reason to give
                raise
            self._interrupted = True
            raise session.Failed from None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._total = len(session.items)
        self._show()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._total = len(ids)
        self._show()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failed += report.failed

    def pytest_runtest_logfinish(self) -> None:
        self._done += 1
        self._show()

    def _show(self) -> None:
        if self._meter:
            state = f"{self._done:,} of {self._total:,} tests, {self._failed:,} failed"
            self._meter.show(self._done, self._total, state)

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, tuple[str, str, str]]:
        category, _, _ = yield
        return category, "", ""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        self.pytest_unconfigure()
        if self._interrupted:
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        return (yield)

    def pytest_unconfigure(self) -> None:
        self._meter = None
        self._open.close()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter
    ) -> Generator[None, None, None]:
        """A failure without a verdict is left to pytest, which shows every one."""
        failed = terminalreporter.stats.get("failed", [])
        judged = sorted(filter(_has_verdict, failed), key=lambda report: report.nodeid)
        for text in first_failures(judged, _subject, _text, self._for_the_rest):
            terminalreporter.line(text)
        terminalreporter.stats["failed"] = [report for report in failed if not _has_verdict(report)]
        try:
            return (yield)
        finally:
            if self._interrupted:
                terminalreporter.line(f"interrupted after {self._done:,} of {self._total:,} tests", red=True)
            if failed:
                terminalreporter.stats["failed"] = failed
            else:
                del terminalreporter.stats["failed"]  # its last line would be red


class CommandTerminal(Terminal):
    def __init__(self) -> None:
        super().__init__("--html FILE groups them all")
        self.internal_error: str | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        """Takes the place of pytest's traceback. The command runs no code of the user's in its hooks."""
        self.internal_error = self.internal_error or internal_error(excinfo.value)
        return True


def _has_verdict(report: pytest.TestReport) -> bool:
    return hasattr(report, "harness_results")


def _subject(report: Any) -> tuple[str, str]:
    results, _ = json.loads(report.harness_results)
    return results[-1]["backend"], results[-1]["op"]


def _text(report: pytest.TestReport) -> str:
    captured = (f"{heading}:\n{text.rstrip()}" for heading, text in report.sections)
    return visible("\n".join([report.longreprtext, *captured]), kept="\n\t")
