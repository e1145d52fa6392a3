"""What a worker process adds to a small case, and how its memory develops. Linux only.

python benchmarks/isolation.py CpuRef LiteRtRef Xnnpack --cases 50000
"""

import argparse
import os
import re
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from harness.accuracy.profiles import STANDARD
from harness.backends import registry
from harness.cases.suite import all_cases
from harness.runner.handle import BackendHandle
from harness.runner.judge import prepare
from harness.runner.result import Verdict

SMALL = 1000  # elements in the largest output
ROUNDS = 10


def small_jobs():
    """The suites' small cases of every operator and type, so that a cache by model would show as growth."""
    chosen = (case for case in all_cases() if re.search("-(shapes?_|graph_|resize|constant)", case.name))
    for case in chosen:
        prepared = prepare(case, STANDARD)
        sizes = [output.interval.value.size for run in prepared.built.runs for output in run.expected]
        if max(sizes) <= SMALL:
            yield prepared.job


def seconds(handle, job):
    start = time.perf_counter()
    handle.execute(job)
    return time.perf_counter() - start


def descendants(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    children = [child for file in files for child in file.read_text().split()]
    return {*children, *(each for child in children for each in descendants(child))}


def megabytes(pids):
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def survives(worker, job):
    return worker.execute(job).verdict not in (Verdict.CRASH, Verdict.TIMEOUT)


def time_added(here, worker, jobs):
    """Each model's best of several alternating rounds, which leaves out waiting for a busy processor."""
    rounds = [[(seconds(here, job), seconds(worker, job)) for job in jobs] for _ in range(ROUNDS)]
    alone, isolated = np.min(rounds, axis=0).T * 1e3
    return f"{np.median(alone):.2f} ms in process, the worker adds {np.median(isolated - alone):.2f} ms"


def memory(worker, jobs, cases, others):
    """Of the worker and all that it has started."""
    sizes = []
    for number, job in enumerate(islice(cycle(jobs), cases), 1):
        assert survives(worker, job)
        if number % max(1, cases // 10) == 0:
            sizes.append(f"{megabytes(descendants(os.getpid()) - others):.1f}")
    return f"MB after each tenth of {cases} cases: {' '.join(sizes)}"


def measure(name, jobs, cases):
    spec, others = replace(registry.find(name), isolated=True), descendants(os.getpid())
    worker = BackendHandle(spec)
    if worker.info.unavailable:
        return f"unavailable: {worker.info.unavailable}"
    jobs = [job for job in jobs if survives(worker, job)]  # a new worker would hide the old one's growth
    sizes = memory(worker, jobs, cases, others)
    added = time_added(BackendHandle(spec, in_process=True), worker, jobs[:: max(1, len(jobs) // 200)])
    worker.close()
    return f"{len(jobs)} models; {added}; {sizes}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="+")
    parser.add_argument("--cases", type=int, default=50_000)
    arguments = parser.parse_args()
    jobs = list(small_jobs())
    for name in arguments.backends:
        print(f"{name}: {measure(name, jobs, arguments.cases)}", flush=True)


if __name__ == "__main__":
    main()
