"""How time and memory grow at ten times the size. Linear growth gives 10, and fixed costs less. Linux only.

python benchmarks/scaling.py tensors   # one case from its expectation to its verdict
python benchmarks/scaling.py cases     # the command, with its results file
python benchmarks/scaling.py known     # known failures, where a tenth of the cases fail
"""

import argparse
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from children import cost_of

from harness import cli
from harness.accuracy.profiles import STANDARD
from harness.backends import registry
from harness.cases import TensorSpec, fed, fixed, one_node, seeded, tensor
from harness.cases.build import build
from harness.cases.suite import all_cases
from harness.ops import OPERATORS
from harness.report.known_draft import draft
from harness.runner import selection
from harness.runner.handle import BackendHandle
from harness.runner.judge import assess, prepare_built
from harness.runner.known.entry import EntryIndex
from harness.runner.known.reading import read_entries
from harness.runner.known.staleness import find_stale
from harness.runner.result import Result

WIDTH = 64  # the elements of a row; the number of rows grows
WINDOW = {"padding": "SAME", "stride_w": 1, "stride_h": 1}
# An operator and type; its inputs, given a function that describes one and the rows; its options.
NODES = [
    ("TANH", "float32", lambda new, n: {"x": new(n, WIDTH)}, {}),
    ("ADD", "qint8", lambda new, n: {"x": new(n, WIDTH), "b": new(n, WIDTH)}, {}),
    ("SOFTMAX", "float32", lambda new, n: {"x": new(n, WIDTH)}, {"beta": 1}),
    ("SUM", "float32", lambda new, n: {"x": new(n, WIDTH), "axes": fixed([0])}, {}),
    ("CUMSUM", "float32", lambda new, n: {"x": new(n, WIDTH), "axes": fixed(0)}, {}),
    ("TOPK_V2", "float32", lambda new, n: {"x": new(WIDTH, n), "k": fixed(5)}, {}),
    ("TRANSPOSE", "qint8", lambda new, n: {"x": new(n, WIDTH), "perm": fixed([1, 0])}, {}),
    ("GATHER", "float32", lambda new, n: {"x": new(n, WIDTH), "at": fed([np.arange(n)])}, {}),
    ("FULLY_CONNECTED", "float32", lambda new, n: {"x": new(2, WIDTH), "w": new(n, WIDTH)}, {}),
    ("CONV_2D", "float32", lambda new, n: {"x": new(1, n, 8, 8), "w": new(8, 3, 3, 8), "b": new(8)}, WINDOW),
    (
        "MAX_POOL_2D",
        "qint8",
        lambda new, n: {"x": new(1, n, 8, 8)},
        WINDOW | {"filter_width": 3, "filter_height": 3},
    ),
]


def measured(work, rounds=3):
    """The least CPU seconds of some calls, and the most bytes that another holds."""
    times = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak


def show(label, small, large):
    """Each is seconds and bytes."""
    times = f"{small[0] * 1e3:8.1f} to {large[0] * 1e3:8.1f} ms {large[0] / small[0]:5.1f}x"
    memory = f"{small[1] / 1e6:6.1f} to {large[1] / 1e6:6.1f} MB {large[1] / small[1]:5.1f}x"
    print(f"{label:30}{times}  {memory}", flush=True)


def judged(handle, node, rows, spoiled):
    op, type_name, inputs, options = node
    specs = inputs(lambda *shape: tensor(type_name, shape), rows)
    outputs = dict.fromkeys(["y", "indices"] if op == "TOPK_V2" else ["y"], TensorSpec())
    sample = one_node(OPERATORS[op], specs, options, outputs)
    prepared = prepare_built(build(sample.change(*specs.keys() & {"w"}, constant=True), seeded(op), STANDARD))
    execution = handle.execute(prepared.job)
    if spoiled:
        execution.outputs[0][0] += 1
    result = assess(prepared, execution, partial(Result, op, handle.info.name, op, type_name, "standard"))
    assert result.verdict == ("fail" if spoiled else "pass"), result


def tensors(arguments):
    """Of a worker, only this process's side counts."""
    spec, rows = registry.find(arguments.backend), (arguments.size or 100_000) // WIDTH
    here, worker = BackendHandle(spec, in_process=True), BackendHandle(replace(spec, isolated=True))
    lines = [(f"{node[0]} {node[1]}", here, node, False) for node in NODES]
    lines += [("TANH, all wrong", here, NODES[0], True), ("TANH, in a worker", worker, NODES[0], False)]
    for label, handle, node, spoiled in lines:
        show(label, *(measured(partial(judged, handle, node, n, spoiled)) for n in (rows, 10 * rows)))
    worker.close()


def run_copies(arguments):
    """The command itself, on one small case with other data each time."""
    case = next(case for case in all_cases(["ADD"]) if case.name.startswith("ADD-float32-shapes_"))
    copies = [replace(case, name=f"{case.name}-seed_{seed}") for seed in range(arguments.size)]
    selection.all_cases = lambda *_: copies
    sys.exit(cli.main(["run", "--backend", arguments.backend, "--json", "results.json"]))


def cases(arguments):
    """Beyond a run of one case."""

    def cost(count):
        with tempfile.TemporaryDirectory() as folder:
            options = f"--backend={arguments.backend}", f"--size={count}"
            found = cost_of(
                sys.executable, str(Path(__file__).resolve()), "run-copies", *options, folder=folder
            )
        return np.array([found.cpu, found.megabytes * 2**20])

    count, fixed = arguments.size or 2000, cost(1)
    show(f"{count} cases", cost(count) - fixed, cost(10 * count) - fixed)


def bookkeeping(count, folder):
    """Writing a file of known failures, looking every case up in it, and finding its stale patterns."""
    suite, rng, results = all_cases(["ADD", "CONV_2D", "TANH"]), seeded("failures"), []
    for number, place in enumerate(np.resize(rng.permutation(len(suite)), count)):
        case, verdict = suite[place], "fail" if rng.rand() < 0.1 else "pass"
        op, type_name, label = case.name.split("-", 2)
        name = f"{op}-{type_name}-copy_{number // len(suite)}-{label}"
        results.append(Result(name, "Npu", op, case.dtype, "standard", verdict))
    file = Path(folder, "known.toml")
    file.write_text(draft(results, []), encoding="utf-8")
    entries = read_entries(file, file.name)
    return {
        "write": measured(partial(draft, results, []), 1),
        "look up": measured(lambda: list(map(EntryIndex(entries).listing, (r.case for r in results))), 1),
        "find stale": measured(partial(find_stale, entries, results, []), 1),
    }


def known(arguments):
    count = arguments.size or 2000
    with tempfile.TemporaryDirectory() as folder:
        small, large = bookkeeping(count, folder), bookkeeping(10 * count, folder)
    for step in small:
        show(f"{count} cases: {step}", small[step], large[step])


def main():
    actions = {"tensors": tensors, "cases": cases, "known": known, "run-copies": run_copies}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=actions)
    parser.add_argument("--backend", default="CpuRef")
    parser.add_argument("--size", type=int, help="the smaller number of elements or cases")
    arguments = parser.parse_args()
    actions[arguments.action](arguments)


if __name__ == "__main__":
    main()
