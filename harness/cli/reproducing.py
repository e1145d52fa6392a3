"""What `repro` and `compare` do with a fault: reduce it, show it, and write its folder."""

from pathlib import Path

from harness.cases import BuiltCase
from harness.diagnose.oracle import Evidence, Witnesses
from harness.diagnose.shrink import Shrunk, shrink
from harness.diagnose.target import Target
from harness.report.model_text import size_of
from harness.report.printing import print_text
from harness.report.progress import progress
from harness.report.reproducer import describe_shrunk, write_reproducer


def reduced(
    evidence: Evidence, target: Target, witnesses: Witnesses, seconds: float, trusted: bool
) -> Shrunk:
    with progress("Reducing") as meter:

        def show(attempts: int, best: BuiltCase) -> None:
            meter.say(f"attempt {attempts}: {size_of(best)}")

        return shrink(evidence, target, witnesses, seconds, show, trusted)


def deliver(shrunk: Shrunk, folder: Path, target: Target, command: str) -> None:
    write_reproducer(folder, shrunk, target, command)
    print_text(describe_shrunk(shrunk))
    print_text(f"The reproducer is in {folder}")
