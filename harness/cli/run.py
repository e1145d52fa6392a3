"""`tflite-harness run`: the shipped suites through pytest, whatever the current folder configures."""

import argparse
from pathlib import Path

from harness.cli import device
from harness.cli.flags import processes
from harness.cli.page import with_page
from harness.errors import UsageError
from harness.runner.signals import interruptible
from pytest_tflite_harness.options import OPTIONS, destination, given_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--html", metavar="FILE", help="write the report's page, whatever the verdicts")
    parser.add_argument(
        "--junit-xml", "--junitxml", metavar="FILE", help="write JUnit XML, with the verdicts"
    )
    for name, settings in OPTIONS.items():
        parser.add_argument(f"--{name}", dest=destination(name), **settings)
    parser.add_argument("-n", dest="processes", metavar="N", type=processes, help="processes to use, or auto")
    parser.add_argument(
        "--tx",
        dest="workers",
        metavar="SPEC",
        action="append",
        help="a pytest-xdist worker, such as ssh=lab1//python=env/bin/python; repeatable",
    )
    device.add_arguments(parser)


@interruptible()
@with_page
def main(arguments: argparse.Namespace) -> int:
    if given := device.given_for_device(arguments):
        from harness.boards.remote.run import DeviceRun

        return DeviceRun(given, arguments.junit_xml).run()

    from harness.plugin.launch import run_suites
    from harness.runner.settings import Settings

    if arguments.workers and arguments.processes:
        raise UsageError("-n does not go with --tx; for N processes there, write --tx 'N*SPEC'")
    # Checked before pytest starts, so that a slip gets the command's own one line.
    settings = Settings(given_in(arguments), Path.cwd(), remote=bool(arguments.workers))
    return run_suites(settings, arguments.processes, arguments.workers or (), arguments.junit_xml)
