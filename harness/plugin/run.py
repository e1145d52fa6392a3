"""One pytest run that uses the harness."""

import json
from typing import Any

import pytest

from harness.plugin.collecting import Collecting
from harness.plugin.gathering import Gathering
from harness.plugin.judging import Judging
from harness.plugin.junit import Properties
from harness.plugin.settings import VETTED, settings_for


class HarnessRun:
    """Its parts are plugins. Under xdist the workers collect and judge, and the controller gathers."""

    def __init__(self, config: pytest.Config) -> None:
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

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        self._settings.close()  # the controller started backends only to check them

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if node.config.option.numprocesses:  # with --tx, a worker may have a device that we lack
            node.workerinput[VETTED] = json.dumps(self._settings.started(), default=vars)
