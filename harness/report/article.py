"""Holds the part of a report that is about one sweep, comparison or reproducer."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.report.table import Grid


class Passage(NamedTuple):
    heading: str = ""
    message: str = ""
    grid: Grid | None = None


@dataclass(frozen=True)
class Article:
    kind: str  # sweep, comparison or reproducer
    title: str
    verdict: str
    lines: list[str]
    passages: list[Passage]
    command: str | None
    plots: list[dict[str, Any]] = field(default_factory=list)
    finding: str = ""  # what matters most, in a sentence
    columns: dict[str, str] = field(default_factory=dict)  # what those of its tables mean, by heading
