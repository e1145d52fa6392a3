"""What is missing from a set of results, or does not belong in it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from harness.report.exactness import exactness_note, mode_text
from harness.report.stored.merging import SETTINGS, Column, differences
from harness.report.stored.reading import Stored
from harness.runner.result import Verdict
from harness.runner.shortfall import shortfalls
from harness.runner.wording import counted, few, first_line

_MOST_SHARDS_NAMED = 12


class Note(NamedTuple):
    text: str
    gap: bool = False  # results are missing, so the rest cannot amount to a pass

    def __str__(self) -> str:
        return f"{'missing' if self.gap else 'note'}: {self.text}"


def audit(files: Sequence[Stored], columns: Sequence[Column]) -> list[Note]:
    """Gaps come first. What holds for several columns is said once."""
    labels: dict[Note, list[str]] = {}
    empty = [file for file in files if not file.results]
    for column in columns:
        for note in (*_shards(column, empty), *_doubles(column), *_mismatches(column), *_unjudged(column)):
            labels.setdefault(note, []).append(column.label)
    notes = [Note(f"{few(names, 8)}: {text}", gap) for (text, gap), names in labels.items()]
    notes += (note for file in files for note in _of_file(file))
    notes += _across(files, columns)
    return sorted(dict.fromkeys(notes), key=lambda note: not note.gap)


def _of_file(file: Stored) -> Iterator[Note]:
    if not file.document.get("complete", True):
        yield Note(f"{file.name} is incomplete: its run stopped early", gap=True)
    elif not file.results and not file.document.get("shard"):
        yield Note(f"{file.name} has no results", gap=True)
    if stale := [each["pattern"] for each in file.document.get("stale", ())]:
        yield Note(
            f"{file.name}: the known failures have {counted(len(stale), 'stale pattern')}: {few(stale)}"
        )


def _shards(column: Column, empty: Sequence[Stored]) -> Iterator[Note]:
    """A shard without results names no backend, so it counts for all."""
    series: dict[tuple[int, str | None], dict[int, list[str]]] = {}
    for file in [*dict.fromkeys(part.file for part in column.parts), *empty]:
        if shard := file.document.get("shard"):
            key = shard["count"], shard.get("selection")
            if file.results:
                series.setdefault(key, {}).setdefault(shard["index"], []).append(file.name)
            elif key in series:
                series[key].setdefault(shard["index"], [file.name])
    for (count, _), present in series.items():
        if missing := count - len(present):
            absent = islice((i for i in range(1, count + 1) if i not in present), _MOST_SHARDS_NAMED)
            which = ", ".join(f"{i}/{count}" for i in absent) + (
                ", ..." if missing > _MOST_SHARDS_NAMED else ""
            )
            yield Note(f"shard {which} is missing" if missing == 1 else f"shards {which} are missing", True)
        for index, names in sorted(present.items()):
            if len(names) > 1:
                yield Note(f"shard {index}/{count} is doubled, in {few(names)}")
    if len(series) > 1 and any(len(present) < count for (count, _), present in series.items()):
        examples = (min(present.values())[0] for present in series.values())
        yield Note(
            f"{few(examples)} do not belong together: they are shards of different selections or splits"
        )


def _doubles(column: Column) -> Iterator[Note]:
    if sum(len(part.results) for part in column.parts) == len(column.results):
        return
    ran = [(part.file.name, r) for part in column.parts for r in part.results]
    ran = [(name, result) for name, result in ran if result.actual != Verdict.UNAVAILABLE]
    doubled = {case for case, times in Counter(result.case for _, result in ran).items() if times > 1}
    if doubled:
        names = few(name for name, result in ran if result.case in doubled)
        verdicts = Counter(case for case, _ in {(result.case, result.verdict) for _, result in ran})
        split = sorted(case for case, kinds in verdicts.items() if kinds > 1)
        ending = (
            f"the verdicts differ on {few(split, 2)}, and the worse counts" if split else "each counts once"
        )
        yield Note(f"{counted(len(doubled), 'case')} doubled in {names}; {ending}")


def _mismatches(column: Column) -> Iterator[Note]:
    parts = [part for part in column.parts if part.profile is not None]
    depths = [{key: part.file.document.get(key) for key in ("depth", "seed")} for part in parts]
    depths = [each | {"depth": each["depth"] or "default"} for each in depths]
    for settings in (*([setting(part) for part in parts] for setting in SETTINGS), depths):
        if words := differences(settings):
            examples = {said: part.file.name for said, part in zip(words, parts, strict=True)}
            listing = few(f"{name} has {said}" for said, name in examples.items())
            yield Note(f"these files may not belong together: {listing}")


def _unjudged(column: Column) -> Iterator[Note]:
    by_default = all(part.info.by_default for part in column.parts)
    for text, allowed in shortfalls(column.results, by_default):
        yield Note(first_line(text.removeprefix("is ").removeprefix("was "), 300), gap=not allowed)
    if note := exactness_note(column.results):
        yield Note(note)


def _across(files: Sequence[Stored], columns: Sequence[Column]) -> Iterator[Note]:
    releases = {
        str(version): file.name
        for file in files
        if (version := file.document.get("versions", {}).get("harness"))
    }
    if len(releases) > 1:
        listing = few(f"{name} by {version}" for version, name in releases.items())
        yield Note(f"different releases of the harness wrote these files, so bounds may differ: {listing}")
    modes = {part.bit_exact: part.file.name for column in columns for part in column.parts if part.profile}
    if len(modes) > 1:
        listing = few(f"{name} {mode_text(mode)}" for mode, name in modes.items())
        yield Note(f"these files were judged in different ways, so their results stay apart: {listing}")
    hashes: dict[tuple[str, str], str] = {}
    unlike = {
        result.case
        for column in columns
        for part in column.parts
        for result in part.results
        if result.hash and hashes.setdefault((result.case, result.profile), result.hash) != result.hash
    }
    if unlike:
        yield Note(f"the files have different models or inputs under the same name: {few(sorted(unlike), 2)}")
