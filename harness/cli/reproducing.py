"""What `repro` and `compare` do with a fault: reduce it, show it, and write its folder."""

from pathlib import Path

from harness.cases import Trial
from harness.diagnose.oracle import Evidence, Witnesses
from harness.diagnose.shrink import Shrunk, shrink
from harness.diagnose.target import Target
from harness.report.model_text import size_of
from harness.report.reproducer import describe_shrunk, write_reproducer
from harness.report.status import status_line


def reduced(
    evidence: Evidence, target: Target, witnesses: Witnesses, seconds: float, trusted: bool
) -> Shrunk:
    with status_line() as show:

        def progress(attempts: int, best: Trial) -> None:
            show(f"Attempt {attempts}: {size_of(best)}")

        return shrink(evidence, target, witnesses, seconds, progress, trusted)


def deliver(shrunk: Shrunk, folder: Path, target: Target, command: str) -> None:
    write_reproducer(folder, shrunk, target, command)
    print(describe_shrunk(shrunk))
    print(f"The reproducer is in {folder}")
