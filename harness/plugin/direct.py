"""For `tflite-harness run` alone: each case is a plain test item, which is called without setup and teardown.

That run has no fixtures, conftest files or other plugins. Making a test function for each case, and running
those two phases, would take longer than judging a small case.
"""

import atexit
import gc
from collections.abc import Generator
from typing import Any

import pytest

from harness.plugin.collecting import CaseItem
from pytest_tflite_harness.hooks import harness_run


@pytest.hookimpl(wrapper=True)
def pytest_collection() -> Generator[None, Any, Any]:
    """The cases and their tests live until the process ends, so looking for garbage among them is wasted."""
    atexit.register(gc.freeze)
    gc.disable()
    try:
        return (yield)
    finally:
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str) -> list[CaseItem] | None:
    """Without any case, as in an empty shard, pytest makes its one skipped test."""
    checks = harness_run(collector.config).collecting.checks() if name == "test_operator" else ()
    names = (f"{name}[{check.id.encode('unicode_escape').decode()}]" for check in checks)
    items = [CaseItem.from_parent(collector, name=n, check=c) for n, c in zip(names, checks, strict=True)]
    return items or None


def pytest_runtest_protocol(item: pytest.Item) -> bool | None:
    if not isinstance(item, CaseItem) or item.config.option.xmlpath:  # JUnit XML is written at teardown
        return None
    hook = item.config.hook
    hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    call = pytest.CallInfo.from_call(
        lambda: hook.pytest_runtest_call(item=item), "call", (pytest.exit.Exception, KeyboardInterrupt)
    )
    hook.pytest_runtest_logreport(report=hook.pytest_runtest_makereport(item=item, call=call))
    hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
