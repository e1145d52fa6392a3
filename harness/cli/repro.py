"""`tflite-harness repro`"""

from __future__ import annotations

import argparse
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli.flags import add_reproducer, add_target
from harness.errors import UsageError
from harness.report.exactness import exactness_note
from harness.report.printing import print_text
from harness.runner import values
from harness.runner.result import WRONG, Exactness, Verdict, is_users
from harness.runner.shortfall import shortfalls
from pytest_tflite_harness.options import OPTIONS, destination

if TYPE_CHECKING:
    from harness.cases import Case
    from harness.diagnose.oracle import Evidence
    from harness.diagnose.shrink import Shrunk
    from harness.diagnose.target import Target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", metavar="CASE", help="a case's name; with a *, the first that fails")
    add_target(parser)
    for name in ("compile", "bit-exact", "rounding"):
        parser.add_argument(f"--{name}", dest=destination(name), **OPTIONS[name])
    parser.add_argument("--out", "-o", metavar="DIR", help="the folder to write (default: repro-CASE)")
    add_reproducer(parser)


def main(arguments: argparse.Namespace) -> int:
    from harness.cli.reproducing import deliver, reduced
    from harness.cli.target import target_of
    from harness.diagnose.oracle import Witnesses
    from harness.report.reproducer import check_folder
    from harness.runner.selection import Selection

    if is_users(arguments.case):
        raise UsageError("repro takes a case of the suites; only pytest can build one of your own tests")
    cases, seconds = (
        Selection({"case": [arguments.case]}).cases,
        values.seconds(arguments.max_time, "--max-time"),
    )
    if arguments.out is not None or len(cases) == 1:
        check_folder(_folder(arguments, cases[0].name), arguments.force)
    with target_of(arguments) as target, closing(Witnesses(target.timeout)) as witnesses:
        if not (evidence := _first_failure(cases, target)):
            print_text(f"{target.name} passes {arguments.case}, so there is nothing to reproduce.")
            return 0
        name = evidence.result.case
        check_folder(folder := _folder(arguments, name), arguments.force)
        deliver(
            _concluded(reduced(evidence, target, witnesses, seconds, trusted=True), target),
            folder,
            target,
            target.command("repro", name),
        )
    return 1


def _concluded(shrunk: Shrunk, target: Target) -> Shrunk:
    """Says whether LiteRT's reference fails the model too, or makes its bits the right values."""
    result, prepared = shrunk.last.result, shrunk.last.prepared
    if result.exactness == Exactness.DIFFERS:
        last = replace(shrunk.last, prepared=target.reference.expecting_its_bits(result, prepared))
    else:
        last = replace(shrunk.last, result=target.reference.with_opinion(result, prepared))
    return replace(shrunk, first=last if shrunk.first is shrunk.last else shrunk.first, last=last)


def _folder(arguments: argparse.Namespace, case: str) -> Path:
    return values.path_in(Path(), f"repro-{case}" if arguments.out is None else arguments.out)


def _first_failure(cases: list[Case], target: Target) -> Evidence | None:
    from harness.diagnose.oracle import examine_on
    from harness.report.progress import tracked
    from harness.runner.judge import prepare

    results = []
    with tracked(cases, "Looking for a failure") as remaining:
        for case in remaining:
            evidence = examine_on(target, prepare(case, target.profile), case.name)
            if evidence.result.verdict in WRONG:
                return evidence
            results.append(evidence.result)
    if all(result.verdict != Verdict.PASS for result in results):
        raise UsageError(f"{results[0].case} is {results[0].verdict} on {target.name}: {results[0].message}")
    if shortfall := next(shortfalls(results), None):
        raise UsageError(f"{target.name} {shortfall.text}")
    if note := exactness_note(results):
        print_text(f"{target.name}: {note}")
    return None
