"""`tflite-harness bench`"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.backends import registry
from harness.cli.flags import add_inputs
from harness.errors import InvalidModel, UsageError
from harness.files import check_writable, write_json, writing
from harness.report.printing import print_text
from harness.runner import values
from harness.runner.result import WRONG

if TYPE_CHECKING:
    from harness.cli.model_file import OpenedFile
    from harness.diagnose.bench.checks import Work
    from harness.diagnose.bench.contenders import Entry
    from harness.diagnose.compare.signatures import FileSignature
    from harness.diagnose.oracle import Witnesses

_DEFAULT = (("backend", "Xnnpack"), ("backend", "CpuAcc"))
_UNITS = {"": 1, "k": 1000, "m": 1000_000, "ki": 1 << 10, "mi": 1 << 20}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    many = partial(add, action="append", default=[])
    add(
        "models",
        metavar="MODEL",
        nargs="*",
        help=".tflite, .litertlm or .task files, whose signatures are timed",
    )
    many("--op", dest="ops", metavar="OP", help="time this operator, in place of a model; repeatable")
    many(
        "--type",
        "--dtype",
        dest="types",
        metavar="T",
        help="the operator's type; repeatable (default: float32)",
    )
    many(
        "--size",
        "--shape",
        dest="sizes",
        metavar="N",
        type=_shape,
        help="its number of values, such as 256Ki, or its shape, such as 1x56x56x32; repeatable",
    )
    many("--case", dest="cases", metavar="NAME", help="time this case of the suites; * is a wildcard")
    many(
        "--backend",
        dest="entries",
        metavar="B[,KEY=VALUE...][,bare]",
        type=lambda text: ("backend", text),
        help="a name or module:Class, with its options; bare times an interpreter's invoke alone; "
        "repeatable, and the first is the baseline (default: Xnnpack, then CpuAcc)",
    )
    many(
        "--delegate",
        dest="entries",
        metavar="PATH[,KEY=VALUE...][,bare]",
        type=lambda text: ("delegate", text),
        help="an external delegate, with its own options; repeatable",
    )
    many("--backend-option", metavar="KEY=VALUE", help="an option for each backend that has it; repeatable")
    many("--delegate-option", metavar="KEY=VALUE", help="an option for each delegate; repeatable")
    add(
        "--interpreter",
        metavar="I",
        help="what loads the delegates: LiteRt (default), TensorFlow or TfliteRuntime",
    )
    add_inputs(parser)
    add("--profile", metavar="P", help="strict, standard, fp16 or bf16 (default: each backend's own)")
    add(
        "--rounds",
        metavar="N",
        type=_at_least(1),
        default=20,
        help="timed turns for each backend (default: 20)",
    )
    add("--warm-up", metavar="N", type=_at_least(5), default=5, help="runs that are not timed (default: 5)")
    add("--timeout", metavar="S", help="seconds for one load or turn (default: 60; for our backends, 600)")
    add("--in-process", action="store_true", help="run every backend in this process, for a profiler")
    add("--json", metavar="FILE", help="write the results to this file")


def main(arguments: argparse.Namespace) -> int:
    from harness.accuracy.profiles import find_profile
    from harness.cli.model_file import naming
    from harness.diagnose.bench.contenders import started
    from harness.diagnose.bench.rounds import Schedule, measure
    from harness.diagnose.oracle import Witnesses
    from harness.report import bench as report
    from harness.report.progress import progress
    from harness.runner.handle import DEFAULT_TIMEOUT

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
                    print_text(("\n" if len(everything) > 1 else "") + report.describe(everything[-1]))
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
    if arguments.signature is not None and not arguments.models:
        raise UsageError("--signature needs a model")
    if arguments.inputs and len(arguments.models) != 1:
        raise UsageError("--input needs exactly one model")
    if (arguments.delegate_option or arguments.interpreter) and "delegate" not in dict(arguments.entries):
        flag = "interpreter" if arguments.interpreter else "delegate-option"
        raise UsageError(f"--{flag} needs --delegate PATH")


def _json_path(arguments: argparse.Namespace) -> Path | None:
    from harness.cli.model_file import sources

    if arguments.json is None:
        return None
    json = values.path_in(Path(), arguments.json)
    check_writable(json)
    sources(arguments.models, arguments.inputs, json)
    return json


def _entry(kind: str, text: str, arguments: argparse.Namespace) -> Entry:
    from harness.diagnose.bench.contenders import Entry

    name, *words = text.split(",")
    while kind == "delegate" and words and words[0].strip() != "bare" and "=" not in words[0]:
        name += f",{words.pop(0)}"  # a path may have commas
    suffix, words = text.removeprefix(name), [word.strip() for word in words]
    bare, settings = "bare" in words, [word for word in words if word != "bare"]
    if kind == "backend":
        return Entry(registry.find(name), _options(map(values.backend_option, settings)), bare, suffix)
    own, common = (
        _options(values.key_and_text(each, "a delegate option") for each in texts)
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
    from harness.cli.model_file import OpenedFile
    from harness.diagnose.bench.checks import CaseWork
    from harness.diagnose.bench.operators import case_for
    from harness.runner.selection import Selection

    for text in arguments.models:
        file = OpenedFile(values.path_in(Path(), text), arguments, witnesses.timeout)
        yield from (_model_work(file, signature, witnesses) for signature in file.chosen)
    choices = product(arguments.ops, arguments.types or [None], arguments.sizes or [None])
    cases = [case_for(*choice) for choice in choices]
    cases += Selection({"case": arguments.cases}).cases if arguments.cases else []
    yield from (partial(CaseWork, case) for case in cases)


def _model_work(file: OpenedFile, signature: FileSignature, witnesses: Witnesses) -> Callable[[], Work]:
    """Only the inputs are kept, so that one signature's weights are in memory at a time."""
    from harness.accuracy.profiles import FP16, STANDARD
    from harness.cli.model_file import naming
    from harness.diagnose.bench.checks import ModelWork
    from harness.diagnose.compare.reference import Reference
    from harness.diagnose.model_with_inputs import ModelWithInputs

    title, model = file.title(signature), file.load(signature, FP16)  # its masks suit every profile
    ends = (model.graph.tensors[index] for index in (*model.graph.inputs, *model.graph.outputs))
    with naming(title):
        if reason := next((tensor.foreign for tensor in ends if tensor.foreign), None):
            raise InvalidModel(reason)
        Reference(model, STANDARD, witnesses.timeout)  # no backend gets a model that is endless or huge
    feeds = model.feeds
    facts = {"model": file.identity, "signature": signature.name or None, "inputs": file.inputs(signature)}

    def work() -> Work:
        with naming(title):
            graph, content = signature.read()
        return ModelWork(title, ModelWithInputs(graph, feeds, model=content), witnesses, facts)

    return work


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", text) or int(text) < least:
            raise argparse.ArgumentTypeError(f"must be a whole number from {least} up, not {text!r}")
        return int(text)

    return number


def _shape(text: str) -> tuple[int, ...]:
    words = re.split("[x,]", text.lower().replace(" ", ""))
    found = [re.fullmatch("([1-9][0-9]{0,17})(ki|mi|k|m|)", word) for word in words]
    if not all(found):
        raise argparse.ArgumentTypeError(
            f"must be a number of values, such as 1000 or 256Ki, or a shape, such as 1x56x56x32; not {text!r}"
        )
    return tuple(int(each[1]) * _UNITS[each[2]] for each in found if each)
