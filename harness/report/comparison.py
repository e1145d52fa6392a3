"""What `compare` prints, and its JSON file. docs/reference/file-formats.md describes the file.

A model of more than 64 nodes shows its faults first, and then one row for each kind of node: the same
operator, type, shapes and verdict. The row has their count and their worst figures, and the rows of
problems come first. With more than 48 kinds, shapes are not told apart. A fault in repeated layers is shown
once, with a list of its nodes. Tensor names are cut to 60 characters.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from harness.diagnose.compare.findings import NOT_JUDGED, Fault, Findings, Row, Whole, unit_of
from harness.diagnose.target import Target
from harness.model import Graph
from harness.model.graph import OMITTED
from harness.report.environment import environment
from harness.report.failure import describe_failure
from harness.report.model_text import printable_name, short_names, short_note
from harness.report.node_table import (
    ShapedRow,
    amount,
    every_kind,
    every_node,
    grouped,
    is_large,
    verdict_text,
)
from harness.report.stored import schema
from harness.report.stored.schema import SCHEMA, ModelFile, ModelInputs
from harness.report.table import with_notes
from harness.runner.result import WRONG, Verdict
from harness.runner.wording import counted, few

_MOST_SHOWN = 3  # kinds of faults
_MOST_NAMED = 8
_MOST_REPEATS = 100


@dataclass(frozen=True)
class Checked:
    """What is kept of one signature's findings. It holds no tensors."""

    signature: schema.Signature
    rows: list[ShapedRow] = field(default_factory=list)
    faults: list[schema.Fault] = field(default_factory=list)


def checked(findings: Findings, graph: Graph, name: str, inputs: ModelInputs, runs: str) -> Checked:
    rows = {
        row.node: ShapedRow(**vars(row), shapes=_shapes(graph, row.node), signature=name or None)
        for row in findings.rows
    }
    faults: list[schema.Fault] = [
        {
            "signature": name or None,
            "node": node,
            "op": rows[node].op,
            "composite": rows[node].composite,
            "dtype": rows[node].dtype,
            "output": rows[node].output,
            "nodes": list(fault.nodes),
            "judged_by": fault.judged_by or None,
            "verdict": fault.evidence.result.verdict,
            "message": fault.evidence.result.message,
            "bound_used": fault.evidence.result.bound_used,
            "worst": fault.evidence.result.worst,
        }
        for node, fault in sorted({n: fault for fault in findings.faults for n in fault.nodes}.items())
    ]
    return Checked(signature_entry(name, findings.whole, inputs, runs), list(rows.values()), faults)


def signature_entry(name: str, whole: Whole, inputs: ModelInputs, runs: str = "") -> schema.Signature:
    differences = list(map(_finite, whole.differences))
    return {
        "name": name or None,
        "inputs": inputs,
        "runs": runs,
        "whole": {"verdict": whole.verdict, "note": whole.note, "differences": differences},
    }


def _shapes(graph: Graph, position: int) -> str:
    def listed(indices: Sequence[int]) -> str:
        shapes = (graph.tensors[index].shape for index in indices if index != OMITTED)
        return ", ".join("x".join(map(str, shape)) or "scalar" for shape in shapes)

    return f"{listed(graph.nodes[position].inputs)} -> {listed(graph.nodes[position].outputs)}".strip()


def document(
    parts: Sequence[Checked], target: Target, model: ModelFile, files: list[str], flags: Sequence[str]
) -> schema.Comparison:
    """`flags` are those that chose what to check."""
    signatures = [part.signature for part in parts]
    inputs = ModelInputs(
        files=files,
        seeded=list(dict.fromkeys(name for each in signatures for name in each["inputs"]["seeded"])),
        seed=next((each["inputs"]["seed"] for each in signatures if each["inputs"]["seeded"]), None),
    )
    return {
        "schema": SCHEMA,
        "model": model,
        "inputs": inputs,
        "backend": target.name,
        "profile": target.profile.name,
        **environment([target.handle.info]),
        "command": target.command("compare", *arguments(model, inputs), *flags),
        "faults": [fault for part in parts for fault in part.faults],
        "whole": _all_together(signatures),
        "signatures": signatures,
        "nodes": [
            cast(schema.Node, {key: _finite(value) for key, value in vars(row).items()})
            for part in parts
            for row in part.rows
        ],
    }


def _all_together(signatures: Sequence[schema.Signature]) -> schema.Whole:
    """The file has the verdict of its worst signature, so it passes only if all do."""
    verdicts = [each["whole"]["verdict"] for each in signatures]
    ranks = [(verdict != Verdict.FAIL, verdict == Verdict.PASS) for verdict in verdicts]
    worst = signatures[ranks.index(min(ranks))]
    note = worst["whole"]["note"]
    return {
        "verdict": worst["whole"]["verdict"],
        "note": f"{worst['name']}: {note}" if note and len(signatures) > 1 else note,
        "differences": [gap for each in signatures for gap in each["whole"]["differences"]],
    }


def arguments(model: ModelFile, inputs: ModelInputs) -> list[str]:
    """Those of the command that are not about the backend."""
    path = f"./{model['path']}" if model["path"].startswith("-") else model["path"]
    seed = [f"--seed={inputs['seed']}"] if inputs.get("seed") else []
    return [path, *(f"--input={name}" for name in inputs.get("files", ())), *seed]


