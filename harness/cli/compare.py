"""`tflite-harness compare`"""

from __future__ import annotations

import argparse
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.cli.flags import add_inputs, add_reproducer, add_target
from harness.errors import Unsupported, UsageError
from harness.files import check_writable, write_json, writing
from harness.report.printing import print_problem, print_text
from harness.runner import values
from harness.runner.result import Verdict
from pytest_tflite_harness.options import given_in

if TYPE_CHECKING:
    from harness.diagnose.compare.findings import Findings
    from harness.diagnose.oracle import Witnesses
    from harness.diagnose.target import Target
    from harness.report.stored.schema import ModelInputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.tflite", help="the model whose outputs are in doubt")
    add_target(parser)
    add_inputs(parser)
    parser.add_argument("--json", metavar="FILE", help="write the findings to this file")
    parser.add_argument("--repro", "--out", metavar="DIR", help="write a reproducer for the first fault")
    parser.add_argument("--node", metavar="N", type=int, help="or for the fault in this node")
    parser.add_argument(
        "--random-weights",
        action="store_true",
        help="give the reproducer random weights and inputs, and no names",
    )
    add_reproducer(parser)


def main(arguments: argparse.Namespace) -> int:
    from harness.cli.model_file import identity, naming, read_with_inputs, sources
    from harness.cli.target import target_of
    from harness.diagnose.compare.model import compare_model
    from harness.diagnose.oracle import Witnesses
    from harness.report import comparison
    from harness.report.progress import progress
    from harness.report.reproducer import check_folder
    from harness.runner.handle import DEFAULT_TIMEOUT

    seconds = values.seconds(arguments.max_time, "--max-time")
    json, folder = (
        None if text is None else values.path_in(Path(), text) for text in (arguments.json, arguments.repro)
    )
    if json:
        check_writable(json)
    if folder:
        check_folder(folder, arguments.force)
    elif arguments.random_weights or arguments.node is not None:
        raise UsageError(f"--{'random-weights' if arguments.random_weights else 'node'} needs --repro DIR")
    path = values.path_in(Path(), arguments.model)
    timeout = values.seconds(given_in(arguments).get("timeout", DEFAULT_TIMEOUT))
    model, inputs = read_with_inputs(path, arguments, timeout)
    _protect(sources([arguments.model], arguments.inputs, json), json, folder)
    if arguments.node is not None and not 0 <= arguments.node < len(model.graph.nodes):
        raise UsageError(
            f"--node is {arguments.node}, but {path} has the nodes 0 to {len(model.graph.nodes) - 1}"
        )
    with target_of(arguments) as target, closing(Witnesses(target.timeout)) as witnesses:
        with progress("Comparing") as meter, naming(path):
            findings = compare_model(model, target, witnesses, meter.say)
        print_text(f"{path} on {target.name} (profile {target.profile.name}), {_described(inputs)}\n")
        print_text(comparison.describe(findings, model.graph, target.name))
        if json:
            with writing(json):
                write_json(json, comparison.document(findings, target, identity(path, model), inputs))
        if folder:
            _reproduce(findings, folder, arguments, target, witnesses, seconds)
    if findings.faults:
        return 1
    if not any(row.verdict == Verdict.PASS for row in findings.rows) and not findings.whole.stuck:
        raise UsageError(f"no node of {path} could be judged on {target.name}")
    if findings.whole.verdict != Verdict.PASS:
        raise UsageError(comparison.why_not_judged(findings.whole, str(path), target.name))
    return 0


def _protect(read: list[Path], json: Path | None, folder: Path | None) -> None:
    """A reproducer must not replace what is read, or the results."""
    from harness.report.reproducer import is_reproducers

    for file in (*read, *([json.resolve()] if json else ())):
        if folder and file.parent == folder.resolve() and is_reproducers(file.name):
            raise UsageError(f"a reproducer in {folder} would replace {file.name}; name another folder")


def _described(inputs: ModelInputs) -> str:
    if not inputs["files"]:
        return "with seeded inputs"
    seeded = ", ".join(map(repr, inputs["seeded"]))
    return f"with your inputs, and seeded values for {seeded}" if seeded else "with your inputs"


def _reproduce(
    findings: Findings,
    folder: Path,
    arguments: argparse.Namespace,
    target: Target,
    witnesses: Witnesses,
    seconds: float,
) -> None:
    from harness.cli.reproducing import deliver, reduced
    from harness.diagnose.compare.disguise import disguised

    fault = next((each for each in findings.faults if arguments.node in (None, *each.nodes)), None)
    if fault is None:
        where = "" if arguments.node is None else f" in node {arguments.node}"
        print_text(f"There is no fault{where}, so no reproducer is written.")
        return
    name = " + ".join(findings.rows[node].label for node in fault.nodes) or "the model"
    if arguments.random_weights:
        try:
            fault = disguised(fault, target, witnesses)
        except Unsupported as reason:
            print_problem(f"no reproducer is written: {reason}")
            return
    evidence = replace(fault.evidence, result=replace(fault.evidence.result, case=name))
    print_text("")
    command = target.command("compare", "MODEL.tflite" if arguments.random_weights else arguments.model)
    deliver(reduced(evidence, target, witnesses, seconds, trusted=False), folder, target, command)
