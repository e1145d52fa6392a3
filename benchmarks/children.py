"""What a command costs, for the benchmarks that start whole processes. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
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


def until_first_verdict(*command):
    """Wall seconds until pytest prints its first mark, and CPU seconds by then. It is then interrupted."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        mark, wall = child.stdout.read(1), time.perf_counter() - start
        ticks = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        child.terminate()
        output = mark + child.stdout.read()
    if mark not in (b".", b"s"):
        sys.exit(f"{' '.join(command)} failed:\n{output.decode(errors='replace')[-2000:]}")
    return wall, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