def _finite(value: Any) -> Any:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def describe(findings: Findings, rows: Sequence[ShapedRow], graph: Graph, backend: str) -> str:
    """A large model's faults come before its table."""
    by_node = {row.node: row for row in rows}
    kinds = grouped(findings.faults, lambda f: fault_kind(f.nodes, f.evidence.result.verdict, by_node))
    faults = [_fault(kind, by_node) for kind in kinds[:_MOST_SHOWN]]
    if is_large(rows):
        blocks = [*faults, with_notes(*every_kind(rows, backend))]
    else:
        blocks = [with_notes(*every_node(rows, backend)), *faults]
    summary = list(_summary(findings, graph, backend))
    if findings.faults:
        kinds = kinds if is_large(rows) else [[fault] for fault in findings.faults]
        names = [
            _named(first.nodes, by_node) + (f" and {len(rest)} like it" if rest else "")
            for first, *rest in kinds
        ]
        summary.append(f"{backend} is wrong in: {few(names, _MOST_NAMED if is_large(rows) else len(names))}")
    return "\n\n".join([*blocks, "\n".join(summary)])


def fault_kind(nodes: Sequence[int], verdict: str, rows: Mapping[int, ShapedRow]) -> Hashable:
    """Faults of one kind are the same fault in repeated layers."""
    return verdict, *(
        (rows[node].label, rows[node].dtype, rows[node].shapes) for node in nodes if node in rows
    )


def repeats_text(faults: Iterable[Sequence[int]]) -> str:
    """Lists the nodes of the faults that are like one which has been shown."""
    listed = few((" + ".join(map(str, nodes)) for nodes in faults), _MOST_REPEATS)
    return f"\nNodes of the same kind and shapes are wrong too: {listed}" if listed else ""


def _named(nodes: Sequence[int], rows: Mapping[int, Row]) -> str:
    names = [f"{node} ({printable_name(rows[node].label)})" for node in nodes]
    if not names:
        return "the whole model, but in no part of it"
    return f"node {names[0]}" if len(names) == 1 else f"nodes {' + '.join(names)}"


def _fault(kind: Sequence[Fault], rows: Mapping[int, Row]) -> str:
    nodes, result = kind[0].nodes, kind[0].evidence.result
    output = f" output {rows[nodes[-1]].output!r}," if nodes else ""
    where, message = short_names(f"{_named(nodes, rows)},{output}"), short_names(result.message)
    shown = describe_failure(replace(result, case=where, message=message))
    return shown + repeats_text(fault.nodes for fault in kind[1:])


def inputs_text(inputs: ModelInputs) -> str:
    if not inputs["files"]:
        return "with seeded inputs"
    seeded = short_names(few(map(repr, inputs["seeded"])))
    return f"with your inputs, and seeded values for {seeded}" if seeded else "with your inputs"


def signatures_text(signatures: Sequence[schema.Signature], left_out: Sequence[str] = ()) -> str:
    verdicts = ", ".join(f"{each['name']} ({verdict_text(each['whole']['verdict'])})" for each in signatures)
    if left_out:
        return f"Signatures checked: {verdicts}. Not checked: {', '.join(left_out)}."
    return f"Every signature was checked: {verdicts}."


def tally(rows: Sequence[Row], backend: str) -> str:
    counts = Counter("wrong" if row.verdict in WRONG else row.verdict for row in rows)
    words = {
        Verdict.PASS: "right",
        "wrong": "wrong",
        Verdict.UNSUPPORTED: f"not run by {backend}",
        NOT_JUDGED: "not judged",
    }
    parts = [f"{counts[verdict]} {said}" for verdict, said in words.items() if counts[verdict]]
    return f"{counted(len(rows), 'node')}: {', '.join(parts) or 'nothing to judge'}."


def whole_text(verdict: str, note: str) -> str:
    return f"The whole model: {verdict.replace('_', ' ')}" + (f" ({note})" if note else "")


def why_not_judged(whole: Whole, model: str, backend: str) -> str:
    """Says in one line why a model without a fault does not pass."""
    if whole.stuck:
        return f"{backend} does not get through {model}, and no node is to blame; try other inputs"
    if whole.verdict == NOT_JUDGED:
        return f"{model} is not judged on {backend}: {short_note(whole.note)}"
    return f"{backend} does not run {model} as a whole ({whole.verdict}): {short_note(whole.note)}"


def _summary(findings: Findings, graph: Graph, backend: str) -> Iterator[str]:
    yield tally(findings.rows, backend)
    whole = findings.whole
    gaps = [
        f"{graph.tensors[index].name!r} by {amount(gap, unit_of(graph.tensors[index]))}"
        for index, gap in zip(graph.outputs, whole.differences, strict=False)
        if gap
    ]
    yield f"{whole_text(whole.verdict, short_note(whole.note))}."
    if gaps:
        listed = ", ".join(gaps[:8]) + (", ..." if len(gaps) > 8 else "")
        yield f"Its outputs differ from the reference run's: {short_names(listed)}."
