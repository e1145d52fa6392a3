"""`tflite-harness sweep`"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from harness.cli.target import target_of
from harness.diagnose.sweep.checker import Plan
from harness.diagnose.sweep.checkpoint import Checkpoint
from harness.diagnose.sweep.driver import Sweep
from harness.diagnose.sweep.inputs import Inputs
from harness.diagnose.sweep.subject import Request, node_for
from harness.diagnose.target import Target
from harness.errors import UsageError
from harness.files import check_writable, write_json, writing
from harness.report import sweep_plot
from harness.report.environment import environment
from harness.report.printing import print_text
from harness.report.sweep_document import document_of, question
from harness.report.sweep_progress import watching
from harness.report.sweep_text import text_of
from harness.runner import values
from harness.runner.result import WRONG, Verdict
from harness.runner.signals import interruptible


@interruptible()
def sweep(arguments: argparse.Namespace) -> int:
    node = node_for(_request(arguments))
    json, plot, checkpoint = _paths(arguments)
    with target_of(arguments) as target:
        target.handle.close()  # each process of the sweep starts the backend for itself
        plan = Plan(node, target.profile, Inputs(node, target.profile, arguments.range, arguments.sample))
        with watching(plan, target.name) as watcher:
            work = Sweep(plan, target, _processes(arguments.processes), watcher)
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
    for text in arguments.option:
        if not all(text.partition("=")[:2]):
            raise UsageError(f"an operator's option is written KEY=VALUE, not {text!r}")
    options = {
        key: _option_value(text) for key, _, text in (each.partition("=") for each in arguments.option)
    }
    scales = arguments.input_scale, arguments.output_scale
    return Request(arguments.op, arguments.type, options, *scales, arguments.output_type)


def _option_value(text: str) -> bool | float | str:
    try:
        return text.lower() == "true" if text.lower() in ("true", "false") else float(text)
    except ValueError:
        return text


def _paths(arguments: argparse.Namespace) -> list[Path | None]:
    """Checked before the work, so that its results are not lost to a typo."""
    given = arguments.json, arguments.plot, arguments.checkpoint
    paths = [None if text is None else values.path_in(Path.cwd(), text) for text in given]
    for path, check in zip(paths, (check_writable, sweep_plot.check, Checkpoint.check_path), strict=True):
        if path:
            check(path)
    files = [path.resolve() for path in paths if path]
    if len(set(files)) < len(files):
        raise UsageError("--json, --plot and --checkpoint each need a file of their own")
    return paths


def _processes(given: str | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(given)) if given and given.isdigit() else cores


def _checkpoint(
    path: Path | None,
    plan: Plan,
    target: Target,
    note: Callable[[str], None],
    file: str,
    stamps: dict[str, str],
) -> Checkpoint:
    info, facts = target.handle.info, environment([])
    sweep = question(plan, target) | {"class": target.spec.target, "backend_options": info.options}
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
