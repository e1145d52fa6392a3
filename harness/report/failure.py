"""The text of one failure: enough to act on."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from harness.report.table import Grid, table
from harness.runner.result import Element, Result

_Failure = TypeVar("_Failure")
_MOST_SHOWN = 20


def first_failures(
    failures: Sequence[_Failure],
    subject: Callable[[_Failure], Hashable],
    text: Callable[[_Failure], str],
    for_the_rest: str,
) -> list[str]:
    """Paragraphs for a terminal. The first failure of each subject is chosen before the second of any."""
    seen: Counter[Hashable] = Counter()
    turns = []
    for position, failure in enumerate(failures):
        seen[key := subject(failure)] += 1
        turns.append((seen[key], position))
    shown = [
        f"{text(failures[position])}\n" for position in sorted(p for _, p in sorted(turns)[:_MOST_SHOWN])
    ]
    rest = len(failures) - len(shown)
    return [*shown, f"and {rest:,} more; {for_the_rest}\n"] if rest else shown


def describe_failure(result: Result, rerun: str = "") -> str:
    lines = [
        f"{result.verdict.upper()} {result.case} on {result.backend} (profile {result.profile})",
        result.message,
    ]
    if result.worst:
        lines.append(table(*worst_elements(result.worst)))
    return "\n".join([*lines, f"rerun: {rerun}"] if rerun else lines)


def worst_elements(worst: Sequence[Element]) -> Grid:
    headings = ["index", "input", "expected", "got", "bound"]
    rows = [
        [
            str(element["index"]),
            ", ".join(map(number_text, element["inputs"])),
            number_text(element["expected"]),
            number_text(element["got"]),
            f"{float(element['bound']):.3g}",
        ]
        for element in worst
    ]
    if not any(element["inputs"] for element in worst):
        headings, *rows = ([cells[0], *cells[2:]] for cells in (headings, *rows))
    return Grid(headings, rows, text_columns=1)


def number_text(value: int | float | str) -> str:
    return f"{value:.9g}" if isinstance(value, float) else str(value)  # nine digits identify a float32
