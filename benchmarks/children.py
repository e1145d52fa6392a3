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


def cost_of(*command, until=None, folder=None):
    """With `until`, the wall time stops when the command first prints one of these characters."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, cwd=folder)
        output = first = child.stdout.read(1)
        while until and first and first.decode(errors="replace") not in until:
            output += (first := child.stdout.read(1))
        reached = time.perf_counter()
        output += child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        wall = (reached if until else time.perf_counter()) - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:  # the time of a run that went wrong says nothing
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{(output + errors.read()).decode()[-2000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.decode())
