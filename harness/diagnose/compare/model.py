"""The steps of `compare`, in their order."""

from collections.abc import Callable
from dataclasses import replace

from harness.diagnose.compare.broken import what_breaks
from harness.diagnose.compare.cuts import Cuts
from harness.diagnose.compare.findings import NOT_JUDGED, READERS, Findings, Whole, difference
from harness.diagnose.compare.nodes import Nodes
from harness.diagnose.compare.reference import Reference
from harness.diagnose.compare.runs import Runs
from harness.diagnose.oracle import Witnesses
from harness.diagnose.specimen import Specimen
from harness.diagnose.target import Target
from harness.runner.execution import Execution
from harness.runner.result import WRONG, Verdict


def compare_model(
    model: Specimen,
    target: Target,
    witnesses: Witnesses,
    progress: Callable[[str], None] = lambda words: None,
    whole: Execution | None = None,
) -> Findings:
    """`whole` is the backend's run of the whole model, if that has been made already."""
    reference = Reference(model, target, witnesses)
    count = len(reference.graph.nodes)
    progress("running the whole model")
    whole = whole or _run_whole(reference, target)
    nodes, findings = Nodes(reference, target, whole), Findings()
    for position in range(count):
        progress(f"node {position + 1} of {count}")
        findings.rows.append(nodes.check(position))
    findings.faults = list(nodes.faults)
    runs = Runs(cuts := Cuts(reference, target, whole), nodes)
    if not findings.faults:
        progress("checking nodes together")
        findings.faults = list(filter(None, [what_breaks(cuts)])) if whole.verdict in WRONG else runs.wrong()
        for fault in findings.faults:
            for position in fault.nodes:
                row, others = findings.rows[position], ", ".join(str(n) for n in fault.nodes if n != position)
                row.verdict = fault.evidence.result.verdict
                row.note = f"only together with {others}" if others else "only as the model feeds it"
    for position in runs.confirmed:
        if (row := findings.rows[position]).verdict == NOT_JUDGED:
            row.verdict, row.judged_by, row.note = Verdict.PASS.value, READERS, ""
    findings.whole = _verdict_on(whole, reference, findings, runs.in_one_piece)
    return findings


def _run_whole(reference: Reference, target: Target) -> Execution:
    graph = reference.graph
    for tensor in (graph.tensors[index] for index in (*graph.inputs, *graph.outputs)):
        if tensor.foreign:
            return Execution(verdict=Verdict.UNSUPPORTED, message=tensor.foreign.reason)
    return target.handle.execute(replace(reference.whole, left_out=tuple(range(len(graph.nodes)))).job())


def _verdict_on(whole: Execution, reference: Reference, findings: Findings, in_one_piece: bool) -> Whole:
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
    if clipped := [str(node) for node, basis in enumerate(reference.bases) if basis.clipped]:
        note = f"the values of node {', '.join(clipped)} are beyond half precision, and can make NaN"
        return Whole(note=note, differences=differences)
    verdicts = {row.verdict for row in findings.rows}
    if not in_one_piece or NOT_JUDGED in verdicts or Verdict.PASS not in verdicts:
        return Whole(
            note="only parts of it could be checked, or rounding could explain almost any output",
            differences=differences,
        )
    return Whole(Verdict.PASS.value, differences=differences)
