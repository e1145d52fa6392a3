"""A comparison's table: a row for each node of a small model, and for each kind of node of a large one."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from harness.diagnose.compare.findings import (
    BACKEND,
    EXACT,
    IN_THE_MODEL,
    NOT_JUDGED,
    OTHER_OPERANDS,
    READERS,
    Row,
)
from harness.diagnose.compare.reference import LITERT
from harness.report.model_text import printable_name, short_note
from harness.report.table import Grid
from harness.runner.result import WRONG, Verdict
from harness.runner.wording import few, share_text

_Item = TypeVar("_Item")
_MOST_NODES = 64  # of a model whose every node gets a row
_MOST_KINDS = 48  # of right nodes, and of the others. With more, shapes are not told apart
_LONGEST_SHAPES = 60
_WAYS = {
    READERS: "through the nodes that read it",
    IN_THE_MODEL: "inside the whole model",
    EXACT: "its bound is too wide here, but it is near the exact result",
    OTHER_OPERANDS: "on other operands, since the model's could not tell right from wrong",
}
COLUMNS = {
    "node": "Its position in the model, from 0.",
    "ran by": "Who ran it in the whole model. 'runtime' is a fallback to LiteRT's kernel, and never a pass.",
    "verdict": "That of the node alone, so that it is not blamed for the errors of earlier nodes.",
    "error": "Its largest error: in quantization steps (LSB), or for floats as a share of the largest value.",
    "share of bound": "Its largest error divided by what the operator is allowed. Above 1 is wrong.",
    "accumulated": "As 'error', but with the backend's own values passed on from node to node.",
}


@dataclass
class ShapedRow(Row):
    """A node as the JSON file has it."""

    shapes: str = ""  # of its operands and results
    signature: str | None = None


def is_large(rows: Sequence[Row]) -> bool:
    return len(rows) > _MOST_NODES


def grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    """The groups are in the order of their first items."""
    groups: dict[Hashable, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def every_node(rows: Sequence[Row], backend: str) -> tuple[Grid, list[str]]:
    """Returns the table, and a note for each of its rows."""
    headings = ["node", "operator", "type", "ran by", "verdict", "error", "share of bound", "accumulated"]
    cells = [
        [str(row.node), printable_name(row.label), row.dtype, *_findings([row], backend)] for row in rows
    ]
    return Grid(headings, cells, text_columns=5), list(map(_note, rows))


def every_kind(rows: Sequence[ShapedRow], backend: str) -> tuple[Grid, list[str]]:
    """Nodes that are alike share a row, which has their worst figures. Problems come first."""
    groups = []
    for part in grouped(sorted(rows, key=_urgency), lambda row: row.verdict == Verdict.PASS):
        kinds = grouped(part, lambda row: (_kind(row), row.shapes))
        groups += kinds if len(kinds) <= _MOST_KINDS else grouped(part, _kind)
    headings = ["operator", "type", "shapes", "count", "nodes", "ran by", "verdict"]
    cells = [
        [
            printable_name(group[0].label),
            group[0].dtype,
            _shapes(group),
            str(len(group)),
            few((str(row.node) for row in group), 2).partition(" and ")[0] + (", ..." * (len(group) > 3)),
            *_findings(group, backend),
        ]
        for group in groups
    ]
    grid = Grid([*headings, "error", "share of bound", "accumulated"], cells, text_columns=len(headings))
    return grid, [_note(group[0]) for group in groups]


def _urgency(row: Row) -> tuple[int, str]:
    ranks: dict[str, int] = {NOT_JUDGED: 1, Verdict.PASS: 3}
    return 0 if row.verdict in WRONG else ranks.get(row.verdict, 2), row.label


def _kind(row: Row) -> Hashable:
    """Notes that differ only in names and numbers say the same."""
    note = re.sub(r"(?<!\w)'[^']*'|\d+", "", row.note)
    return row.label, row.dtype, row.ran_by, row.verdict, row.judged_by, row.unit, note


def _shapes(group: Sequence[ShapedRow]) -> str:
    text, *others = {row.shapes for row in group}
    if others:
        return f"{len(others) + 1} different"
    return text if len(text) <= _LONGEST_SHAPES else f"{text[: _LONGEST_SHAPES - 3]}..."


def _findings(group: Sequence[Row], backend: str) -> list[str]:
    def worst(values: Iterable[float | None]) -> float | None:
        return max((float(value) for value in values if value is not None), default=None)

    row = group[0]
    return [
        backend if row.ran_by == BACKEND else row.ran_by or "-",
        verdict_text(row.verdict),
        amount(worst(each.error for each in group), row.unit),
        share_text(worst(each.bound_used for each in group)),
        amount(worst(each.accumulated for each in group), row.unit),
    ]


def verdict_text(verdict: str) -> str:
    return verdict.upper() if verdict in WRONG else verdict.replace("_", " ")


def amount(value: float | None, unit: str) -> str:
    suffix = " LSB" if unit == "LSB" else ""
    return "" if value is None else f"{float(value):.3g}{suffix}"


def _note(row: Row) -> str:
    if row.judged_by in _WAYS:
        return _WAYS[row.judged_by]
    note = f"compared with LiteRT's reference: {row.note}" if row.judged_by == LITERT else row.note
    return short_note(note)
