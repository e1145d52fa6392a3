"""The speed targets, each a ratio within one run: python benchmarks/targets.py [ROW...]

The exit status is 1 if a target is missed or one of our backends is wrong.

- `functions`. Times: CpuAcc on twelve float32 functions of 256 Ki values. LOG's are from 2 to 256, since
  XNNPACK's is wrong near 1. Against: XNNPACK's bare `invoke`. Target: A geometric mean of 1.05x, and none
  under 0.8x.
- `models`. Times: CpuAcc on the convolutional models. The others are listed apart. Against: XNNPACK, with
  inputs set and outputs read. Target: A geometric mean of 1.15x.
- `language`. Times: CpuAcc on each signature of the models in `--language-models DIR`. Against: XNNPACK, with
  inputs set and outputs read, which copies the KV caches twice. Its bare `invoke` is shown too. Target: 1.0x
  on each. Judging a whole language model takes minutes, so only the KV caches of its first layers are judged,
  with every node before them. Its other outputs must be finite. `--all-nodes` judges all of it.
- `threads`. Times: CpuAcc with one thread and with two; the ratio is its gain. Against: XNNPACK's gain in the
  same rounds. Target: 0.9x on each convolutional model and large tensor. On small tensors, a gain of 0.97x,
  which is no slower but for noise.
- `reference`. Times: CpuRef on the convolutional models, with one BLAS thread. Against: LiteRtRef. Target:
  1.0x on each.
- `sweep`. Times: The command `sweep TANH --backend CpuAcc -n 2`, start-up included. Against: The time
  inside numpy's float64 `tanh` for the same inputs. Target: At most 2x the time.
- `gpu`. Times: GpuAcc on those functions, ADD and MUL, with 64 Mi values on the device. Against: A
  device-to-device copy. Target: 0.85x its bandwidth on each. Without a GPU it is `not measured`.

The models are those in `--models DIR`, or in `models/` of `HARNESS_OUTSIDE_DATA`. One counts as
convolutional if convolutions have most of its multiply-adds, and it has neither int16 nor dynamic-range
layers. One that either backend declines is named, and is in no figure. `--only NAME` chooses operators and
models, `--range LOW HIGH` a part of the sweep, and `--rounds N` the number of rounds.

`--avx2` measures the AVX2 paths on a processor that has AVX-512. It builds hide_avx512.c with `cc` and runs
the benchmark with that preloaded, so that XNNPACK, numba and numpy all see AVX2 and nothing newer. It needs
Linux on x86-64. The last line of the output names the instruction set that was in use.
"""

import os

# Before numpy loads, and for every worker: CpuRef is to use one thread, as LiteRT's reference does.
os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1"))

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from gpu_bandwidth import bandwidth
from instruction_sets import instruction_set, without_avx512
from workloads import FirstLayers, Model, function_case

import harness
from harness.accuracy.profiles import STRICT
from harness.backends import registry
from harness.backends.interpreter.stopwatch import Stopwatch
from harness.diagnose.bench.checks import CaseWork
from harness.diagnose.bench.contenders import Entry, started
from harness.diagnose.bench.operators import case_for
from harness.diagnose.bench.rounds import Schedule, Spread, measure
from harness.diagnose.compare.seeded import with_inputs
from harness.diagnose.compare.signatures import signatures_in
from harness.diagnose.oracle import Witnesses
from harness.diagnose.sweep.inputs import Inputs
from harness.diagnose.sweep.subject import Request, node_for
from harness.report.bench import failure_of, note_on, ratio_text, seconds_text, spread_text
from harness.report.environment import environment
from harness.report.table import table
from harness.runner.judge import judge
from harness.runner.result import WRONG

