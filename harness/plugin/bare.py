"""For `tflite-harness run` alone: a test is only its call, without pytest's setup and teardown.

That run has no fixtures, conftest files or other plugins, so those two phases do nothing. They would
still take as long as judging a small case.
"""

import pytest


def pytest_runtest_protocol(item: pytest.Function) -> bool | None:
    if item.own_markers:  # pytest marks a test that has no parameters at all to be skipped
        return None
    hook = item.config.hook
    item.funcargs.update(item.callspec.params)
    hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    call = pytest.CallInfo.from_call(
        lambda: hook.pytest_runtest_call(item=item), "call", (pytest.exit.Exception, KeyboardInterrupt)
    )
    hook.pytest_runtest_logreport(report=hook.pytest_runtest_makereport(item=item, call=call))
    hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
