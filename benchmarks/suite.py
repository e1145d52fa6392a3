"""What the harness costs beyond pytest. Linux only. Fill the backend's caches with one run first.

python benchmarks/suite.py ratio                # the default suite against as many empty tests
python benchmarks/suite.py ratio --one-in 20    # an estimate of that from a sample
python benchmarks/suite.py stages --one-in 20   # where a case's time goes, without pytest
python benchmarks/suite.py start                # --help, and the time until an operator's first verdict
"""

import argparse
import gc
import sys
import tempfile
import time
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from children import HARNESS, cost_of, until_first_verdict

BLOCK = 24  # neighbours share pools of values, so a sample of single cases would cost more than its share
STAGES = ("build", "write, hash", "read", "load, run", "compare")
BANDS = (0, 0.5, 0.8, 0.9, 0.99, 1)  # of the cases, from the cheapest
EMPTY = """
import pytest

@pytest.mark.parametrize("number", range({count}))
def test_nothing(number):
    pass
"""


def sample(cases, one_in):
    """Blocks at even distances through the suite. With `one_in` beyond their number, the first case."""
    if one_in * BLOCK > len(cases):
        return cases[:1]
    return [case for place, case in enumerate(cases) if place // BLOCK % one_in == one_in // 2]


def run_sample(arguments):
    """The command itself, on fewer cases. It still lists them all."""
    from harness.cli import main
    from harness.runner import selection

    listed = selection.all_cases
    selection.all_cases = lambda *choice: sample(listed(*choice), arguments.one_in)
    sys.exit(main(["run", "--backend", arguments.backend]))


def suite(backend, one_in):
    if one_in == 1:
        return cost_of(*HARNESS, "run", "--backend", backend)
    return cost_of(sys.executable, __file__, "run-sample", f"--backend={backend}", f"--one-in={one_in}")


def empty_tests(count):
    """Without other plugins, which would make pytest slower and the ratio better."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_empty.py").write_text(EMPTY.format(count=count))
        return cost_of(sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", folder=folder)


def ratio(arguments):
    """The empty tests run before and after the suite, in case the machine's speed drifts."""
    from harness.cases.suite import all_cases

    cases = all_cases()
    count = len(sample(cases, arguments.one_in))
    before, ours, after = empty_tests(count), suite(arguments.backend, arguments.one_in), empty_tests(count)
    times = np.array([ours[:2], np.mean([before[:2], after[:2]], axis=0)])
    print(ours.output.splitlines()[-1], f"on {arguments.backend}; {ours.megabytes:.0f} MB")
    if count < len(cases):
        fixed = np.array([suite(arguments.backend, len(cases))[:2], empty_tests(1)[:2]])
        times = fixed + (times - fixed) * len(cases) / count
        print(f"estimated for {len(cases)} cases, with the time to start counted once")
    for clock, (full, empty) in zip(("wall", "CPU"), times.T, strict=True):
        each = f"{full / len(cases) * 1e3:.2f} and {empty / len(cases) * 1e3:.2f} ms each"
        print(f"{clock:4} {full:6.1f} s, empty tests {empty:5.1f} s ({each}): {full / empty:.2f}x")


def stages(arguments):
    """CPU time in this process, in batches as in a run. Our backends reuse the graph that was just read."""
    import harness
    from harness.accuracy.profiles import find_profile
    from harness.cases.suite import all_cases
    from harness.model import memory, read_model
    from harness.runner.execution import execute
    from harness.runner.judge import assess, prepare_built
    from harness.runner.result import Result

    backend, cases = harness.get_backend(arguments.backend), sample(all_cases(), arguments.one_in)
    profile, seconds = find_profile(backend.profile), {stage: [] for stage in STAGES}
    gc.freeze()

    def timed(stage, work, *operands):
        start, result = time.process_time(), work(*operands)
        seconds[stage].append(time.process_time() - start)
        return result

    for first in range(0, len(cases), BLOCK):
        block = cases[first : first + BLOCK]
        built = [timed("build", case.build, profile) for case in block]
        prepared = [timed("write, hash", prepare_built, each) for each in built]
        for case, each in zip(block, prepared, strict=True):
            timed("read", read_model, each.job.model, memory.DEFAULT_LIMIT)
            result = partial(Result, case.name, backend.name, case.op, case.dtype, profile.name)
            timed("compare", assess, each, timed("load, run", execute, backend, each.job), result)
    times = np.transpose([*seconds.values()]) * 1e6
    ordered = times[np.argsort(times.sum(1))]
    print(f"{f'microseconds, {len(cases)} cases':26}", *(f"{name:>12}" for name in (*STAGES, "share")))
    for low, high in [(0, 1), *pairwise(BANDS)]:
        band = ordered[int(low * len(cases)) : int(high * len(cases))]
        means = (f"{mean:12.0f}" for mean in band.mean(0))
        print(f"{f'{low:.0%} to {high:.0%}':26}", *means, f"{band.sum() / times.sum():12.0%}")


def start(arguments):
    """The best of three, which leaves out waiting for a busy processor."""
    from harness.cases.suite import all_cases

    def show(label, costs):
        wall, cpu = np.min(costs, axis=0)
        print(f"{label}: {wall:.2f} s, {cpu:.2f} s of CPU", flush=True)

    show("--help", [cost_of(*HARNESS, "--help")[:2] for _ in range(3)])
    most = max((len(list(cases)), op) for op, cases in groupby(all_cases(), lambda case: case.op))[1]
    for op in arguments.op or ("RELU6", most, "CONV_2D"):
        command = "run", "--backend", arguments.backend, "--op", op
        show(f"the first verdict on {op}", [until_first_verdict(*command) for _ in range(3)])


def main():
    actions = {"ratio": ratio, "stages": stages, "start": start, "run-sample": run_sample}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=actions)
    parser.add_argument("--backend", default="CpuAcc")
    parser.add_argument("--one-in", type=int, default=1, choices=range(1, 1 << 20), metavar="N")
    parser.add_argument("--op", action="append", help="for start")
    arguments = parser.parse_args()
    actions[arguments.action](arguments)


if __name__ == "__main__":
    main()