FUNCTIONS = "RELU RELU6 LOGISTIC TANH ELU HARD_SWISH GELU EXP LOG SIN COS SQRT".split()  # noqa: SIM905
SMALL = [("TANH", (1024,)), ("TANH", (16384,)), ("ADD", (16384,)), ("CONV_2D", (1, 8, 8, 16))]
LARGE = [("TANH", (1 << 18,)), ("GELU", (1 << 20,)), ("ADD", (1 << 20,)), ("CONV_2D", (1, 56, 56, 32))]
NO_SLOWER = 0.97  # a backend against itself is about that far from 1
OURS = ("CpuRef", "CpuAcc")
FIRST_NODES = 100  # of a language model; they hold a whole layer and the caches of two


def entry(name, bare=False, **options):
    suffix = "".join(f",{key}={value}" for key, value in options.items()) + ",bare" * bare
    return Entry(registry.find(name), options, bare, suffix)


class Targets:
    """Each row is a method."""

    def __init__(self, arguments, witnesses):
        self.arguments, self.witnesses = arguments, witnesses
        self.schedule = Schedule(arguments.rounds)
        self.lines, self.wrong = [], False

    def functions(self):
        works = (CaseWork(function_case(op)) for op in FUNCTIONS if self.chosen(op))
        speeds = self.compared("Functions", works, entry("Xnnpack", bare=True), entry("CpuAcc", threads=1))
        self.note("functions", "CpuAcc / XNNPACK's invoke, geometric mean", speeds, geometric_mean, 1.05)
        self.note("functions", "the lowest", speeds, min, 0.8)

    def models(self):
        pair = entry("Xnnpack"), entry("CpuAcc", threads=1)
        speeds = self.compared("Convolutional models", self.works(convolutional=True), *pair)
        self.note("models", "CpuAcc / XNNPACK, geometric mean", speeds, geometric_mean, 1.15)
        self.compared("Other models, which have no target", self.works(convolutional=False), *pair)

    def language(self):
        entries = entry("Xnnpack"), entry("Xnnpack", bare=True), entry("CpuAcc", threads=1)
        ratios = {
            "against invoke": lambda _, bare, ours: bare / ours,
            "speed": lambda theirs, _, ours: theirs / ours,
        }
        speeds = self.tabulated("Language models", self.signatures(), entries, ratios)
        self.note("language", "CpuAcc / XNNPACK, the lowest", speeds, min, 1)

    def threads(self):
        shares = self.gains("Convolutional models", self.works(convolutional=True), bare=False)
        shares += self.gains("Large tensors", self.layers(LARGE), bare=True)
        self.note("threads", "CpuAcc's gain / XNNPACK's, the lowest", shares, min, 0.9)
        pair = entry("CpuAcc", threads=1), entry("CpuAcc", threads=2)
        speeds = self.compared("Small tensors", self.layers(SMALL), *pair)
        self.note("threads", "CpuAcc's gain on small tensors, the lowest", speeds, min, NO_SLOWER)

    def reference(self):
        works = self.works(convolutional=True)
        speeds = self.compared("Reference kernels", works, entry("LiteRtRef"), entry("CpuRef"))
        self.note("reference", "CpuRef / LiteRtRef, the lowest", speeds, min, 1)

    def sweep(self):
        """Half of numpy's work comes before the command and half after it. Only its tanh is timed."""
        limits = self.arguments.range
        inputs = Inputs(node_for(Request("TANH")), STRICT, limits)
        command = [sys.executable, "-m", "harness", "sweep", "TANH", "--backend=CpuAcc", "-n2", "--restart"]
        with tempfile.TemporaryDirectory() as folder:
            results = Path(folder, "results.json")
            command += [f"--checkpoint={Path(folder, 'checkpoint')}", f"--json={results}"]
            subprocess.run([*command, "--range=1:1.2"], capture_output=True)  # fills the compiler's cache
            results.unlink(missing_ok=True)
            before = tanh_seconds(inputs, inputs.blocks[::2])
            command += [f"--range={limits[0]}:{limits[1]}"] if limits else []
            seconds, done = Stopwatch()(partial(subprocess.run, command, capture_output=True, text=True))
            baseline = before + tanh_seconds(inputs, inputs.blocks[1::2])
            right = done.returncode == 0 and json.loads(results.read_text())["inputs"] == inputs.size
        self.wrong |= not right
        print(f"Sweep\n{done.stdout}{'' if right else done.stderr}")
        print(f"{seconds_text(seconds)} against numpy's {seconds_text(baseline)}\n" * right, flush=True)
        what = "the sweep's time / numpy's" + ", on a range" * bool(limits)
        self.note("sweep", what, [seconds / baseline] * right, max, 2, at_most=True)

    def gpu(self):
        ops, rows, shares = [op for op in (*FUNCTIONS, "ADD", "MUL") if self.chosen(op)], [], []
        with started([entry("GpuAcc")], in_process=True) as (contender,):
            reason = contender.target.handle.info.unavailable
            for op in () if reason else ops:
                passes = judge(case_for(op), contender.target.handle).verdict == "pass"
                share = passes and contender.target.handle.apply(bandwidth, op, self.schedule)
                self.wrong |= not share
                shares += [share.median] if share else []
                rows.append(
                    [op, ratio_text(share.median), spread_text(share)] if share else [op, "WRONG", ""]
                )
        print(f"GpuAcc\n{reason or table(['', 'bandwidth', 'quartiles'], rows, 1)}\n", flush=True)
        self.note("gpu", "GpuAcc's bandwidth / a copy's, the lowest", shares, min, 0.85)

    def chosen(self, name):
        return any(fnmatchcase(name, pattern) for pattern in self.arguments.only or ["*"])

    @cached_property
    def _models(self):
        paths = sorted(self.arguments.models.glob("*.tflite")) if self.arguments.models else []
        if not paths:
            print("No models: give a folder with --models, or HARNESS_OUTSIDE_DATA with models/ in it.\n")
        return [Model(path, self.witnesses) for path in paths if self.chosen(path.stem)]

    def works(self, **kind):
        return [model.work for model in self._models if kind.items() <= vars(model).items()]

    def signatures(self):
        if not (folder := self.arguments.language_models):
            print("No language models: give a folder with --language-models.\n")
        for path in sorted(folder.glob("*.tflite")) if folder else ():
            for signature in signatures_in(partial(path.open, "rb")):
                if self.chosen(name := f"{path.stem} {signature.name}".strip()) or self.chosen(path.stem):
                    graph, content = signature.read()
                    count = len(graph.nodes) if self.arguments.all_nodes else FIRST_NODES
                    yield FirstLayers(
                        name, replace(with_inputs(graph, {}), model=content), self.witnesses, count
                    )

    def layers(self, shapes):
        return [CaseWork(case_for(op, None, shape)) for op, shape in shapes if self.chosen(op)]

    def compared(self, title, works, baseline, ours):
        """Prints a table, and returns our speeds where both have a time."""
        return self.tabulated(title, works, [baseline, ours], {"speed": np.divide})

    def gains(self, title, works, bare):
        """Prints what each backend gains from a second thread, and returns our gains over XNNPACK's."""
        entries = [entry("Xnnpack", bare, threads=count) for count in (1, 2)]
        entries += [entry("CpuAcc", threads=count) for count in (1, 2)]
        ratios = {
            "XNNPACK's gain": lambda *times: times[0] / times[1],
            "CpuAcc's": lambda *times: times[2] / times[3],
            "ratio": lambda *times: times[2] / times[3] / (times[0] / times[1]),
        }
        return self.tabulated(title, works, entries, ratios)

    def tabulated(self, title, works, entries, ratios):
        """Prints times and ratios, and returns the last ratio of each work on which every entry has a time.

        `ratios` maps a heading to a function of each entry's times, which are arrays over the rounds.
        """
        if not (works := list(works)):
            return []
        rows, medians, notes = [], [], []
        with started(entries) as contenders:
            for work in works:
                outcomes = measure(work, contenders, self.schedule)
                times = [seconds_text(o.time.median) if o.is_timed else o.ruling.verdict for o in outcomes]
                cells = [""] * (len(ratios) + 1)
                if all(outcome.is_timed for outcome in outcomes):
                    seconds = np.array([outcome.seconds for outcome in outcomes])
                    spreads = [Spread.of(ratio(*seconds)) for ratio in ratios.values()]
                    medians.append(spreads[-1].median)
                    cells = [*(ratio_text(each.median) for each in spreads), spread_text(spreads[-1])]
                rows.append([work.name, *times, *cells])
                for outcome in outcomes:
                    if outcome.ruling.verdict in WRONG:
                        self.wrong |= outcome.contender.target.name in OURS
                        notes.append(failure_of(work.name, outcome))
                    elif note := note_on(outcome):
                        notes.append(f"{work.name}, {outcome.contender.label}: {note}")
        headings = [title, *(each.label for each in contenders), *ratios, "quartiles"]
        print(table(headings, rows, text_columns=1), *notes, "", sep="\n", flush=True)
        return medians

    def note(self, row, what, ratios, combine, target, at_most=False):
        wanted = f"at {'most' if at_most else 'least'} {ratio_text(target)}"
        if not ratios:
            self.lines.append([row, what, wanted, "not measured", "", ""])
            return
        ratio = combine(ratios)
        met = ratio <= target if at_most else ratio >= target
        self.lines.append(
            [row, what, wanted, "met" if met else "MISSED", ratio_text(ratio), str(len(ratios))]
        )


