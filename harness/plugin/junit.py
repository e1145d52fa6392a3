"""What the harness adds to pytest's JUnit XML: each verdict, and why a run is not a pass."""

import json
from collections.abc import Generator, Sequence
from inspect import getmodule
from typing import Any

import pytest

from harness.report.junit import FIELDS
from harness.report.printing import visible
from harness.runner.result import Verdict


def xml_writer(config: pytest.Config) -> Any:
    """The plugin that writes the XML, if the run has one. pytest's `junitxml` plugin registers it."""
    plugins, module = config.pluginmanager.get_plugins(), config.pluginmanager.getplugin("junitxml")
    return next((plugin for plugin in plugins if module and getmodule(type(plugin)) is module), None)


def add_errors(config: pytest.Config, problems: Sequence[str]) -> None:
    """Adds a test with an error, or a reader of the XML would take skipped and absent tests for a pass."""
    text = visible("\n".join(problems), kept="\n")
    if problems and (writer := xml_writer(config)):
        report = pytest.TestReport("harness::conformance", ("", None, ""), {}, "failed", text, "teardown")
        writer.pytest_runtest_logreport(report)


class Properties:
    @pytest.hookimpl(wrapper=True, tryfirst=True)  # around the hook that puts results on the report
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        """The XML takes its properties from the report of the teardown, which copies the test's."""
        report = yield
        results = json.loads(report.harness_results)[0] if hasattr(report, "harness_results") else []
        if len(results) > 1 and all(result["verdict"] == Verdict.UNAVAILABLE for result in results):
            item.user_properties.append(("cases", str(len(results))))  # this one test stands for them all
            results = [{name: results[0][name] for name in ("backend", "verdict")}]
        for result in results:
            given = (name for name in FIELDS if result.get(name) is not None)
            item.user_properties += ((name, visible(str(result[name]))) for name in given)
        return report
