"""One pytest run that uses the harness."""

import json
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any, cast

import pytest

from harness.backends.registry import BackendSpec
from harness.errors import one_line
from harness.plugin.collecting import Collecting
from harness.plugin.configuration import has_remote_workers, pack_orders, settings_for
from harness.plugin.gathering import Gathering
from harness.plugin.judging import Judging, label_of
from harness.plugin.junit import Properties
from harness.report.environment import environment
from harness.runner.signals import interruptible
from pytest_tflite_harness.options import ORDERS


class HarnessRun:
    """Registers the plugins of a run. Under xdist the workers collect and judge; the controller gathers."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._settings = settings = settings_for(config)
        config.add_cleanup(settings.close)
        self.judging = Judging(config, settings)
        self.collecting = Collecting(config, settings, self.judging.check)
        self.gathering = Gathering(config, settings)
        if getattr(config.option, "xmlpath", None):
            config.pluginmanager.register(Properties())
        config.pluginmanager.register(self.judging)
        config.pluginmanager.register(self.collecting)
        if not hasattr(config, "workerinput"):
            config.pluginmanager.register(self.gathering)
            if settings.json:  # without results to keep, a project's signals are left as they are
                signals = ExitStack()
                signals.enter_context(interruptible())
                config.add_cleanup(signals.close)
        elif settings.is_remote_worker:
            config.pluginmanager.register(
                _WorkerDescription(config, [spec.name for spec in settings.required])
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """A shard has its part of the tests with `check_op` too, each on every backend."""
        if shard := self._settings.selection.shard:
            labels = {
                item: label_of(item, cast(BackendSpec, item.callspec.params["harness_backend"]))
                for item in items
                if isinstance(item, pytest.Function) and "harness_backend" in item.fixturenames
            }
            ours = shard.part(labels.values())
            self._config.hook.pytest_deselected(items=[item for item in labels if labels[item] not in ours])
            items[:] = [item for item in items if item not in labels or labels[item] in ours]

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None, None, None]:
        """xdist connects to its workers here."""
        try:
            yield
        except Exception as error:
            if not has_remote_workers(self._config):
                raise
            workers = " ".join(self._config.option.tx)
            pytest.exit(f"cannot start the workers {workers}: {one_line(error)}", returncode=2)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        self._settings.close()  # the controller started backends only to check them

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[ORDERS] = pack_orders(self._settings.orders())


class _WorkerDescription:
    """With its first result, a remote worker says what it is, and which backends the options require."""

    def __init__(self, config: Any, required: list[str]) -> None:
        machine = {key: value for key, value in environment(()).items() if key != "backends"}
        self._unsent: str | None = json.dumps([config.workerinput["workerid"], machine, required])

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        if self._unsent and hasattr(report, "harness_results"):
            report.harness_worker, self._unsent = self._unsent, None
        return report
