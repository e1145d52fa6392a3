"""`python -m mutation.fuzzing`: do generated graphs blame a backend that is right?

Each graph runs on CpuRef, on CpuAcc, and on two of the correct variants that differ from CpuRef in one of its
operators. The graphs take the variants' profiles in turn.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

from harness.accuracy.profiles import find_profile
from harness.backends import registry
from harness.cases import seeded
from harness.cases.generated.names import numbered_case
from harness.report.table import table
from harness.runner.handle import BackendHandle
from harness.runner.judge import judge
from mutation import load

_OURS = ("CpuRef", "CpuAcc")
_VARIANTS_PER_GRAPH, _GRAPHS_PER_TASK = 2, 500


@cache
def _handle(name):
    return BackendHandle(registry.find(name), in_process=True)


@cache
def _differs(entry, op, dtype):
    return dtype in entry.dtypes(op)


def results(seed, numbers, ours=_OURS):
    _, variants = load()
    profiles = sorted({entry.profile for entry in variants} | {"strict"})
    for number in numbers:
        profile = find_profile(profiles[number % len(profiles)])
        case = numbered_case(profile, seed, number)
        fitting = [
            entry.name
            for entry in variants
            if entry.profile == profile.name and any(_differs(entry, op, case.dtype) for op in case.ops)
        ]
        chosen = seeded(case.name).permutation(fitting)[:_VARIANTS_PER_GRAPH]
        for name in (*ours, *map(str, chosen)):
            yield judge(case, _handle(name), profile)


def _tally(seed, numbers):
    counts, alarms = Counter(), []
    for result in results(seed, numbers):
        counts[result.backend, result.verdict] += 1
        if result.verdict not in ("pass", "unsupported"):
            alarms.append(f"{result.verdict.upper()} {result.backend} {result.case}: {result.message!r:.200}")
    return counts, alarms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-n", type=int, help="processes to use (default: all cores)")
    arguments = parser.parse_args()
    numbers, counts, alarms = range(arguments.graphs), Counter(), 0
    tasks = [numbers[start : start + _GRAPHS_PER_TASK] for start in numbers[::_GRAPHS_PER_TASK]]
    with ProcessPoolExecutor(arguments.n) as pool:
        for task, (counted, found) in zip(
            tasks, pool.map(partial(_tally, arguments.seed), tasks), strict=True
        ):
            counts, alarms = counts + counted, alarms + len(found)
            print(*found, f"{task.stop:,} graphs", sep="\n", flush=True)
    names = sorted({name for name, _ in counts})
    rows = [[name, str(counts[name, "pass"]), str(counts[name, "unsupported"])] for name in names]
    print(table(["backend", "pass", "unsupported"], rows, 1))
    print(f"{alarms} false alarms in {counts.total():,} runs of {arguments.graphs:,} graphs.")
    return 1 if alarms else 0


if __name__ == "__main__":
    sys.exit(main())
