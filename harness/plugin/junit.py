"""The verdicts as properties in pytest's JUnit XML."""

import json
from collections.abc import Generator
from typing import Any

import pytest

from harness.report.stored.fields import visible
from harness.runner.result import Verdict

_FIELDS = ("case", "backend", "op", "dtype", "profile", "verdict", "observed", "reason", "bound_used", "hash")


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
            given = (name for name in _FIELDS if result.get(name) is not None)
            item.user_properties += ((name, visible(str(result[name]))) for name in given)
        return report