def tanh_seconds(inputs, blocks):
    """In pieces that stay in the cache, which is numpy's quickest way."""
    seconds, out = 0.0, np.empty(1 << 15)
    with np.errstate(all="ignore"):
        for block in blocks:
            (values,) = inputs.between(block.start, block.stop)
            for at in range(0, values.size, out.size):
                x = values[at : at + out.size].astype(np.float64)
                start = time.perf_counter()
                np.tanh(x, out=out[: x.size])
                seconds += time.perf_counter() - start
    return seconds


ROWS = ("functions", "models", "language", "threads", "reference", "sweep", "gpu")


def main(argv=None):
    data = os.environ.get("HARNESS_OUTSIDE_DATA")
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("rows", metavar="ROW", nargs="*", help=f"{', '.join(ROWS)} (default: all)")
    add("--models", metavar="DIR", type=Path, default=data and Path(data, "models"), help="of .tflite files")
    add("--language-models", metavar="DIR", type=Path, help="of .tflite files, for the row `language`")
    add("--all-nodes", action="store_true", help="judge every node of a language model")
    add("--only", metavar="NAME", action="append", help="only this operator or model; * is a wildcard")
    add("--rounds", metavar="N", type=int, default=Schedule().rounds)
    add("--range", metavar=("LOW", "HIGH"), type=float, nargs=2, help="sweep only these inputs")
    add("--avx2", action="store_true", help="hide AVX-512 and VNNI from every backend")
    arguments = parser.parse_args(argv)
    if unknown := [row for row in arguments.rows if row not in ROWS]:
        parser.error(f"unknown row {unknown[0]!r}; choose from {', '.join(ROWS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if arguments.avx2 and instruction_set() != "AVX2":
        return without_avx512(__file__, sys.argv[1:] if argv is None else argv)
    with closing(Witnesses()) as witnesses:
        targets = Targets(arguments, witnesses)
        for row in arguments.rows or ROWS:
            getattr(targets, row)()
    print(table(["row", "ratio", "target", "", "measured", "of"], targets.lines, text_columns=4))
    hardware = environment([])["hardware"]
    machine = f"{hardware['cpu']}, {hardware['cores']} cores, {instruction_set()}"
    print(f"\n{machine}; harness {harness.__version__}")
    return int(targets.wrong or any("MISSED" in line for line in targets.lines))


if __name__ == "__main__":
    sys.exit(main())
