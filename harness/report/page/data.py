"""The JSON in a page: a small index that is read at once, and details that are read when a cell opens."""

import re
from collections.abc import Iterator
from typing import Any

import harness
from harness.commands import command_line
from harness.report.contents import Report, Section
from harness.report.failure import worst_elements
from harness.report.grouping.group import Group
from harness.report.rerun import flags_of, repro_command, rerun_command
from harness.report.stored.merging import GRAVITY, Column, shown
from harness.runner.result import Result
from harness.runner.wording import few

_PLAIN_NAME = re.compile(r"\w[\w.-]*", re.ASCII)  # the page adds such a name to a command itself
_VERDICTS = {verdict.value: f"{position:x}" for position, verdict in enumerate(GRAVITY)}


def index_of(report: Report) -> dict[str, Any]:
    cases: dict[tuple[str, str, str], int] = {}
    columns = [_column(section, cases) for section in report.sections]
    return {
        "headline": report.headline,
        "status": report.status,
        "version": harness.__version__,
        "files": [file.name for file in report.files],
        "notes": [note._asdict() for note in report.notes],
        "verdicts": list(_VERDICTS),
        "cases": list(cases),
        "columns": columns,
        "articles": [vars(article) for article in report.articles],
    }


def details_of(report: Report) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each column and operator: the name under which the page finds them, and the details by position."""
    for number, section in enumerate(report.sections):
        flags = flags_of(section.column.info, section.column.profile)
        chunks: dict[str, tuple[dict[str, int], dict[int, Any]]] = {}
        for position, result in enumerate(section.column.results):
            texts, details = chunks.setdefault(result.op, ({}, {}))
            if detail := _detail(result, flags, texts):
                details[position] = detail
        for op, (texts, details) in chunks.items():
            if details:
                yield f"{number} {op}", {"texts": list(texts), "details": details}


def _detail(result: Result, flags: list[tuple[str, str]], texts: dict[str, int]) -> dict[str, Any]:
    detail: dict[str, Any] = {
        key: texts.setdefault(text, len(texts))
        for key in ("message", "reason", "observed")
        if (text := getattr(result, key))
    }
    if result.worst:
        detail["worst"] = worst_elements(result.worst)
    if result.plot:
        detail["plot"] = result.plot
    if not _PLAIN_NAME.fullmatch(result.case):
        detail["commands"] = [rerun_command(result, flags), repro_command(result, flags)]
    return detail


def _column(section: Section, cases: dict[tuple[str, str, str], int]) -> dict[str, Any]:
    column, results = section.column, section.column.results
    positions = {result.case: position for position, result in enumerate(results)}
    return {
        "label": column.label,
        "profile": column.profile,
        "facts": _facts(column),
        "flags": command_line([], flags_of(column.info, column.profile)).partition(" ")[2],
        "cases": [cases.setdefault((r.case, r.op, r.dtype), len(cases)) for r in results],
        "verdicts": "".join(_VERDICTS[result.verdict] for result in results),
        "shares": [r.bound_used and _rounded(r.bound_used) for r in results],
        "faults": [_group(group, positions) for group in section.faults],
        "known": [_group(group, positions) for group in section.known],
        "support": section.support,
    }


def _rounded(share: float) -> float:
    return max(float(f"{share:.3g}"), 1.01 if share > 1 else 0)


def _group(group: Group, positions: dict[str, int]) -> dict[str, Any]:
    return {
        "label": group.condition,
        "scope": group.scope(),
        "symptom": group.symptom,
        "evidence": group.evidence,
        "example": positions[group.example.case],
        "members": [positions[result.case] for result in group.cases],
        "exceptions": [positions[result.case] for result in group.exceptions],
    }


def _facts(column: Column) -> dict[str, str]:
    found: dict[str, list[str]] = {}
    for part in column.parts:
        document = part.file.document
        for key, value in {
            **document.get("hardware", {}),
            **document.get("versions", {}),
            **part.info.versions,
            **{f"option {key}": value for key, value in part.info.options.items()},
            **{key: document.get(key) for key in ("depth", "seed")},
            "file": part.file.name,
        }.items():
            if value is not None:
                found.setdefault(key, []).append(shown(value))
    return {key: few(values, 8) for key, values in found.items()}
