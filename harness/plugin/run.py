"""One pytest run that uses the harness: its parameters, its verdicts, its summary and its exit status."""

import gc
import json
import os
import shlex
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import pytest

from harness.backends import registry
from harness.backends.registry import BackendSpec
from harness.cases import Case
from harness.ops import OPERATORS
from harness.plugin import keywords
from harness.plugin.settings import settings_for
from harness.report.failure import describe_failure
from harness.report.results_file import write_results
from harness.report.summary import summarize
from harness.runner.judge import judge
from harness.runner.result import JUDGED, WRONG, BackendInfo, Result, Verdict
from harness.suites.user_case import Parameters, user_case
from pytest_tflite_harness import flags

NOTHING_JUDGED = 2


@dataclass(eq=False)
class _Check:
    """The suites' one parameter. It has several cases only where their backend is unavailable."""

    run: "HarnessRun"
    spec: BackendSpec
    cases: list[Case]

    def __call__(self) -> None:
        __tracebackhide__ = True
        self.run.check(self.cases, self.spec)


def _parameter(item: pytest.Item, name: str) -> Any:
    return item.callspec.params.get(name) if hasattr(item, "callspec") else None


class HarnessRun:
    """Under xdist each worker has one that judges, and the controller has one that gathers."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._settings = settings_for(config)
        config.add_cleanup(self._settings.close)
        self._unsent: list[Result] = []
        self._unsent_backends: list[BackendInfo] = []
        self._reason_to_skip: str | None = None
        self._required = set(self._settings.required)
        self._used: set[str] = set()
        self._results: list[Result] = []
        self._backends: dict[str, BackendInfo] = {}
        self._problems: list[str] = []

    # Collecting

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        backends = self._settings.backends
        if "harness_case" in metafunc.fixturenames:
            checks = [_Check(self, spec, [case]) for case in self._settings.cases for spec in backends]
            metafunc.parametrize(
                "harness_case", checks, ids=[f"{c.spec.name}-{c.cases[0].name}" for c in checks]
            )
        else:
            metafunc.parametrize("harness_backend", backends, ids=[spec.name for spec in backends])

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        expression = self._config.option.keyword
        for item in items if expression else ():
            check = _parameter(item, "harness_case")
            if spec := check.spec if check else _parameter(item, "harness_backend"):
                item.extra_keyword_matches.add(keywords.marked(keywords.BACKEND_MARK, spec.name))
            if check:
                item.extra_keyword_matches.add(keywords.marked(keywords.OP_MARK, check.cases[0].op))
        names = [*registry.registered(), *(spec.name for spec in self._settings.backends)]
        self._config.option.keyword = keywords.made_exact(expression, names, OPERATORS)
        try:
            yield
        except pytest.UsageError as error:  # it would quote the expression as we rewrote it
            raise pytest.UsageError(str(error).replace(self._config.option.keyword, expression)) from None
        finally:
            self._config.option.keyword = expression
        if not self._config.option.collectonly:
            items[:] = self._fold_unavailable(items)
        gc.freeze()  # or every full collection would walk the thousands of tests again
        self._config.add_cleanup(gc.unfreeze)

    def _fold_unavailable(self, items: list[pytest.Item]) -> Iterator[pytest.Item]:
        """One skipped test reports all the cases of a GpuAcc without a GPU, in place of thousands.

        A backend in a worker is left alone: it may start in one xdist process and not in the next, and
        they must all collect the same tests.
        """
        first: dict[str, _Check] = {}
        for item in items:
            check = _parameter(item, "harness_case")
            folds = check and not check.spec.isolated and self._settings.handle(check.spec).info.unavailable
            if folds and first.setdefault(check.spec.name, check) is not check:
                first[check.spec.name].cases += check.cases
            else:
                yield item

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        self._settings.close()  # the controller started backends only to check the options

    # Judging

    def check(self, cases: Sequence[Case], spec: BackendSpec, item: pytest.Item | None = None) -> None:
        """`item` is given for a user's own test, which only pytest can rerun."""
        __tracebackhide__ = True
        handle = self._settings.handle(spec)
        self._unsent += (judge(case, handle, self._settings.profile) for case in cases)
        result = self._unsent[-1]
        if spec.name not in self._used:
            self._used.add(spec.name)
            self._unsent_backends.append(handle.info)
        if result.verdict in WRONG:
            pytest.fail(describe_failure(result, self._rerun(result, spec, item)), pytrace=False)
        if result.verdict == Verdict.UNAVAILABLE and spec in self._required:
            self._required.remove(spec)  # said once; its other cases are skipped
            pytest.fail(f"{spec.name} is required, but unavailable: {result.message}", pytrace=False)
        if result.verdict != Verdict.PASS:
            self._reason_to_skip = f"{result.verdict} on {spec.name}: {result.message}"

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        """A test is skipped only at its end, so that one declined check does not hide those after it."""
        self._reason_to_skip = None
        yield
        if self._reason_to_skip:
            pytest.skip(self._reason_to_skip)

    def user_check(self, item: pytest.Function, spec: BackendSpec) -> Callable[..., None]:
        calls = count(1)

        def check_op(
            op: str, *arguments: Any, quantization: Sequence[Parameters] | None = None, **op_options: Any
        ) -> None:
            __tracebackhide__ = True
            call = next(calls)
            label = _label(item, spec) + (f"-{call}" if call > 1 else "")
            case = user_case(label, op, arguments, op_options, quantization)
            if self._settings.selects(case):
                self.check([case], spec, item)
            else:
                self._reason_to_skip = f"{case.op} is not among the chosen operators and cases"

        return check_op

    def _rerun(self, result: Result, spec: BackendSpec, item: pytest.Item | None) -> str:
        settings = self._settings.rerun_options(spec, result.profile)
        if item:
            arguments = (f"--harness-{name}={value}" for name, value in settings)
            path = os.path.relpath(item.path, self._config.invocation_params.dir)
            return shlex.join(["pytest", f"{path}::{item.nodeid.partition('::')[2]}", *arguments])
        words = (word for name, value in (*settings, ("case", result.case)) for word in (f"--{name}", value))
        return shlex.join(["tflite-harness", "run", *words])

    # Gathering. Results ride on the test's report, which xdist carries to the controller.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        if self._unsent:
            report.harness_results = json.dumps([self._unsent, self._unsent_backends], default=vars)
            self._unsent, self._unsent_backends = [], []
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "harness_results") and not hasattr(self._config, "workerinput"):
            results, backends = json.loads(report.harness_results)
            self._results += (Result(**fields) for fields in results)
            self._backends |= {fields["name"]: BackendInfo(**fields) for fields in backends}

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(self._config, "workerinput") or self._config.option.collectonly:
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
        if not judged and (self._results or flags.given(self._config)):
            self._problems.append("nothing was judged, so this run is not a pass")
            session.exitstatus = session.exitstatus or NOTHING_JUDGED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._results or self._problems:
            terminalreporter.section("conformance")
        if self._results:
            terminalreporter.line(summarize(self._results))
        for problem in self._problems:
            terminalreporter.line(problem, red=True, bold=True)


def _label(item: pytest.Function, spec: BackendSpec) -> str:
    """The test's id without the backend, so that the case has one name on all of them."""
    test, _, parameters = item.nodeid.partition("[")
    parameters = f"-{parameters.removesuffix(']')}-".replace(f"-{spec.name}-", "-", 1)
    return f"{test}{parameters}".removesuffix("-")
