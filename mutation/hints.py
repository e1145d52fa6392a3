"""Which case caught each mutant last time. Trying it first saves time, and changes no score."""

from collections import defaultdict
from functools import cache
from pathlib import Path

FILE = Path(__file__).parent.parent / "fixtures" / "caught_by.txt"  # a case, then the mutants that fail it


@cache
def hints():
    lines = FILE.read_text().splitlines() if FILE.exists() else []
    return {case: set(names) for case, *names in map(str.split, lines)}


def remember(tallies):
    """From each operator's tallies."""
    caught = defaultdict(set)
    for name, tally in (pair for each in tallies for pair in each.items() if pair[1].failed):
        caught[tally.failed[0].case].add(name.partition(":")[2])
    FILE.write_text("".join(f"{case} {' '.join(sorted(names))}\n" for case, names in sorted(caught.items())))
