"""The text of one failure: enough to act on."""

from harness.report.table import table
from harness.runner.result import Result


def describe_failure(result: Result, rerun: str = "") -> str:
    lines = [
        f"{result.verdict.upper()} {result.case} on {result.backend} (profile {result.profile})",
        result.message,
    ]
    if result.worst:
        rows = [
            [
                str(element["index"]),
                ", ".join(map(number_text, element["inputs"])),
                number_text(element["expected"]),
                number_text(element["got"]),
                f"{element['bound']:.3g}",
            ]
            for element in result.worst
        ]
        headings = ["index", "input", "expected", "got", "bound"]
        if not any(element["inputs"] for element in result.worst):
            headings, *rows = ([cells[0], *cells[2:]] for cells in (headings, *rows))
        lines.append(table(headings, rows, text_columns=1))
    return "\n".join([*lines, f"rerun: {rerun}"] if rerun else lines)


def number_text(value: int | float | str) -> str:
    return f"{value:.9g}" if isinstance(value, float) else str(value)  # nine digits identify a float32
