"""A report as a few tables of plain text."""

import textwrap
from collections.abc import Iterator

from harness.report.article import Article
from harness.report.contents import Report
from harness.report.fault_list import fault_list
from harness.report.table import table

_LONGEST_TABLE = 30


def as_text(report: Report) -> str:
    blocks = [table(*report.totals())] if report.sections else []
    blocks += (fault_list(s.column.label, s.faults) for s in report.sections if s.faults)
    blocks += ("\n".join(_article(article)) for article in report.articles)
    notes = filter(None, [*map(str, report.notes), report.coverage])
    return "\n\n".join([*blocks, "\n".join([*notes, report.headline])])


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
