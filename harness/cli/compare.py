"""`tflite-harness compare`"""

from __future__ import annotations

import argparse
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness.cli.flags import add_inputs, add_reproducer, add_target
from harness.errors import Unsupported, UsageError
from harness.files import check_writable, write_json, writing
from harness.report.printing import print_problem, print_text
from harness.runner import values
from harness.runner.result import Verdict
from pytest_tflite_harness.options import given_in

if TYPE_CHECKING:
    from harness.cli.model_file import OpenedFile
    from harness.diagnose.compare.findings import Fault
    from harness.diagnose.compare.signatures import FileSignature
    from harness.diagnose.oracle import Witnesses
    from harness.diagnose.target import Target
    from harness.report.comparison import Checked


class _Outcome(NamedTuple):
    """Of one signature."""

    checked: Checked
    is_wrong: bool = False
    problem: str = ""  # why it does not pass, although nothing is wrong
    fault: Fault | None = None  # the one for the reproducer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="the .tflite, .litertlm or .task file whose outputs are in doubt"
    )
    add_target(parser)
    add_inputs(parser)
    parser.add_argument("--nodes", metavar="FIRST:LAST", help="check only this range of nodes, LAST included")
    parser.add_argument("--json", metavar="FILE", help="write the findings to this file")
    parser.add_argument("--repro", "--out", metavar="DIR", help="write a reproducer for the first fault")
    parser.add_argument("--node", metavar="N", type=int, help="write the reproducer for this node's fault")
    parser.add_argument(
        "--random-weights",
        action="store_true",
        help="give the reproducer random weights and inputs, and no names",
    )
    add_reproducer(parser)


def main(arguments: argparse.Namespace) -> int:
    from harness.cli.model_file import OpenedFile, sources
    from harness.cli.target import target_of
    from harness.diagnose.compare.node_range import read_range
    from harness.diagnose.oracle import Witnesses
    from harness.report import comparison
    from harness.report.reproducer import check_folder
    from harness.runner.handle import DEFAULT_TIMEOUT

    seconds = values.seconds(arguments.max_time, "--max-time")
    nodes = None if arguments.nodes is None else read_range(arguments.nodes)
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
    file = OpenedFile(path, arguments, timeout)
    _protect(sources([arguments.model], arguments.inputs, json), json, folder)
    count = max(each.outline.node_count for each in file.chosen)
    if arguments.node is not None and not 0 <= arguments.node < count:
        raise UsageError(f"--node is {arguments.node}, but {path} has the nodes 0 to {count - 1}")
    with target_of(arguments) as target, closing(Witnesses(target.timeout)) as witnesses:
        outcomes: list[_Outcome] = []
        for signature in file.chosen:
            outcome = _check(file, signature, nodes, arguments, target, witnesses)
            is_needed = folder and not any(each.fault for each in outcomes)  # a fault holds the weights
            outcomes.append(outcome := outcome if is_needed else outcome._replace(fault=None))
        parts = [each.checked for each in outcomes]
        if len(file.signatures) > 1:
            left_out = [each.name for each in file.signatures if each not in file.chosen]
            print_text(f"\n{comparison.signatures_text([each.signature for each in parts], left_out)}")
        if json:
            flags = [] if arguments.signature is None else [f"--signature={arguments.signature}"]
            flags += [] if nodes is None else [f"--nodes={arguments.nodes}"]
            with writing(json):
                write_json(json, comparison.document(parts, target, file.identity, arguments.inputs, flags))
        if folder:
            _reproduce(file, outcomes, folder, arguments, target, witnesses, seconds)
    if any(each.is_wrong for each in outcomes):
        return 1
    if problem := next((each.problem for each in outcomes if each.problem), None):
        raise UsageError(problem)
    return 0


