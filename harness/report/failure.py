"""The text of one failure: enough to act on."""

from collections.abc import Sequence
from typing import Any

from harness.report.table import Grid, table
from harness.runner.result import Result


def describe_failure(result: Result, rerun: str = "") -> str:
    lines = [
        f"{result.verdict.upper()} {result.case} on {result.backend} (profile {result.profile})",
        result.message,
    ]
    if result.worst:
        lines.append(table(*worst_elements(result.worst)))
    return "\n".join([*lines, f"rerun: {rerun}"] if rerun else lines)


def worst_elements(worst: Sequence[dict[str, Any]]) -> Grid:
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
