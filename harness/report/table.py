"""Plain-text tables."""

import io
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

_MARKUP = re.compile(r"[\\|<>*`\[&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)


class Grid(NamedTuple):
    """The arguments of `table`."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> str:
    """The first `text_columns` columns are aligned left, the rest right. Cells are never read as markup."""
    grid = Table(box=None, pad_edge=False)
    for position, heading in enumerate(headings):
        grid.add_column(Text(heading), justify="left" if position < text_columns else "right")
    for row in rows:
        grid.add_row(*map(Text, row))
    text = io.StringIO()
    Console(file=text, width=100_000, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def with_notes(grid: Grid, notes: Iterable[str]) -> str:
    """A table with a note to the right of each row."""
    lines = table(*grid).splitlines()
    width = max(map(len, lines))
    pairs = zip(lines, ["", *notes], strict=True)
    return "\n".join(f"{line:{width}}  {note}".rstrip() for line, note in pairs)


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(markdown_text, cells))} |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def markdown_text(text: str) -> str:
    """On one line, and with a backslash before whatever could start markup."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
