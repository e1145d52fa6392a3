"""The table at the end of a run."""

from collections import Counter
from collections.abc import Sequence

from harness.report.exactness import exactness_note
from harness.report.table import Grid, table
from harness.runner.result import WRONG, Result, Verdict
from harness.runner.shortfall import by_backend, shortfalls

_ALWAYS_SHOWN = (Verdict.PASS, Verdict.FAIL, Verdict.UNSUPPORTED)


def summarize(results: Sequence[Result]) -> str:
    """One row per backend, then a line for each backend that is wrong or was not judged."""
    rows, notes = [], []
    for backend, own in by_backend(results).items():
        counts = Counter(result.verdict for result in own)
        rows.append((backend, "" if counts[Verdict.UNAVAILABLE] == len(own) else own[0].profile, counts))
        notes += _notes(backend, own)
    return "\n".join([table(*totals(rows)), *notes])


def totals(backends: Sequence[tuple[str, str, Counter[str]]]) -> Grid:
    """Each has its name, its profile and how often it got each verdict."""
    verdicts = [v.value for v in Verdict if v in _ALWAYS_SHOWN or any(counts[v] for *_, counts in backends)]
    rows = [[name, profile or "-", *(str(counts[v]) for v in verdicts)] for name, profile, counts in backends]
    return Grid(["backend", "profile", *verdicts], rows, text_columns=2)


def _notes(backend: str, results: list[Result]) -> list[str]:
    notes = []
    if wrong := Counter(result.op for result in results if result.verdict in WRONG):
        notes.append(f"{backend} is wrong in: {', '.join(f'{op} ({n})' for op, n in sorted(wrong.items()))}")
    if note := exactness_note(results):
        notes.append(f"{backend}: {note}")
    return notes + [f"{backend} {shortfall.text}" for shortfall in shortfalls(results)]
