"""`tflite-harness sweep`"""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.cli.flags import add_target, process_count, processes
from harness.errors import UsageError
from harness.files import check_writable, write_json, writing
from harness.report.environment import environment
from harness.report.printing import print_text
from harness.runner import values
from harness.runner.result import WRONG, Verdict
from harness.runner.signals import interruptible

if TYPE_CHECKING:
    from harness.diagnose.sweep.checker import Plan
    from harness.diagnose.sweep.checkpoint import Checkpoint
    from harness.diagnose.sweep.subject import Request
    from harness.diagnose.target import Target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # argparse would take -1e-3 and -inf for flags.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf)", re.IGNORECASE)
    op = parser.add_argument("op", metavar="OP", help="an elementwise operator, such as TANH or ADD")
    add_target(parser)
    add = parser.add_argument
    add(
        "--type",
        metavar="T",
        help="the inputs' type, such as qint16 (default: float32, or qint8 for pairs)",
    )
    add(
        "--output-type",
        metavar="T",
        help="the output's type, for CAST (default: int32) and QUANTIZE (default: qint8)",
    )
    add("--option", **_many("KEY=VALUE"), help="an option of the operator, such as alpha=0.2; repeatable")
    add(
        "--input-scale",
        **_many("S[,ZERO_POINT]"),
        type=_scale,
        help="quantization, once for all inputs or once for each",
    )
    add(
        "--output-scale",
        metavar="S[,ZERO_POINT]",
        type=_scale,
        help="the output's quantization (default: fits the results)",
    )
    add(
        "--range",
        action=_Range,
        nargs="+",
        const=op,
        metavar=("LOW", "HIGH"),
        help="only the inputs from LOW to HIGH, both included; also LOW:HIGH or LOW,HIGH",
    )
    add(
        "--sample", metavar="N", type=_count, help="only N inputs, spread over the range, with special values"
    )
    add("--json", metavar="FILE", help="write the results to this file")
    add("--plot", metavar="FILE", help="draw error against input, as .png, .svg or .pdf")
    add("--checkpoint", metavar="FILE", help="keep the progress here (default: in the user's cache folder)")
    add("--restart", action="store_true", help="start afresh, whatever the checkpoint holds")
    add("-n", dest="processes", metavar="N", type=processes, help="processes to use (default: one per core)")


@interruptible()
def main(arguments: argparse.Namespace) -> int:
    from harness.cli.target import target_of
    from harness.diagnose.sweep.checker import Plan
    from harness.diagnose.sweep.driver import Sweep
    from harness.diagnose.sweep.inputs import Inputs
    from harness.diagnose.sweep.subject import node_for
    from harness.report import sweep_plot
    from harness.report.sweep_document import document_of
    from harness.report.sweep_progress import watching
    from harness.report.sweep_text import text_of

    node = node_for(_request(arguments))
    json, plot, checkpoint = _paths(arguments)
    with target_of(arguments) as target:
        target.handle.close()  # each process of the sweep starts the backend for itself
        plan = Plan(node, target.profile, Inputs(node, target.profile, arguments.range, arguments.sample))
        with watching(plan, target.name) as watcher:
            work = Sweep(plan, target, process_count(arguments.processes), watcher)
            outcome = work.run(
                partial(_checkpoint, checkpoint, plan, target, watcher.note), arguments.restart
            )
        document = document_of(plan, target, outcome)
    try:
        _write(json, lambda path: write_json(path, document))
        _write(plot, partial(sweep_plot.draw, document))
    except BaseException:
        work.keep()
        raise
    finally:
        print_text(text_of(document))
    work.forget()
    return 0 if outcome.verdict == Verdict.PASS else 1 if outcome.verdict in WRONG else 2


def _request(arguments: argparse.Namespace) -> Request:
    from harness.diagnose.sweep.subject import Request

    pairs = (values.key_and_text(each, "an operator's option") for each in arguments.option)
    options = {key: _option_value(text) for key, text in pairs}
    scales = arguments.input_scale, arguments.output_scale
    return Request(arguments.op, arguments.type, options, *scales, arguments.output_type)


def _option_value(text: str) -> bool | float | str:
    try:
        return text.lower() == "true" if text.lower() in ("true", "false") else float(text)
    except ValueError:
        return text


def _paths(arguments: argparse.Namespace) -> list[Path | None]:
    """Checked before the work, so that its results are not lost to a typo."""
    from harness.diagnose.sweep.checkpoint import Checkpoint
    from harness.report import sweep_plot

    given = arguments.json, arguments.plot, arguments.checkpoint
    paths = [None if text is None else values.path_in(Path.cwd(), text) for text in given]
    for path, check in zip(paths, (check_writable, sweep_plot.check, Checkpoint.check_path), strict=True):
        if path:
            check(path)
    files = [path.resolve() for path in paths if path]
    if len(set(files)) < len(files):
        raise UsageError("--json, --plot and --checkpoint each need a file of their own")
    return paths


def _checkpoint(
    path: Path | None,
    plan: Plan,
    target: Target,
    note: Callable[[str], None],
    file: str,
    stamps: dict[str, str],
) -> Checkpoint:
    from harness.diagnose.sweep.checkpoint import Checkpoint
    from harness.report.sweep_document import question

    info, facts = target.handle.info, environment([])
    sweep = {**question(plan, target), "class": target.spec.target, "backend_options": info.options}
    software: dict[str, Any] = {
        "the versions": [facts["versions"], info.versions],
        "the processor": facts["hardware"]["cpu"],
        "the backend's location": file,
    }
    return Checkpoint(path, sweep, software | stamps, note)


def _write(path: Path | None, write: Callable[[Path], None]) -> None:
    if path:
        with writing(path):
            write(path)


def _many(metavar: str) -> dict[str, Any]:
    return {"action": "append", "default": [], "metavar": metavar}


def _number(text: str) -> float:
    """NaN if it is none."""
    try:
        return float.fromhex(text) if "0x" in text.lower() else float(text)
    except (ValueError, OverflowError):
        return math.nan


def _count(text: str) -> int:
    if not ((number := _number(text)) >= 1 and number.is_integer()):
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(number)


def _scale(text: str) -> tuple[float, int]:
    scale, zero_point, *more = *map(_number, re.split("[,:]", text)), 0.0
    if math.isnan(scale) or not zero_point.is_integer() or len(more) > 1:
        raise argparse.ArgumentTypeError(
            f"is written SCALE or SCALE,ZERO_POINT, such as 0.05,-3; not {text!r}"
        )
    return scale, int(zero_point)


class _Range(argparse.Action):
    """Takes two words or one. A further one is the operator, whose action is `const`."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        words = [word for value in values for word in re.split("[,:]", value)]
        if len(words) == 3 and namespace.op is None and math.isnan(_number(words[2])):
            namespace.op, self.const.required = words.pop(), False
        limits = tuple(map(_number, words))
        if len(limits) != 2 or any(map(math.isnan, limits)):
            raise argparse.ArgumentError(self, f"takes two numbers, LOW and HIGH, not {' '.join(values)!r}")
        if limits[0] > limits[1]:
            raise argparse.ArgumentError(self, f"LOW ({words[0]}) is above HIGH ({words[1]})")
        namespace.range = limits
