"""What `bench` prints, and its JSON file. docs/reference/file-formats.md describes the file."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import geometric_mean
from typing import Any

from harness.diagnose.bench.contenders import Contender
from harness.diagnose.bench.rounds import Outcome, Schedule, Spread
from harness.report.environment import environment
from harness.report.failure import describe_failure
from harness.report.model_text import printable_name, short_names, short_note
from harness.report.table import Grid, with_notes
from harness.runner.result import WRONG, Result, Verdict

SCHEMA = 1


@dataclass(frozen=True)
class Measured:
    name: str
    facts: dict[str, Any]
    outcomes: Sequence[Outcome]

    @property
    def baseline(self) -> Outcome | None:
        """The first backend that has a time."""
        return next((each for each in self.outcomes if each.is_timed), None)


def seconds_text(seconds: float) -> str:
    unit, size = next(
        (each for each in (("s", 1), ("ms", 1e-3)) if seconds >= 0.9995 * each[1]), ("us", 1e-6)
    )
    return f"{_three_digits(seconds / size)} {unit}"


def ratio_text(ratio: float) -> str:
    return f"{ratio:.2f}x" if 0.1 <= ratio < 10 else f"{_three_digits(ratio)}x"


def spread_text(ratio: Spread) -> str:
    return f"{ratio_text(ratio.low)[:-1]} to {ratio_text(ratio.high)[:-1]}"


def _three_digits(number: float) -> str:
    return f"{number:.0f}" if number >= 99.95 else f"{number:#.3g}"


def note_on(outcome: Outcome) -> str:
    """In one line. What is wrong has a block of its own."""
    notes = [] if outcome.ruling.verdict in WRONG else [outcome.ruling.message]
    if outcome.is_timed and outcome.left:
        notes.insert(0, f"falls back in part: the runtime runs {len(outcome.left)} of {outcome.nodes} nodes")
    return short_note("; ".join(filter(None, notes)))


def describe(measured: Measured) -> str:
    rows = [_cells(outcome, measured.baseline) for outcome in measured.outcomes]
    grid = Grid(["backend", "check", "time", "speed", "quartiles"], rows, text_columns=2)
    noted = with_notes(grid, map(note_on, measured.outcomes))
    failures = [failure_of(measured.name, each) for each in measured.outcomes if each.ruling.verdict in WRONG]
    return "\n\n".join([f"{printable_name(measured.name)}\n{noted}", *failures])


def _cells(outcome: Outcome, baseline: Outcome | None) -> list[str]:
    verdict, label = outcome.ruling.verdict, printable_name(outcome.contender.label)
    check = verdict.upper() if verdict in WRONG else verdict.replace("_", " ")
    if not outcome.is_timed or not baseline:
        return [label, check, "-", "", ""]
    speed = outcome.speed(baseline)
    ratio = ["baseline", ""] if outcome is baseline else [ratio_text(speed.median), spread_text(speed)]
    return [label, check, seconds_text(outcome.time.median), *ratio]


def failure_of(name: str, outcome: Outcome) -> str:
    ruling, contender = outcome.ruling, outcome.contender
    result = ruling.result or Result("", "", "", "", contender.target.profile.name, ruling.verdict)
    case, backend = printable_name(name), printable_name(contender.label)
    return describe_failure(replace(result, case=case, backend=backend, message=short_names(ruling.message)))


def why_not_judged(everything: Sequence[Measured]) -> str | None:
    """Names the first backend that computed something which could not be checked."""
    reasons = (
        f"{printable_name(measured.name)} is not judged on {printable_name(each.contender.label)}: "
        + short_note(each.ruling.message)
        for measured in everything
        for each in measured.outcomes
        if each.ruling.verdict == Verdict.NOT_JUDGED
    )
    return next(reasons, None)


def _means(everything: Sequence[Measured]) -> Iterator[dict[str, Any]]:
    """Of each backend against the first, over the work on which both have a time."""
    for place in range(1, len(everything[0].outcomes) if everything else 0):
        pairs = [(each.outcomes[place], each.outcomes[0]) for each in everything]
        if speeds := [ours.speed(first).median for ours, first in pairs if ours.is_timed and first.is_timed]:
            backend, baseline = (outcome.contender.label for outcome in pairs[0])
            yield {
                "backend": backend,
                "baseline": baseline,
                "count": len(speeds),
                "geometric_mean": geometric_mean(speeds),
                "lowest": min(speeds),
                "highest": max(speeds),
            }


def summary(everything: Sequence[Measured]) -> str:
    return "\n".join(
        f"{printable_name(mean['backend'])} has {ratio_text(mean['geometric_mean'])} the speed of "
        f"{printable_name(mean['baseline'])}: the geometric mean of {mean['count']} of {len(everything)}, "
        f"from {ratio_text(mean['lowest'])} to {ratio_text(mean['highest'])}."
        for mean in _means(everything)
    )


def document(
    everything: Sequence[Measured], contenders: Sequence[Contender], schedule: Schedule
) -> dict[str, Any]:
    facts: Any = environment(replace(each.target.handle.info, name=each.label) for each in contenders)
    for each in contenders:
        facts["backends"][each.label] |= {
            "backend": each.target.name,
            "profile": each.target.profile.name,
            "bare": each.bare,
        }
    return {
        "schema": SCHEMA,
        **facts,
        "method": {"rounds": schedule.rounds, "warm_up": schedule.warm_up, "turn": schedule.turn},
        "benchmarks": [
            {
                "name": measured.name,
                **measured.facts,
                "baseline": measured.baseline and measured.baseline.contender.label,
                "results": [_entry(outcome, measured.baseline) for outcome in measured.outcomes],
            }
            for measured in everything
        ],
        "summary": list(_means(everything)),
    }


def _entry(outcome: Outcome, baseline: Outcome | None) -> dict[str, Any]:
    return {
        "backend": outcome.contender.label,
        "verdict": str(outcome.ruling.verdict),
        "message": outcome.ruling.message,
        "fallback_nodes": list(outcome.left),
        "seconds": asdict(outcome.time) if outcome.is_timed else None,
        "speed": asdict(outcome.speed(baseline)) if outcome.is_timed and baseline else None,
        "runs": outcome.runs,
        "samples": outcome.seconds,
    }