def _check(
    file: OpenedFile,
    signature: FileSignature,
    nodes: slice | None,
    arguments: argparse.Namespace,
    target: Target,
    witnesses: Witnesses,
) -> _Outcome:
    """Checks one signature, and prints what it finds. One that is refused does not stop the others."""
    from harness.cli.model_file import naming
    from harness.diagnose.compare.findings import Whole
    from harness.diagnose.compare.model import compare_model
    from harness.diagnose.compare.node_range import compare_range
    from harness.report import comparison
    from harness.report.progress import progress

    title, inputs = file.title(signature), file.inputs(signature)
    gap = "" if signature is file.chosen[0] else "\n"
    try:
        with progress(f"Comparing {signature.name}".strip()) as meter, naming(title):
            model, runs = file.load_for(signature, target)
            if nodes is None:
                findings, graph = compare_model(model, target, witnesses, meter.say), model.graph
            else:
                findings, graph = compare_range(model, nodes, target, witnesses, meter.say)
    except UsageError as refusal:
        if len(file.chosen) == 1:
            raise
        print_text(f"{gap}{refusal}")
        entry = comparison.signature_entry(signature.name, Whole(note=str(refusal)), inputs)
        return _Outcome(comparison.Checked(entry), problem=str(refusal))
    checked = comparison.checked(findings, graph, signature.name, inputs, runs)
    what = f"{file.path}, signature {signature.name}," if signature.name else file.path
    heading = (
        f"{gap}{what} on {target.name} (profile {target.profile.name}), {comparison.inputs_text(inputs)}"
    )
    print_text("\n".join(filter(None, [heading, runs])) + "\n")
    print_text(comparison.describe(findings, checked.rows, graph, target.name))
    if findings.faults:
        fault = next((each for each in findings.faults if arguments.node in (None, *each.nodes)), None)
        return _Outcome(checked, is_wrong=True, fault=fault)
    if not any(row.verdict == Verdict.PASS for row in findings.rows) and not findings.whole.stuck:
        return _Outcome(checked, problem=f"no node of {title} could be judged on {target.name}")
    if findings.whole.verdict != Verdict.PASS:
        return _Outcome(checked, problem=comparison.why_not_judged(findings.whole, title, target.name))
    return _Outcome(checked)


def _protect(read: list[Path], json: Path | None, folder: Path | None) -> None:
    """A reproducer must not replace what is read, or the results."""
    from harness.report.reproducer import is_reproducers

    for file in (*read, *([json.resolve()] if json else ())):
        if folder and file.parent == folder.resolve() and is_reproducers(file.name):
            raise UsageError(f"a reproducer in {folder} would replace {file.name}; name another folder")


def _reproduce(
    file: OpenedFile,
    outcomes: list[_Outcome],
    folder: Path,
    arguments: argparse.Namespace,
    target: Target,
    witnesses: Witnesses,
    seconds: float,
) -> None:
    from harness.cli.reproducing import deliver, reduced
    from harness.diagnose.compare.checks import reproducible
    from harness.diagnose.compare.disguise import disguised

    found = next(((each.checked, each.fault) for each in outcomes if each.fault), None)
    if found is None:
        where = "" if arguments.node is None else f" in node {arguments.node}"
        print_text(f"There is no fault{where}, so no reproducer is written.")
        return
    checked, fault = found
    name = " + ".join(row.label for row in checked.rows if row.node in fault.nodes) or "the model"
    if arguments.random_weights:
        try:
            fault = disguised(fault, target, witnesses)
        except Unsupported as reason:
            print_problem(f"no reproducer is written: {reason}")
            return
    evidence = reproducible(fault.evidence, target)
    evidence = replace(evidence, result=replace(evidence.result, case=name))
    print_text("")
    flags = [f"--signature={checked.signature['name']}"] if len(file.signatures) > 1 else []
    words = ["MODEL.tflite"] if arguments.random_weights else [arguments.model, *flags]
    command = target.command("compare", *words)
    deliver(reduced(evidence, target, witnesses, seconds, trusted=False), folder, target, command)
