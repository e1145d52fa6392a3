"""Pairs the backends and the cases of two runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.cases.depth import DEFAULT, DEPTHS
from harness.errors import UsageError, unknown
from harness.report.diff.changes import NOT_COMPARED, REGRESSIONS, Change, Kind, kind_of, ran
from harness.report.exactness import mode_text
from harness.report.stored.audit import Note, audit
from harness.report.stored.merging import SETTINGS, Column, differences, merge
from harness.report.stored.reading import RESULTS, Stored
from harness.runner.result import WRONG
from harness.runner.wording import counted, few


@dataclass(frozen=True)
class Pair:
    label: str
    new: Column | None
    changes: list[Change]
    compared: int
    other_data: list[str]  # the cases that were compared although their hashes differ


@dataclass(frozen=True)
class Difference:
    pairs: list[Pair]
    notes: list[Note]

    @property
    def regressions(self) -> int:
        return sum(change.kind in REGRESSIONS for pair in self.pairs for change in pair.changes)

    @property
    def compared(self) -> int:
        return sum(pair.compared for pair in self.pairs)

    @property
    def status(self) -> int:
        """As a command's exit status."""
        return (
            1 if self.regressions else 2 if not self.compared or any(note.gap for note in self.notes) else 0
        )


def difference(old: Sequence[Stored], new: Sequence[Stored], renamed: Mapping[str, str]) -> Difference:
    """`renamed` has the new name of a backend, by its old one."""
    for file in (*old, *new):
        if file.kind != RESULTS:
            raise UsageError(f"{file.name} is from {file.kind}; diff compares the results of run or judge")
    before, after = merge(old), merge(new)
    notes = [Note(f"in the old run, {note.text}") for note in audit(old, before) if note.gap]
    notes += (Note(f"in the new run, {note.text}", gap=True) for note in audit(new, after) if note.gap)
    pairs = []
    for earlier, later in _paired(before, after, renamed):
        label = " to ".join(dict.fromkeys(column.label for column in (earlier, later) if column))
        pairs.append(pair := _compared(label, earlier, later))
        if earlier and later:
            notes += (Note(f"{label}: {words}") for words in _circumstances(earlier, later))
            notes += _other_mode(label, earlier, later)
        notes += _left_out(pair, earlier)
    if before and after and len(pairs) == len(before) + len(after):
        names = (few(column.label for column in columns) for columns in (before, after))
        notes.append(
            Note("no backend is in both: {} became {}; pair them with --rename OLD=NEW".format(*names))
        )
    return Difference(pairs, notes)


def _other_mode(label: str, earlier: Column, later: Column) -> Iterator[Note]:
    """Without the old run's check, a result may have lost its exactness unseen."""
    old, new = earlier.parts[0], later.parts[0]
    if old.bit_exact != new.bit_exact and old.profile and new.profile:
        words = (
            f"the old run was judged {mode_text(old.bit_exact)}, and the new one {mode_text(new.bit_exact)}"
        )
        yield Note(f"{label}: {words}", gap=old.bit_exact is not None)


def _left_out(pair: Pair, earlier: Column | None) -> Iterator[Note]:
    """What a reader of the last lines alone would take for compared."""
    others = [change for change in pair.changes if change.kind in NOT_COMPARED]
    if any(change.kind is Kind.NOT_RUN for change in others):
        yield Note(f"{pair.label} ran before, and is unavailable now", gap=True)
    if others and not pair.new:
        yield Note(f"{pair.label} is not in the new run", gap=True)
    elif earlier and pair.new:
        yield from _vanished(pair, earlier, pair.new)
    wrong = sum(bool(change.new and change.new.verdict in WRONG) for change in others)
    if wrong := wrong + sum(change.kind is Kind.PERHAPS_MORE_WRONG for change in pair.changes):
        text = f"{pair.label}: {counted(wrong, 'wrong result')} of the new run could not be compared"
        yield Note(text, gap=True)
    if pair.other_data:
        changed = f"the hash of the model and inputs changed in {counted(len(pair.other_data), 'case')}"
        yield Note(f"{pair.label}: {changed}, so verdicts were compared by name: {few(pair.other_data, 2)}")


