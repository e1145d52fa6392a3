"""A report as a few tables of plain text."""

import textwrap
from collections.abc import Iterator

from harness.report.article import Article
from harness.report.contents import Report, Section
from harness.report.table import table
from harness.runner.wording import counted, first_line

_MOST_GROUPS = 12
_LONGEST_TABLE = 30


def as_text(report: Report) -> str:
    blocks = [table(*report.totals())] if report.sections else []
    blocks += (_faults(section) for section in report.sections if section.faults)
    blocks += ("\n".join(_article(article)) for article in report.articles)
    notes = map(str, report.notes)
    return "\n\n".join([*blocks, "\n".join([*notes, report.headline])])


def _faults(section: Section) -> str:
    shown, rest = section.faults[:_MOST_GROUPS], section.faults[_MOST_GROUPS:]
    rows = [[f"{len(g.cases):>5,}", g.condition, first_line(g.symptom, 36), g.scope(2)] for g in shown]
    lines = [f"{section.column.label} is wrong in:", table(["cases", "when", "what", "where"], rows, 4)]
    if rest:
        cases = sum(len(group.cases) for group in rest)
        lines.append(
            f"{cases:>5,}  in {counted(len(rest), 'smaller group')}, which --html and --markdown list"
        )
    return "\n".join(lines)


def _article(article: Article) -> Iterator[str]:
    yield f"{article.title}: {article.verdict}"
    yield from article.lines
    for heading, message, grid in article.passages:
        if grid and len(grid.rows) > _LONGEST_TABLE:
            continue
        yield from filter(None, [heading, textwrap.indent(message, "  ")])
        if grid and grid.rows:
            yield table(*grid)
    if article.command:
        yield f"to see it again: {article.command}"
