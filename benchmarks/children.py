"""What a command costs, for the benchmarks that start whole processes. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

HARNESS = (sys.executable, "-m", "harness")


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, with the processes that it waited for
    megabytes: float  # at the peak of the largest of them
    output: str


def cost_of(*command, folder=None):
    """The output goes to a file. A pipe would wake this process for every test, which slows the command."""
    with tempfile.TemporaryFile() as file:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT, cwd=folder)
        _, status, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        file.seek(0)
        output = file.read().decode(errors="replace")
    if child.returncode:  # the time of a run that went wrong says nothing
        sys.exit(f"{' '.join(command)} failed:\n{output[-2000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output)


UNTIL_A_VERDICT = """
import os, sys, pytest
from harness.cli import main

class Leaving:
    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            os._exit(report.failed)

run = pytest.main
pytest.main = lambda arguments, plugins=(): run(arguments, [*plugins, Leaving()])
main(sys.argv[1:])
sys.exit("no case ran")
"""


def until_first_verdict(*arguments):
    """Wall and CPU seconds of a `tflite-harness` that leaves at its first verdict."""
    return cost_of(sys.executable, "-c", UNTIL_A_VERDICT, *arguments)[:2]
