"""Runs the shipped suites through pytest, whatever the current folder configures."""

import os
from collections.abc import Sequence
from pathlib import Path

import pytest

from harness import suites
from harness.plugin import terminal
from harness.plugin.configuration import GivenSettings
from harness.report.printing import print_problem
from harness.runner.settings import Settings

_UNUSED_PLUGINS = ("cacheprovider", "logging", "doctest", "pastebin", "subtests", "tmpdir", "unittest")


def run_suites(
    settings: Settings, processes: str | None, workers: Sequence[str], junit_xml: str | None
) -> int:
    """Returns the exit status. `processes` and `workers` are the values of xdist's -n and --tx."""
    flags = [f"--junit-xml={junit_xml}"] if junit_xml else []
    for name, value in settings.given.items():
        if value is True:
            flags.append(f"--harness-{name}")
        else:
            flags += (f"--harness-{name}={each}" for each in (value if isinstance(value, list) else [value]))
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)
    for spec in settings.backends:
        if spec.isolated:
            settings.handle(spec)  # one that cannot start is then tried once, not in every xdist process
    display = terminal.CommandTerminal()
    status = pytest.main(
        [
            *_where(processes, workers),
            *("--noconftest", "--disable-plugin-autoload", "--import-mode=importlib", "--assert=plain"),
            *("-p", "xdist.plugin", "-p", "pytest_tflite_harness.hooks", "-p", "harness.plugin.direct"),
            *(word for name in _UNUSED_PLUGINS for word in ("-p", f"no:{name}")),
            *terminal.FLAGS,
            *flags,
        ],
        plugins=[GivenSettings(settings), display],
    )
    if display.internal_error:
        print_problem(display.internal_error)
        return 2
    return int(status) if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) else 2


def _where(processes: str | None, workers: Sequence[str]) -> list[str]:
    """The flags that say where the suites are, and where they run."""
    # Otherwise one worker would get thousands of cases at once, and with them all the most informative.
    in_order = "--maxschedchunk=100"
    if not workers:
        folder = Path(suites.__file__).parent
        configured = (f"--config-file={folder / 'pytest.ini'}", f"--rootdir={folder}")
        return [str(folder), *configured, "-n", processes or "0", in_order]
    # The workers get these words too, so none may be a path of this machine.
    flags = [f"--tx={spec}" for spec in workers]
    flags.append("--max-worker-restart=0")  # xdist would wait without end for a machine that has gone
    return ["--pyargs", suites.__name__, f"--config-file={os.devnull}", "--dist=load", in_order, *flags]
