"""Turns verdicts into test outcomes, in the process that runs the test."""

import json
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any

import pytest

from harness.accuracy.profiles import find_profile
from harness.backends.registry import BackendSpec
from harness.cases import Case
from harness.commands import command_line, pytest_flags, shell_line
from harness.errors import UsageError, internal_error
from harness.plugin.collecting import CaseItem, planned_cases
from harness.plugin.stopping import stopping_on_errors
from harness.report.failure import describe_failure
from harness.runner.execution import printable
from harness.runner.judge import judge, prepare_described
from harness.runner.lookahead import Lookahead
from harness.runner.result import WRONG, BackendInfo, Result, Verdict
from harness.runner.settings import Settings
from harness.suites.user_case import Parameters, user_case

_FIXTURES = {"harness_case", "harness_backend"}


class Judging:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._unsent: list[Result] = []
        self._unsent_backends: list[BackendInfo] = []
        self._reason_to_skip: str | None = None
        self._known_reason: str | None = None
        self._required = set(self._settings.required)
        self._used: set[str] = set()
        self._internal_error: BaseException | None = None
        self._lookahead = Lookahead(())
        self._waiting: dict[str, dict[Case, Result]] = {}  # by backend: results whose tests are yet to come

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._lookahead = Lookahead(planned_cases(session.items))

    @contextmanager
    def _own_work(self) -> Iterator[None]:
        """Fails the test if the harness breaks, in words that say so."""
        __tracebackhide__ = True
        try:
            yield
        except UsageError:
            raise
        except Exception as error:
            self._internal_error = pytest.fail.Exception(printable(internal_error(error)), pytrace=False)
        else:
            return
        raise self._internal_error  # out here, or pytest would print the first exception too

    def check(self, cases: Sequence[Case], spec: BackendSpec, item: pytest.Item | None = None) -> None:
        """`item` is given for a user's own test, which only pytest can rerun."""
        __tracebackhide__ = True
        with self._own_work():
            self._check(cases, spec, item)

    def _check(self, cases: Sequence[Case], spec: BackendSpec, item: pytest.Item | None) -> None:
        __tracebackhide__ = True
        handle, support = self._settings.handle(spec), self._settings.support
        self._unsent += (self._result(case, spec) for case in cases)
        result = self._unsent[-1]
        if spec.name not in self._used:
            self._used.add(spec.name)
            flags = [list(flag) for flag in self._settings.rerun_options(spec, "") if flag[0] != "profile"]
            by_default = spec in self._settings.by_default
            self._unsent_backends.append(
                replace(handle.info, flags=flags, by_default=by_default, support=support.text_for(spec.name))
            )
        if result.verdict in WRONG:
            pytest.fail(describe_failure(result, self._rerun(result, spec, item)), pytrace=False)
        if result.verdict == Verdict.UNAVAILABLE and spec in self._required:
            self._required.remove(spec)  # said once; its other cases are skipped
            pytest.fail(f"{spec.name} is required, but unavailable: {result.message}", pytrace=False)
        if result.verdict == Verdict.KNOWN:
            self._known_reason = f"known on {spec.name}: {result.reason}"
        elif result.verdict != Verdict.PASS:
            self._reason_to_skip = f"{result.verdict} on {spec.name}: {result.message}"

    def _result(self, case: Case, spec: BackendSpec) -> Result:
        """Our kernels in this process also run the rest of the case's batch, whose results then wait.

        Any other backend gets each case in its own test, so that its output and its crashes belong to that.
        """
        self._lookahead.reach(case)
        if result := self._waiting.get(spec.name, {}).pop(case, None):
            return result
        result = self._judge(case, spec)
        if spec.own_kernels and not spec.isolated and not self._settings.compiler:
            rest = self._lookahead.prepared_after(case, find_profile(result.profile))
            self._waiting[spec.name] = {each: self._judge(each, spec) for each in rest}
        return result

    def _judge(self, case: Case, spec: BackendSpec) -> Result:
        settings, support = self._settings, self._settings.support.of(spec.name)
        handle, known = settings.handle(spec), settings.known.listing(case.name)
        # A support file leaves many cases unbuilt, and has had the others built to describe them.
        preparing = prepare_described if support else self._lookahead.prepare
        return judge(case, handle, settings.profile, known, settings.reference, support, preparing)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        """A test is skipped only at its end, so that a declined or known check does not hide the next."""
        self._reason_to_skip = self._known_reason = None
        yield
        if self._known_reason:
            raise pytest.xfail.Exception(self._known_reason, pytrace=False)
        if self._reason_to_skip:
            pytest.skip(self._reason_to_skip)

    def user_check(self, item: pytest.Function, spec: BackendSpec) -> Callable[..., None]:
        calls = count(1)

        def check_op(
            op: str, *arguments: Any, quantization: Sequence[Parameters] | None = None, **op_options: Any
        ) -> None:
            __tracebackhide__ = True
            call = next(calls)
            label = label_of(item, spec) + (f"-{call}" if call > 1 else "")
            with self._own_work():
                case = user_case(label, op, arguments, op_options, quantization)
            if self._settings.selection.selects(case):
                self.check([case], spec, item)
            else:
                self._reason_to_skip = f"{case.op} is not among the chosen operators and cases"

        return check_op

    def _rerun(self, result: Result, spec: BackendSpec, item: pytest.Item | None) -> str:
        settings = self._settings.rerun_options(spec, result.profile)
        if self._settings.known.listing(result.case):
            settings += (("known-failures", name) for name in self._settings.known.files)
        if result.verdict == Verdict.DECLINED:
            settings.append(("support", self._settings.support.name_for(spec.name) or ""))
        if item:
            path = os.path.relpath(item.path, self._config.invocation_params.dir)
            return shell_line(
                ["pytest", f"{path}::{item.nodeid.partition('::')[2]}", *pytest_flags(settings)]
            )
        return command_line(["run"], [*settings, ("case", result.case)])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        """Results ride on the test's report, which xdist carries to the controller.

        So does a mark on a test that was to give results, and failed without a verdict to explain that.
        """
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if error is not None and error is self._internal_error:
            report.harness_error = str(error)
        elif report.failed and call.when != "teardown" and _gives_results(item):
            report.harness_unfinished = not self._unsent or isinstance(error, UsageError)
        if self._unsent:
            with stopping_on_errors(self._config):
                report.harness_results = json.dumps([self._unsent, self._unsent_backends], default=_fields)
            self._unsent, self._unsent_backends = [], []
        return report


def _fields(record: Result | BackendInfo) -> dict[str, Any]:
    """Most fields of a pass are None, which is also their default."""
    return {name: value for name, value in vars(record).items() if value is not None}


def _gives_results(item: pytest.Item) -> bool:
    return isinstance(item, CaseItem) or bool(_FIXTURES & {*getattr(item, "fixturenames", ())})


def label_of(item: pytest.Function, spec: BackendSpec) -> str:
    """The test's id without the backend, so that the case has one name on all of them."""
    test, _, parameters = item.nodeid.partition("[")
    parameters = f"-{parameters.removesuffix(']')}-".replace(f"-{spec.name}-", "-", 1)
    return f"{test}{parameters}".removesuffix("-")