def _vanished(pair: Pair, earlier: Column, later: Column) -> Iterator[Note]:
    """A case that the suites no longer have at the old run's depth is not missing, unless its operator is."""
    gone = [change.old for change in pair.changes if change.kind is Kind.VANISHED and change.old]
    ops = {result.op for result in gone}
    if absent := ops - {result.op for result in later.results}:
        yield Note(f"{pair.label}: the new run has no case of {few(sorted(absent))}", gap=True)
    if not ops - absent:
        return
    from harness.cases.suite import all_cases  # slow to import
    from harness.ops import OPERATORS

    depth = earlier.parts[0].file.document.get("depth")
    seed = later.parts[0].file.document.get("seed", earlier.parts[0].file.document.get("seed", 0))
    present = sorted((ops - absent) & OPERATORS.keys())
    suite = (
        {c.name for c in all_cases(present, depth if depth in DEPTHS else DEFAULT, seed)} if present else ()
    )
    if cases := [result.case for result in gone if result.case in suite]:
        yield Note(
            f"{pair.label}: the new run lacks {counted(len(cases), 'case')}: {few(cases, 2)}", gap=True
        )


def _paired(
    before: list[Column], after: list[Column], renamed: Mapping[str, str]
) -> Iterator[tuple[Column | None, Column | None]]:
    """A backend that either side ran in several ways is paired only with the same way."""
    for names, columns in ((renamed.keys(), before), (renamed.values(), after)):
        for name in sorted(set(names) - {column.label for column in columns}):
            raise unknown("backend", name, [column.label for column in columns])
    left = {column.label: column for column in after}
    for earlier in sorted(before, key=lambda column: column.label not in renamed):
        label = renamed.get(earlier.label, earlier.label)
        alike = (name for name, column in left.items() if _way(column) == _way(earlier))
        yield earlier, left.pop(label if label in left else next(alike, label), None)
    yield from ((None, later) for later in left.values())


def _way(column: Column) -> tuple[object, ...]:
    first = column.parts[0]
    return (
        column.info.name,
        column.profile,
        first.bit_exact,
        column.info.options,
        first.file.document.get("hardware", {}).get("machine"),
    )


def _compared(label: str, earlier: Column | None, later: Column | None) -> Pair:
    old, new = ({r.case: r for r in column.results} if column else {} for column in (earlier, later))
    parts = [part for column in (earlier, later) if column for part in column.parts]
    same_bounds = len({str(part.file.document.get("versions", {}).get("harness")) for part in parts}) == 1
    unfinished = (
        part for part in (later.parts if later else ()) if not part.file.document.get("complete", True)
    )
    doubtful = {result.case for part in unfinished for result in part.results}
    changes, compared, other_data = [], 0, []
    for case in sorted(old.keys() | new.keys()):
        kind = kind_of(old.get(case), new.get(case), same_bounds, case not in doubtful)
        if ran(old.get(case)) and kind not in NOT_COMPARED:
            compared += 1
            if old[case].hash != new[case].hash:
                other_data.append(case)
        if kind:
            changes.append(Change(kind, old.get(case), new.get(case)))
    return Pair(label, later, changes, compared, other_data)


def _circumstances(earlier: Column, later: Column) -> Iterator[str]:
    parts = earlier.parts[0], later.parts[0]
    if all(part.profile is not None for part in parts):
        for old, new in (map(setting, parts) for setting in SETTINGS):
            changed = (differences([{key: old.get(key)}, {key: new.get(key)}]) for key in old | new)
            yield from (f"{words[0]} became {words[1]}" for words in changed if words)
