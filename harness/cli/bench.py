"""`tflite-harness bench`"""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from harness.accuracy.profiles import STANDARD, find_profile
from harness.backends import registry
from harness.cli.model_file import identity, naming, read_specimen, sources
from harness.diagnose.bench.checks import CaseWork, ModelWork, Work
from harness.diagnose.bench.contenders import Entry, started
from harness.diagnose.bench.operators import case_for
from harness.diagnose.bench.rounds import Schedule, measure
from harness.diagnose.compare.reference import Reference
from harness.diagnose.oracle import Witnesses
from harness.errors import InvalidModel, UsageError
from harness.files import check_writable, write_json, writing
from harness.report import bench as report
from harness.report.printing import print_text
from harness.report.progress import progress
from harness.runner import values
from harness.runner.handle import DEFAULT_TIMEOUT
from harness.runner.result import WRONG
from harness.runner.selection import Selection

_DEFAULT = (("backend", "Xnnpack"), ("backend", "CpuAcc"))


def bench(arguments: argparse.Namespace) -> int:
    _check_flags(arguments)
    json = _json_path(arguments)
    sys.path.append(str(Path.cwd()))  # for a module:Class
    entries = [_entry(kind, text, arguments) for kind, text in arguments.entries or _DEFAULT]
    shared = _options(map(values.backend_option, arguments.backend_option))
    profile = None if arguments.profile is None else find_profile(arguments.profile)
    timeout = None if arguments.timeout is None else values.seconds(arguments.timeout)
    schedule = Schedule(arguments.rounds, arguments.warm_up)
    everything: list[report.Measured] = []
    with closing(Witnesses(timeout or DEFAULT_TIMEOUT)) as witnesses:
        makers = list(_work(arguments, witnesses))
        with started(entries, shared, profile, timeout, arguments.in_process) as contenders:
            try:
                for make in makers:
                    with progress(f"Benchmark {len(everything) + 1} of {len(makers)}") as meter:
                        work = make()
                        with naming(work.name):
                            outcomes = measure(work, contenders, schedule, meter.say)
                    everything.append(report.Measured(work.name, work.facts(), outcomes))
                    print_text("\n" * (len(everything) > 1) + report.describe(everything[-1]))
            finally:  # after Ctrl-C too
                if json and everything:
                    with writing(json):
                        write_json(json, report.document(everything, contenders, schedule))
    if len(everything) > 1 and (means := report.summary(everything)):
        print_text(f"\n{means}")
    if any(outcome.ruling.verdict in WRONG for each in everything for outcome in each.outcomes):
        return 1
    if reason := report.why_not_judged(everything):
        raise UsageError(reason)
    if not any(each.baseline for each in everything):
        raise UsageError("nothing could be timed")
    return 0


def _check_flags(arguments: argparse.Namespace) -> None:
    if not (arguments.models or arguments.ops or arguments.cases):
        raise UsageError("bench needs something to time: MODEL.tflite, --op OP or --case NAME")
    if (arguments.types or arguments.sizes) and not arguments.ops:
        raise UsageError(f"--{'type' if arguments.types else 'size'} needs --op OP")
    if arguments.inputs and len(arguments.models) != 1:
        raise UsageError("--input needs exactly one model")
    if (arguments.delegate_option or arguments.interpreter) and "delegate" not in dict(arguments.entries):
        flag = "interpreter" if arguments.interpreter else "delegate-option"
        raise UsageError(f"--{flag} needs --delegate PATH")


def _json_path(arguments: argparse.Namespace) -> Path | None:
    if arguments.json is None:
        return None
    json = values.path_in(Path(), arguments.json)
    check_writable(json)
    sources(arguments.models, arguments.inputs, json)
    return json


def _entry(kind: str, text: str, arguments: argparse.Namespace) -> Entry:
    name, *words = text.split(",")
    while kind == "delegate" and words and words[0].strip() != "bare" and "=" not in words[0]:
        name += f",{words.pop(0)}"  # a path may have commas
    suffix, words = text.removeprefix(name), [word.strip() for word in words]
    bare, settings = "bare" in words, [word for word in words if word != "bare"]
    if kind == "backend":
        return Entry(registry.find(name), _options(map(values.backend_option, settings)), bare, suffix)
    own, common = (
        _options(values.key_and_text(each, "delegate") for each in texts)
        for texts in (settings, arguments.delegate_option)
    )
    spec = registry.for_delegate(name, common | own, arguments.interpreter or "LiteRt")
    return Entry(spec, {}, bare, suffix)


def _options(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for key, value in pairs:
        if options.setdefault(key, value) != value:
            raise UsageError(
                f"the option {key!r} has two values; to compare them, name the backend twice, "
                f"as in --backend B,{key}={options[key]} --backend B,{key}={value}"
            )
    return options


def _work(arguments: argparse.Namespace, witnesses: Witnesses) -> Iterator[Callable[[], Work]]:
    """Bad input is found here, before anything is timed. Expectations are large, so they are made later."""
    for text in arguments.models:
        path = values.path_in(Path(), text)
        model, inputs = read_specimen(path, arguments, witnesses.timeout)
        ends = (model.graph.tensors[index] for index in (*model.graph.inputs, *model.graph.outputs))
        with naming(path):
            if reason := next((tensor.foreign for tensor in ends if tensor.foreign), None):
                raise InvalidModel(reason)
            Reference(model, STANDARD, witnesses.timeout)  # no backend gets a model that is endless or huge
        yield partial(
            ModelWork, str(path), model, witnesses, {"model": identity(path, model), "inputs": inputs}
        )
    choices = product(arguments.ops, arguments.types or [None], arguments.sizes or [None])
    cases = [case_for(*choice) for choice in choices]
    cases += Selection({"case": arguments.cases}).cases if arguments.cases else []
    yield from (partial(CaseWork, case) for case in cases)
