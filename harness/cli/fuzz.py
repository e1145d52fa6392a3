"""`tflite-harness fuzz`"""

from __future__ import annotations

import argparse
import math
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli.flags import add_target, process_count, processes
from harness.errors import BackendCrashed, UsageError
from harness.report.printing import print_problem, print_text
from harness.runner import values
from harness.runner.signals import interruptible, uninterrupted
from pytest_tflite_harness.options import OPTIONS

if TYPE_CHECKING:
    from harness.diagnose.fuzz.causes import Fault
    from harness.diagnose.fuzz.fuzzer import Plan
    from harness.diagnose.fuzz.tally import Tally
    from harness.diagnose.target import Target
    from harness.report.ending import Ending

_DEFAULT_GRAPHS = 2000
_SHRINKING_SECONDS = 60.0  # for each distinct fault


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    add, extent = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    extent("--graphs", metavar="N", type=_count, help=f"how many to try (default: {_DEFAULT_GRAPHS})")
    extent("--max-time", metavar="S", help="seconds to try graphs for, in place of --graphs")
    add("--seed", metavar="N", default="0", help="chooses the graphs (default: 0)")
    add("--op", action="append", default=[], help="only graphs that hold this operator; repeatable")
    add("--known-failures", **OPTIONS["known-failures"])
    add("--json", metavar="FILE", help="write a result for each graph to this file")
    add("--out", "-o", metavar="DIR", help="write a reproducer of each new fault into this folder")
    add("--force", "--overwrite", action="store_true", help="write into a folder that exists")
    add("-n", dest="processes", metavar="N", type=processes, help="processes to use (default: one per core)")


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < len(text.lstrip("0")) <= 12):
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(text)


@interruptible()
def main(arguments: argparse.Namespace) -> int:
    from harness.cases.depth import DEFAULT
    from harness.cli.target import target_of
    from harness.diagnose.fuzz.fuzzer import Plan
    from harness.diagnose.fuzz.tally import Tally
    from harness.report.ending import Ending
    from harness.report.fuzz_text import describe_fault, summary
    from harness.report.reproducer import check_folder
    from harness.report.stored.schema import Environment
    from harness.runner.known.failures import KnownFailures
    from harness.runner.scope import Scope

    here = Path.cwd()
    json = None if arguments.json is None else values.results_path({"json": arguments.json}, here)
    known = KnownFailures({"known-failures": arguments.known_failures or ()}, here, json)
    plan = Plan(values.seed(arguments.seed), _operators(arguments.op), known.entries)
    if (out := None if arguments.out is None else values.path_in(Path(), arguments.out)) is not None:
        check_folder(out, arguments.force)
    # Entries for the suites' own cases are not stale because no graph shows their faults.
    ending, tally = Ending(KnownFailures({}, here, json), json), Tally(keeps_all=json is not None)
    with target_of(arguments) as target:
        complete = _fuzz(arguments, plan, target, tally, ending)
        info = replace(
            target.handle.info, flags=[list(flag) for flag in target.flags if flag[0] != "profile"]
        )
        with uninterrupted():
            ending.write(tally.results, [info], complete, Scope(DEFAULT, None), Environment())
            ending.check_judged(tally.results, [info])
        faults = tally.faults.distinct()
        print_text(summary(target.name, tally, faults))
        for number, fault in enumerate(faults, 1):
            print_text(describe_fault(number, fault, target))
        if out is not None:
            _write_reproducers([fault for fault in faults if not fault.is_known], out, target, complete)
    for problem, _ in ending.problems:
        print_problem(problem)
    return ending.status(failed=not all(fault.is_known for fault in faults))


def _operators(names: list[str]) -> list[str]:
    from harness.cases.generated.operators import why_not_generated
    from harness.ops import find_operator

    ops = [find_operator(name).name for name in names]
    for op in ops:
        if reason := why_not_generated(op):
            raise UsageError(
                f"generated graphs have no {op}, because {reason}; try: tflite-harness run --op {op}"
            )
    return ops


def _fuzz(arguments: argparse.Namespace, plan: Plan, target: Target, tally: Tally, ending: Ending) -> bool:
    """Returns whether it got to its end."""
    from harness.diagnose.fuzz.pool import outcomes
    from harness.report.fuzz_text import state
    from harness.report.progress import progress

    timed = arguments.max_time is not None
    seconds = values.seconds(arguments.max_time, "--max-time") if timed else math.inf
    graphs, start = None if timed else arguments.graphs or _DEFAULT_GRAPHS, time.monotonic()
    try:
        with (
            progress("Fuzzing") as meter,
            closing(outcomes(plan, target, graphs, process_count(arguments.processes))) as found,
        ):
            for outcome in found:
                tally.add(outcome)
                tally.seconds = time.monotonic() - start
                done, total = (tally.graphs, graphs) if graphs else (int(tally.seconds), math.ceil(seconds))
                meter.show(done, total, state(tally))
                if reason := tally.reason_to_stop():
                    ending.not_a_pass(reason)
                    return False
                if tally.seconds >= seconds:
                    break
    except KeyboardInterrupt:
        ending.not_a_pass("it was interrupted")
        return False
    except (BackendCrashed, UsageError) as error:
        ending.broke(f"a process of the fuzzer has stopped: {error}")
        return False
    return True


def _write_reproducers(faults: list[Fault], out: Path, target: Target, reduces: bool) -> None:
    """After an interruption they keep the size that they have."""
    from harness.cli.reproducing import reduced
    from harness.diagnose.oracle import Witnesses
    from harness.diagnose.shrink.search import INTERRUPTED, Shrunk
    from harness.report.reproducer import write_reproducer

    taken: Counter[str] = Counter()
    with closing(Witnesses(target.timeout)) as witnesses:
        for example in (fault.example for fault in faults):
            first = example.smallest
            shrunk = Shrunk(first, first, caveat="the run was stopped, so a smaller model may fail too")
            if reduces:
                shrunk = reduced(first, target, witnesses, _SHRINKING_SECONDS, trusted=True)
                reduces = shrunk.caveat != INTERRUPTED
            taken[name := example.cause.name] += 1
            folder = out / (name if taken[name] == 1 else f"{name}-{taken[name]}")
            write_reproducer(folder, shrunk, target, target.command("repro", example.graph))
            print_text(f"The reproducer is in {folder}")
