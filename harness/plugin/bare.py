"""For `tflite-harness run` alone: a test is only its call, without pytest's setup and teardown.

That run has no fixtures, conftest files or other plugins, so those two phases do nothing. They would
still take as long as judging a small case.
"""

import pytest


def pytest_collection_finish(session: pytest.Session) -> None:
    """All tests are one function, whose source pytest would look up for each of them."""
    for item in session.items[1:]:
        item.location = (*session.items[0].location[:2], item.name)


def pytest_runtest_protocol(item: pytest.Function) -> bool | None:
    # A test without any parameters is marked to be skipped at its setup. JUnit XML is written at teardown.
    if item.own_markers or item.config.option.xmlpath:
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
