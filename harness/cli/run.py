"""`tflite-harness run`: the shipped suites through pytest, whatever the current folder configures."""

import argparse
import os
from pathlib import Path

import pytest

from harness import suites
from harness.cli.page import with_page
from harness.cli.printing import print_problem
from harness.errors import UsageError
from harness.plugin import terminal
from harness.plugin.settings import Checked, Settings
from harness.plugin.signals import interruptible
from pytest_tflite_harness.options import given_in

_UNUSED_PLUGINS = ("cacheprovider", "logging", "doctest", "pastebin", "subtests", "tmpdir", "unittest")


@interruptible()
@with_page
def run(arguments: argparse.Namespace) -> int:
    given = given_in(arguments)
    flags = [f"--junit-xml={arguments.junit_xml}"] if arguments.junit_xml else []
    for name, value in given.items():
        if value is True:
            flags.append(f"--harness-{name}")
        else:
            flags += (f"--harness-{name}={each}" for each in (value if isinstance(value, list) else [value]))
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)
    # Checked before pytest starts, so that a slip gets the command's own one line.
    settings = Settings(given, "", Path.cwd(), remote=bool(arguments.workers))
    for spec in settings.backends:
        if spec.isolated:
            settings.handle(spec)  # one that cannot start is then tried once, not in every xdist process
    display = terminal.Terminal()
    status = pytest.main(
        [
            *_where(arguments),
            *("--noconftest", "--disable-plugin-autoload", "--import-mode=importlib", "--assert=plain"),
            *("-p", "xdist.plugin", "-p", "pytest_tflite_harness.hooks", "-p", "harness.plugin.bare"),
            *(word for name in _UNUSED_PLUGINS for word in ("-p", f"no:{name}")),
            *terminal.FLAGS,
            *flags,
        ],
        plugins=[Checked(settings), display],
    )
    if display.internal_error:
        print_problem(display.internal_error)
        return 2
    return int(status) if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) else 2


def _where(arguments: argparse.Namespace) -> list[str]:
    """Where the suites are, and where they run."""
    if not arguments.workers:
        folder = Path(suites.__file__).parent
        configured = (f"--config-file={folder / 'pytest.ini'}", f"--rootdir={folder}")
        return [str(folder), *configured, "-n", arguments.processes or "0"]
    if arguments.processes:
        raise UsageError("-n does not go with --tx; for N processes there, write --tx 'N*SPEC'")
    # The workers get these words too, so none may be a path of this machine.
    workers = [f"--tx={spec}" for spec in arguments.workers]
    workers.append("--max-worker-restart=0")  # xdist would wait without end for a machine that has gone
    return ["--pyargs", suites.__name__, f"--config-file={os.devnull}", "--dist=load", *workers]
