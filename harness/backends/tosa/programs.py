"""Finds and starts the programs of the package tosa-tools."""

import os
import re
import signal
import subprocess
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from harness.errors import BackendCrashed, Unavailable

INSTALL = "install tflite-delegate-harness[tosa]"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Program:
    """One of those programs. They need none of the Python packages that tosa-tools pins."""

    def __init__(self, name: str) -> None:
        try:
            package = distribution("tosa-tools")
        except PackageNotFoundError:
            raise Unavailable(f"tosa-tools is not installed; {INSTALL}") from None
        self.path, self.version = Path(str(package.locate_file(f"bin/{name}"))), package.version
        if not self.path.is_file():
            raise Unavailable(f"this build of tosa-tools has no {name}; {INSTALL}")

    def run(self, folder: Path, *arguments: str) -> tuple[int, str]:
        """Runs it in the folder, and returns its exit status and output. Raises BackendCrashed if it dies."""
        ended = subprocess.run(
            [self.path, *arguments],
            cwd=folder,
            env={**os.environ, "PATH": str(folder)},  # or the reference model starts gdb when it aborts
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        output = _COLOUR.sub("", ended.stdout.decode(errors="replace")).strip()
        if ended.returncode < 0:
            cause = f"{self.path.name} died of {signal.Signals(-ended.returncode).name}"
            words = output.partition("PLEASE submit a bug report")[0].strip()[-1000:]
            raise BackendCrashed(f"{cause}; its output was:\n{words}" if words else cause)
        return ended.returncode, output
