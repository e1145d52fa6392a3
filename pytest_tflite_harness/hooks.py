"""Hooks and fixtures that do nothing until a run uses the harness."""

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tflite_harness import flags
from pytest_tflite_harness.attendance import ATTENDANCE, Attendance
from pytest_tflite_harness.options import LOCAL, ORDERS, PROBLEM, given_in
from pytest_tflite_harness.shadowing import shadowing_problem

if TYPE_CHECKING:
    from harness.plugin.run import HarnessRun

_RUN = "tflite_harness_run"
_ATTACHMENTS = {"harness_results", "harness_error", "harness_unfinished"}  # on the report of a test of ours


def pytest_addoption(parser: pytest.Parser) -> None:
    flags.add_long_names(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None, None, None]:
    yield
    flags.add_short_names(parser, args)  # last, when other plugins and conftest files have taken theirs


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, Any]:
    """A run of the harness whose output cannot be written must not end like one with a wrong backend."""
    try:
        return (yield)
    except OSError as error:
        if config.pluginmanager.hasplugin(_RUN):
            from harness.plugin.stopping import report_lost_output

            if report_lost_output(config, error):
                return 2
        raise


def pytest_configure(config: pytest.Config) -> None:
    config.stash[ATTENDANCE] = Attendance(config)
    if hasattr(config, "workerinput"):
        return
    config.pluginmanager.register(config.stash[ATTENDANCE])
    by_command = any(hasattr(plugin, "uses_harness") for plugin in config.invocation_params.plugins or ())
    if by_command or given_in(config.option):
        harness_run(config)
    if hasattr(config.hook, "pytest_configure_node"):  # xdist is there, under whatever name
        config.pluginmanager.register(_Controller(config))


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: pytest.Session) -> None:
    """A worker starts only now, when it can tell its controller of a problem."""
    if ORDERS in getattr(session.config, "workerinput", ()):
        harness_run(session.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    """A test file cannot import our suites beside its own `harness`, nor its own once ours is loaded."""
    report = yield
    if report.failed:
        text, config = report.longreprtext, collector.config
        if "harness.suites" in text or ("harness" in text and config.pluginmanager.hasplugin(_RUN)):
            _stop_if_shadowed(config)
    return report


def _stop_if_shadowed(config: pytest.Config) -> None:
    if problem := shadowing_problem():
        getattr(config, "workeroutput", {})[PROBLEM] = problem
        pytest.exit(problem, returncode=2)


class _Controller:
    """An xdist controller collects nothing, so it learns from the reports that the harness is in use."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self._config.pluginmanager.hasplugin(_RUN) and _ATTACHMENTS & vars(report).keys():
            harness_run(self._config).gathering.pytest_runtest_logreport(report)

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[LOCAL] = bool(self._config.option.numprocesses)

    def pytest_testnodedown(self, node: Any) -> None:
        if problem := getattr(node, "workeroutput", {}).get(PROBLEM):
            pytest.exit(f"worker {node.gateway.id}: {problem}", returncode=2)


def harness_run(config: pytest.Config) -> "HarnessRun":
    """The harness's part of this pytest run, which is started on first use."""
    if not config.pluginmanager.hasplugin(_RUN):
        _stop_if_shadowed(config)
        from harness.plugin.stopping import stopping_on_errors

        with stopping_on_errors(config):
            from harness.plugin.run import HarnessRun

            config.pluginmanager.register(HarnessRun(config), _RUN)
    run: HarnessRun = config.pluginmanager.getplugin(_RUN)
    return run


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "harness_backend" in metafunc.fixturenames or "harness_case" in metafunc.fixturenames:
        harness_run(metafunc.config).collecting.parametrize(metafunc)


@pytest.fixture
def check_op(request: pytest.FixtureRequest, harness_backend: Any) -> Callable[..., None]:
    """check_op("RELU6", x, lambda x: np.clip(x, 0, 6)) checks an operator on every chosen backend."""
    return harness_run(request.config).judging.user_check(request.node, harness_backend)
