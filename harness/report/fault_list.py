"""A backend's faults in words: their counts by severity, and their list for a terminal."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from harness.report.grouping.group import Group
from harness.runner.wording import counted, listed

_MOST_LISTED = 20


def fault_counts(groups: Sequence[Group]) -> str:
    """Gives "3 serious, 12 edge-case and 1 minor fault"."""
    counts = sorted(Counter(group.severity for group in groups).items())
    words = [f"{count:,} {severity.word}" for severity, count in counts]
    return f"{listed(words)} {'fault' if counts[-1][1] == 1 else 'faults'}"


def fault_list(backend: str, groups: Sequence[Group]) -> str:
    """`groups` have the gravest first."""
    lines = [f"{backend} has {fault_counts(groups)}"]
    for severity, own in groupby(enumerate(groups[:_MOST_LISTED], 1), lambda each: each[1].severity):
        lines.append(f"{severity.word.capitalize()}: {severity.meaning}")
        for number, group in own:
            cases = f"{len(group.cases):,} cases, such as " if len(group.cases) > 1 else ""
            lines += [f"{number:>3}. {group.title}", f"     {cases}{group.example.case}"]
    if rest := groups[_MOST_LISTED:]:
        lines.append(f"and {fault_counts(rest)} more, in {counted(sum(len(g.cases) for g in rest), 'case')}")
        lines[-1] += "; the page of --html lists them all"
    return "\n".join(lines)
