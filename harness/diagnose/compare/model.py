"""The steps of `compare`, in their order."""

from collections.abc import Callable
from dataclasses import replace

from harness.diagnose.compare.broken import what_breaks
from harness.diagnose.compare.cuts import Cuts
from harness.diagnose.compare.findings import IN_THE_MODEL, NOT_JUDGED, READERS, Findings, Whole, difference
from harness.diagnose.compare.impossible import impossible_output
from harness.diagnose.compare.nodes import Nodes
from harness.diagnose.compare.reference import Reference, with_fallback
from harness.diagnose.compare.runs import Runs
from harness.diagnose.compare.streaming import Streaming, is_streaming
from harness.diagnose.compare.whole import WholeModel
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.diagnose.oracle import Witnesses
from harness.diagnose.target import Target
from harness.runner.execution import Execution
from harness.runner.result import WRONG, Verdict

_MOST_LISTED = 6


def compare_model(
    model: ModelWithInputs,
    target: Target,
    witnesses: Witnesses,
    progress: Callable[[str], None] = lambda words: None,
    whole: Execution | None = None,
    first: int = 0,
) -> Findings:
    """`whole` is the backend's run of the whole model, if that has been made already. Raises OverLimit.

    Messages number the nodes from `first`.
    """
    if is_streaming(model.graph):
        found = Streaming(model, target, witnesses, whole, first).findings(
            lambda part, run: compare_model(part, target, witnesses, progress, run)
        )
        if found:
            return found
    reference = Reference(model, target.profile, witnesses.timeout, target.handle, progress, first)
    count = len(reference.graph.nodes)
    progress("running the whole model")
    whole = whole or _run_whole(reference, target)
    whole = replace(whole, outputs=[list(map(reference.keep_one, run)) for run in whole.outputs])
    nodes, findings = Nodes(reference, target, witnesses, whole), Findings()
    for position in range(count):
        progress(f"node {position + 1} of {count}")
        findings.rows.append(nodes.check(position))
    findings.faults = list(nodes.faults)
    untraced: set[int] = set()
    if not findings.faults:
        progress("checking nodes together")
        untraced = _check_together(Cuts(reference, target, witnesses, whole), nodes, findings)
    findings.whole = _verdict_on(whole, reference, findings, untraced)
    return findings


def _check_together(cuts: Cuts, nodes: Nodes, findings: Findings) -> set[int]:
    """Adds to the findings, and returns the nodes through which the model's outputs could not be traced."""
    runs, untraced = Runs(cuts, nodes), set[int]()
    if cuts.whole.verdict in WRONG:
        findings.faults = list(filter(None, [what_breaks(cuts)]))
    else:
        findings.faults = runs.wrong_in_places()
        # The spread of a large model takes long, and is not needed where its outputs can be traced.
        if not cuts.reference.is_large or cuts.whole.verdict:
            findings.faults += runs.wrong_throughout()
    if not findings.faults and cuts.whole.verdict is None:
        unjudged = any(findings.rows[position].verdict == NOT_JUDGED for position in cuts.sequence)
        trace = WholeModel(cuts, nodes, findings.rows).trace(runs.fused, unjudged or not runs.whole_passes)
        findings.faults = trace.faults or (runs.wrong_throughout() if trace.open else [])
        untraced = set() if runs.whole_passes else trace.open
        if untraced and not findings.faults:
            findings.faults = list(filter(None, [impossible_output(cuts, nodes.chain, runs.fused)]))
        if not findings.faults:
            weights = set(range(len(findings.rows))) - {
                *cuts.sequence,
                *cuts.with_constants(sorted(untraced)),
            }
            _confirm(findings, {at for at in weights if _is_known(cuts.reference, at)}, READERS)
            _confirm(findings, trace.right & nodes.without_range, READERS)
            _confirm(findings, {at for at in trace.right if _is_known(cuts.reference, at)}, IN_THE_MODEL)
    for fault in findings.faults:
        for position in fault.nodes:
            row = findings.rows[position]
            others = ", ".join(str(cuts.reference.first + each) for each in fault.nodes if each != position)
            row.verdict = fault.evidence.result.verdict
            row.note = f"only together with {others}" if others else "only as the model feeds it"
    return untraced


def _is_known(reference: Reference, position: int) -> bool:
    """Tells whether the node has right values, which are not empty."""
    basis = reference.bases[position]
    return bool(basis.kind) and not basis.clipped and not reference.is_empty(position)


def _confirm(findings: Findings, positions: set[int], judged_by: str) -> None:
    for row in (findings.rows[position] for position in positions):
        if row.verdict == NOT_JUDGED:
            row.verdict, row.judged_by, row.note = Verdict.PASS.value, judged_by, ""


def _run_whole(reference: Reference, target: Target) -> Execution:
    graph = reference.graph
    for tensor in (graph.tensors[index] for index in (*graph.inputs, *graph.outputs)):
        if tensor.foreign:
            return Execution(verdict=Verdict.UNSUPPORTED, message=tensor.foreign)
    return target.handle.execute(with_fallback(reference.whole).job())


def _verdict_on(whole: Execution, reference: Reference, findings: Findings, untraced: set[int]) -> Whole:
    if whole.verdict in WRONG and not findings.faults:
        return Whole(
            note=f"{whole.verdict}, which the inputs or the runtime may cause: {whole.message}", stuck=True
        )
    if whole.verdict:
        return Whole(whole.verdict.value, whole.message)
    graph = reference.graph
    true = all(basis.runnable for basis in reference.bases)  # no stand-ins
    differences = [
        difference([run[place] for run in whole.outputs], reference.values[index], graph.tensors[index])
        if true and index in reference.values and all(len(run) == len(graph.outputs) for run in whole.outputs)
        else None
        for place, index in enumerate(graph.outputs)
    ]
    if findings.faults:
        return Whole(Verdict.FAIL.value, differences=differences)
    if reason := _why_not_judged(reference, findings, untraced):
        return Whole(note=reason, differences=differences)
    return Whole(Verdict.PASS.value, differences=differences)


def _why_not_judged(reference: Reference, findings: Findings, untraced: set[int]) -> str:
    clipped = [node for node, basis in enumerate(reference.bases) if basis.clipped]
    if clipped and (narrow := reference.profile.narrow):
        return f"the values of {_listed(reference, clipped)} are beyond {narrow.name}, and can make NaN"
    if rows := [row for row in findings.rows if row.verdict == NOT_JUDGED]:
        # A node of constants may be open only because its reader is.
        inner = (r for r in rows if not reference.constants.issuperset(reference.graph.nodes[r.node].outputs))
        first = next(inner, rows[0])
        others = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
        return (
            f"node {reference.first + first.node} ({first.label}){others} could not be judged: {first.note}"
        )
    if not any(row.verdict == Verdict.PASS for row in findings.rows):
        return "the backend runs none of its nodes"
    if untraced:
        return (
            f"inside it, {_listed(reference, sorted(untraced))} may give other values than alone, "
            "and rounding could explain almost any difference"
        )
    return ""


def _listed(reference: Reference, nodes: list[int]) -> str:
    numbers = ", ".join(str(reference.first + node) for node in nodes[:_MOST_LISTED])
    return f"node {numbers}" + (", ..." if len(nodes) > _MOST_LISTED else "")
