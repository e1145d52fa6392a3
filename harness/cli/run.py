"""`tflite-harness run`: the shipped suites through pytest, whatever the current folder configures."""

import argparse
from pathlib import Path

from harness.cli.page import with_page
from harness.errors import UsageError
from harness.plugin.launch import run_suites
from harness.runner.settings import Settings
from harness.runner.signals import interruptible
from pytest_tflite_harness.options import given_in


@interruptible()
@with_page
def run(arguments: argparse.Namespace) -> int:
    if arguments.workers and arguments.processes:
        raise UsageError("-n does not go with --tx; for N processes there, write --tx 'N*SPEC'")
    # Checked before pytest starts, so that a slip gets the command's own one line.
    settings = Settings(given_in(arguments), Path.cwd(), remote=bool(arguments.workers))
    return run_suites(settings, arguments.processes, arguments.workers or (), arguments.junit_xml)
