"""Says how a run falls short of the whole suite, so that nobody takes its pass for more than it is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.cases.depth import QUICK
from harness.report.stored.merging import Column
from harness.report.stored.reading import Stored
from harness.runner.result import Verdict
from harness.runner.wording import counted, few


class Limitation(NamedTuple):
    adjective: str  # for "a ... run"
    clause: str


def limitations(column: Column) -> Iterator[Limitation]:
    """A file of a quick or filtered run does not count against another that has the whole suite."""
    files = [part.file for part in column.parts if part.profile is not None]
    if whole := [file for file in files if not _is_quick(file) and not file.document.get("selection")]:
        files = whole
    if any(map(_is_quick, files)):
        yield Limitation("quick", "the quick depth has under a tenth of the cases")
    if chosen := [" ".join(words) for file in files if (words := file.document.get("selection"))]:
        yield Limitation("filtered", f"only the cases of {few(chosen, 3)} ran")
    if outside := column.counts[Verdict.OUT_OF_SCOPE]:
        yield Limitation("filtered", f"the support file left out {counted(outside, 'case')}")
    shards: dict[int, set[int]] = {}
    for shard in filter(None, (file.document.get("shard") for file in files)):
        shards.setdefault(shard["count"], set()).add(shard["index"])
    for count, present in shards.items() if all(file.document.get("shard") for file in files) else ():
        if len(present) < count:
            yield Limitation("partial", f"it has results from {len(present)} of {count} shards")
    if not all(file.document.get("complete", True) for file in files):
        yield Limitation("partial", "it stopped early")


def _is_quick(file: Stored) -> bool:
    return file.document.get("depth") == QUICK


def coverage_gist(columns: Sequence[Column]) -> str:
    """Gives words such as "a quick, filtered run", or none."""
    adjectives = dict.fromkeys(each.adjective for column in columns for each in limitations(column))
    return f"a {', '.join(adjectives)} run" if adjectives else ""


def coverage_sentence(columns: Sequence[Column]) -> str:
    """What holds for only some of the columns comes with their names."""
    labels: dict[str, list[str]] = {}
    for column in columns:
        for each in limitations(column):
            labels.setdefault(each.clause, []).append(column.label)
    ran = sum(bool(column.profile) for column in columns)
    clauses = [text if len(own) == ran else f"on {few(own)}, {text}" for text, own in labels.items()]
    return f"This is not the whole suite: {'; '.join(clauses)}." if clauses else ""
