"""Hooks and fixtures that do nothing until a run uses the harness."""

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tflite_harness import flags
from pytest_tflite_harness.options import given_in

if TYPE_CHECKING:
    from harness.plugin.run import HarnessRun

_RUN = "tflite_harness_run"


def pytest_addoption(parser: pytest.Parser) -> None:
    flags.add_long_names(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None, None, None]:
    yield
    flags.add_short_names(parser, args)  # last, when other plugins and conftest files have taken theirs


def pytest_configure(config: pytest.Config) -> None:
    if given_in(config.option):
        _run(config)
    if config.pluginmanager.hasplugin("xdist") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Controller(config))


class _Controller:
    """An xdist controller collects nothing, so it learns from the reports that the harness is in use."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "harness_results") and not self._config.pluginmanager.hasplugin(_RUN):
            _run(self._config).gathering.pytest_runtest_logreport(report)


def _run(config: pytest.Config) -> "HarnessRun":
    if not config.pluginmanager.hasplugin(_RUN):
        from harness.errors import UsageError
        from harness.plugin.run import HarnessRun

        try:
            config.pluginmanager.register(HarnessRun(config), _RUN)
        except UsageError as error:
            pytest.exit(str(error), returncode=2)
    run: HarnessRun = config.pluginmanager.getplugin(_RUN)
    return run


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "harness_backend" in metafunc.fixturenames or "harness_case" in metafunc.fixturenames:
        _run(metafunc.config).collecting.parametrize(metafunc)


@pytest.fixture
def check_op(request: pytest.FixtureRequest, harness_backend: Any) -> Callable[..., None]:
    """check_op("RELU6", x, lambda x: np.clip(x, 0, 6)) checks an operator on every chosen backend."""
    return _run(request.config).judging.user_check(request.node, harness_backend)
