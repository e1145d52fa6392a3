"""The table at the end of a run."""

from collections import Counter
from collections.abc import Sequence

from harness.report.exactness import exactness_note
from harness.report.fault_list import fault_list
from harness.report.grouping.groups import group_failures
from harness.report.table import Grid, table
from harness.runner.result import Result, Verdict
from harness.runner.shortfall import by_backend, shortfalls

_ALWAYS_SHOWN = (Verdict.PASS, Verdict.FAIL, Verdict.UNSUPPORTED)


def summarize(results: Sequence[Result]) -> str:
    """One row per backend, then what was not judged, and last the faults of each backend."""
    rows, notes, faults = [], [], []
    for backend, own in by_backend(results).items():
        counts = Counter(result.verdict for result in own)
        rows.append((backend, "" if counts[Verdict.UNAVAILABLE] == len(own) else own[0].profile, counts))
        notes += _notes(backend, own)
        if groups := group_failures(sorted(own, key=lambda result: result.case)):
            faults += ["", fault_list(backend, groups)]
    return "\n".join([table(*totals(rows)), *notes, *faults])


def totals(backends: Sequence[tuple[str, str, Counter[str]]]) -> Grid:
    """Each has its name, its profile and how often it got each verdict."""
    verdicts = [v.value for v in Verdict if v in _ALWAYS_SHOWN or any(counts[v] for *_, counts in backends)]
    rows = [[name, profile or "-", *(str(counts[v]) for v in verdicts)] for name, profile, counts in backends]
    return Grid(["backend", "profile", *verdicts], rows, text_columns=2)


def _notes(backend: str, results: list[Result]) -> list[str]:
    notes = []
    if note := exactness_note(results):
        notes.append(f"{backend}: {note}")
    return notes + [f"{backend} {shortfall.text}" for shortfall in shortfalls(results)]
