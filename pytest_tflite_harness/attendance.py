"""Counts the tests that were planned against those that ended, so that a partial run is known as one."""

from collections import Counter
from collections.abc import Sequence

import pytest

_PHASES = ("setup", "call", "teardown")


class Attendance:
    """Every run has one from its start, since the harness may come into use only with a late test."""

    def __init__(self, config: pytest.Config) -> None:
        self._on_each_worker = getattr(config.option, "dist", "no") == "each"
        self._planned: Counter[str] = Counter()
        self._ended: Counter[str] = Counter()
        self.failed: set[str] = set()
        self.uncollected: list[str] = []  # files whose tests could not be listed

    @property
    def planned(self) -> int:
        return self._planned.total()

    @property
    def missing(self) -> int:
        return (self._planned - self._ended).total()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.uncollected.append(report.nodeid)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._planned = Counter(item.nodeid for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._planned = self._planned + Counter(ids) if self._on_each_worker else self._planned | Counter(ids)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or (report.when == "setup" and not report.passed):
            self._ended[report.nodeid] += 1
        if report.failed and report.when in _PHASES:  # the test of an xdist worker that died has none
            self.failed.add(report.nodeid)


ATTENDANCE = pytest.StashKey[Attendance]()
