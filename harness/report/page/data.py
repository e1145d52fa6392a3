"""The JSON in a page: a small index that is read at once, and details that are read when a case opens."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import harness
from harness.cases.generated.names import is_generated
from harness.commands import command_line
from harness.report.contents import Report, Section
from harness.report.failure import worst_elements
from harness.report.grouping.fuzzed import recorded_cause
from harness.report.grouping.group import Declined, Group, Severity
from harness.report.grouping.traits import type_of
from harness.report.rerun import flags_of, repro_command, rerun_command
from harness.report.stored.merging import GRAVITY, Column, shown
from harness.runner.result import WRONG, Result, Verdict
from harness.runner.wording import few

_PLAIN_NAME = re.compile(r"\w[\w.-]*", re.ASCII)  # the page adds such a name to a command itself
_VERDICTS = {verdict.value: f"{position:x}" for position, verdict in enumerate(GRAVITY)}
_MOST_NODES = 8  # of a declined case


def index_of(report: Report) -> dict[str, Any]:
    cases: dict[tuple[str, str, str], int] = {}
    columns = [_column(section, cases) for section in report.sections]
    kinds: dict[tuple[str, str], int] = {}
    return {
        "headline": report.headline,
        "coverage": report.coverage,
        "status": report.status,
        "version": harness.__version__,
        "files": [file.name for file in report.files],
        "notes": [note._asdict() for note in report.notes],
        "verdicts": list(_VERDICTS),
        "severities": [{"word": each.word, "meaning": each.meaning} for each in Severity],
        "names": [name for name, _, _ in cases],
        "kindOf": [kinds.setdefault((op, type_name), len(kinds)) for _, op, type_name in cases],
        "kinds": list(kinds),
        "columns": columns,
        "articles": [vars(article) for article in report.articles],
    }


def details_of(report: Report) -> Iterator[tuple[str, dict[int, Any]]]:
    """For each column and operator: the name under which the page finds them, and the details by position."""
    for number, section in enumerate(report.sections):
        flags = flags_of(section.column.info, section.column.profile)
        chunks: dict[str, dict[int, Any]] = {}
        for position, result in enumerate(section.column.results):
            if detail := _detail(result, flags):
                chunks.setdefault(f"{number} {result.op}", {})[position] = detail
        yield from chunks.items()


def _detail(result: Result, flags: list[tuple[str, str]]) -> dict[str, Any]:
    keys = ("message", "reason", "observed", "plot", "wrong_output", "graphs", "inputs")
    detail: dict[str, Any] = {key: value for key in keys if (value := getattr(result, key))}
    if result.worst:
        detail["worst"] = worst_elements(result.worst)
        detail["largest"] = result.bound_used and _rounded(result.bound_used)
    if result.verdict == Verdict.UNSUPPORTED and result.nodes:
        detail["nodes"] = result.nodes[:_MOST_NODES]
    if not _PLAIN_NAME.fullmatch(result.case):
        detail["commands"] = [rerun_command(result, flags), repro_command(result, flags)]
    return detail


def _column(section: Section, cases: dict[tuple[str, str, str], int]) -> dict[str, Any]:
    column, results = section.column, section.column.results
    positions = {result.case: position for position, result in enumerate(results)}
    generated = [result for result in results if is_generated(result.case)]
    return {
        "label": column.label,
        "profile": column.profile,
        "facts": _facts(column),
        "flags": command_line([], flags_of(column.info, column.profile)).partition(" ")[2],
        "cases": [cases.setdefault((r.case, r.op, type_of(r)), len(cases)) for r in results],
        "verdicts": "".join(_VERDICTS[result.verdict] for result in results),
        "shares": [(share := _share(result)) and _rounded(share) for result in results],
        "fault": [_group(group, positions) for group in section.faults],
        "known": [_group(group, positions) for group in section.known],
        "declined": [_declined(group, positions) for group in section.declined],
        "cause": [_listed(cause, own, positions) for cause, own in _by_cause(generated)],
        "generated": [positions[result.case] for result in generated],
        "support": section.support,
    }


def _share(result: Result) -> float | None:
    """A failure has that of the output which it shows. In older files only the plot has it."""
    if result.wrong_output:
        return result.wrong_output["bound_used"]
    plotted = filter(None, result.plot["shares"] if result.plot else ())
    return max(plotted, default=result.bound_used)


def _rounded(share: float) -> float:
    return max(float(f"{share:.3g}"), 1.01 if share > 1 else 0)


def _listed(title: str, members: Iterable[Result], positions: Mapping[str, int]) -> dict[str, Any]:
    return {"title": title, "members": [positions[result.case] for result in members]}


def _group(group: Group, positions: Mapping[str, int]) -> dict[str, Any]:
    return _listed(group.title, group.cases, positions) | {
        "severity": group.severity,
        "condition": group.condition,
        "scope": group.scope(),
        "symptom": group.symptom,
        "evidence": group.evidence,
        "example": positions[group.example.case],
        "exceptions": [positions[result.case] for result in group.exceptions],
    }


def _declined(group: Declined, positions: Mapping[str, int]) -> dict[str, Any]:
    """A reason that holds for several operators comes with their names."""
    scope = "" if group.op else few(sorted({result.op for result in group.members}), 8)
    return _listed(group.title, group.members, positions) | {"scope": scope}


def _by_cause(generated: Iterable[Result]) -> list[tuple[str, list[Result]]]:
    """Sorts the graphs that went wrong by their smallest failing part, the most frequent first."""
    found: dict[str, list[Result]] = {}
    for result in generated:
        if result.actual in WRONG:
            found.setdefault(recorded_cause(result) or "no cause was recorded", []).append(result)
    return sorted(found.items(), key=lambda each: -len(each[1]))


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
