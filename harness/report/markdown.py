"""A report as a GitHub job summary."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from harness.report.article import Article
from harness.report.contents import Report, Section
from harness.report.failure import describe_failure
from harness.report.grouping.group import Group
from harness.report.rerun import flags_of, rerun_command
from harness.report.table import Grid, markdown_table, markdown_text
from harness.runner.result import WRONG, Verdict
from harness.runner.wording import counted, first_line

LIMIT = 1_000_000  # bytes. GitHub drops a summary above 1 MiB, and a step may add to ours
_CUT = "*The rest does not fit into a job summary. The page of `--html` has it all.*"
_MOST_ROWS = 200
_MOST_EXAMPLES = 20
_LONGEST_CELL = 400
_LONGEST_MESSAGE = 2000


def as_markdown(report: Report, limit: int = LIMIT) -> str:
    """The blocks come in order of importance, and one that does not fit is left out whole."""
    room, kept, cut = limit - len(_CUT) - 2, [], False
    for block in _blocks(report):
        if (size := len(block.encode()) + 2) <= room:
            room -= size
            kept.append(block)
        else:
            cut = True
    return "\n\n".join([*kept, _CUT] if cut else kept) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    yield f"## Conformance: {markdown_text(report.headline)}"
    if report.coverage:
        yield f"> {markdown_text(report.coverage)}"
    for note in report.notes[:_MOST_ROWS]:
        yield f"> **{'Missing' if note.gap else 'Note'}:** {markdown_text(first_line(note.text, 1000))}"
    faulty = [section for section in report.sections if section.faults]
    for section in faulty:
        yield "\n\n".join([f"### Faults of {markdown_text(section.column.label)}", *_faults(section.faults)])
    if report.sections:
        yield _table(report.totals())
    yield from ("\n\n".join(_article(article)) for article in report.articles)
    if report.sections:
        yield _folded("Operators", _table(_operators(report)))
    if known := [(section, group) for section in report.sections for group in section.known]:
        rows = [[s.column.label, group.title, group.scope(), f"{len(group.cases):,}"] for s, group in known]
        yield _folded("Known failures", _table(Grid(["backend", "reason", "where", "cases"], rows, 3)))
    if rows := [
        [s.column.label, g.title, f"{len(g.members):,}"] for s in report.sections for g in s.declined
    ]:
        yield _folded("Declined cases", _table(Grid(["backend", "what", "cases"], rows, 2)))
    for section in report.sections:
        if section.support:
            lines = map(markdown_text, section.support.lines)
            body = "\n\n".join(
                [
                    f"**{markdown_text(section.column.label)}**",
                    *lines,
                    markdown_table(*section.support.grid[:2]),
                ]
            )
            yield _folded("What it supports", body)
    for section in faulty:
        examples = (_example(section, group) for group in section.faults[:_MOST_EXAMPLES])
        heading = f"**{markdown_text(section.column.label)}**"
        yield _folded("A failure from each of the gravest faults", "\n\n".join([heading, *examples]))


def _faults(groups: list[Group]) -> Iterator[str]:
    for severity, own in groupby(enumerate(groups, 1), lambda each: each[1].severity):
        yield f"**{severity.word.capitalize()}:** {severity.meaning}"
        rows = [[str(number), g.title, g.scope(), g.evidence, g.example.case] for number, g in own]
        yield _table(Grid(["", "fault", "where", "evidence", "example"], rows, 5))


def _example(section: Section, group: Group) -> str:
    result, column = group.example, section.column
    command = rerun_command(result, flags_of(column.info, column.profile))
    return _code(describe_failure(result), command)


def _operators(report: Report) -> Grid:
    tallies: dict[str, list[Counter[str]]] = {}
    for position, section in enumerate(report.sections):
        for result in section.column.results:
            if result.op not in tallies:
                tallies[result.op] = [Counter() for _ in report.sections]
            tallies[result.op][position][result.verdict] += 1
    rows = [[op, *map(_state, counts)] for op, counts in sorted(tallies.items())]
    return Grid(["operator", *(section.column.label for section in report.sections)], rows, 1)


def _state(counts: Counter[str]) -> str:
    total, passed = counts.total(), counts[Verdict.PASS]
    if wrong := sum(counts[verdict] for verdict in WRONG):
        return f"❌ {wrong} of {total} wrong"
    if counts[Verdict.KNOWN]:
        return f"⚠️ {counts[Verdict.KNOWN]} of {total} known"
    if passed:
        return f"✅ {passed} pass" if passed == total else f"◐ {passed} of {total} pass"
    return max(counts, key=counts.__getitem__, default="")


def _article(article: Article) -> Iterator[str]:
    yield f"### {markdown_text(article.title)}: {article.verdict}"
    yield _code("\n".join(article.lines), article.command)
    for heading, message, grid in article.passages[:_MOST_EXAMPLES] + article.passages[_MOST_EXAMPLES:][-1:]:
        if heading:
            yield f"#### {markdown_text(heading)}"
        if message:
            yield _code(message)
        if grid and grid.rows:
            yield _table(grid)


def _table(grid: Grid) -> str:
    rows = [
        [first_line(" ".join(cell.split()), _LONGEST_CELL) for cell in row] for row in grid.rows[:_MOST_ROWS]
    ]
    more = f"\n\nand {counted(len(grid.rows) - len(rows), 'more row')}" if len(grid.rows) > len(rows) else ""
    return markdown_table(grid.headings, rows) + more


def _code(text: str, command: str | None = None) -> str:
    """The fence is longer than any row of backticks inside it."""
    if len(text) > _LONGEST_MESSAGE:
        text = f"{text[: _LONGEST_MESSAGE // 2]}\n...\n{text[-_LONGEST_MESSAGE // 2 :]}"
    text += f"\nrerun: {command}" if command else ""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
