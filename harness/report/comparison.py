"""What `compare` prints, and its JSON file. docs/debugging-a-model.md describes both."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from harness.diagnose.compare.findings import (
    BACKEND,
    EXACT,
    IN_THE_MODEL,
    NOT_JUDGED,
    OTHER_OPERANDS,
    READERS,
    Fault,
    Findings,
    Row,
    Whole,
    unit_of,
)
from harness.diagnose.compare.reference import LITERT
from harness.diagnose.target import Target
from harness.model import Graph
from harness.report.environment import environment
from harness.report.failure import describe_failure
from harness.report.model_text import printable_name, short_note
from harness.report.stored import schema
from harness.report.stored.schema import SCHEMA, ModelFile, ModelInputs
from harness.report.table import Grid, with_notes
from harness.runner.result import WRONG, Verdict
from harness.runner.wording import counted, share_text

_MOST_SHOWN = 3
_WAYS = {
    READERS: "through the nodes that read it",
    IN_THE_MODEL: "inside the whole model",
    EXACT: "its bound is too wide here, but it is near the exact result",
    OTHER_OPERANDS: "on other operands, since the model's could not tell right from wrong",
}


def document(findings: Findings, target: Target, model: ModelFile, inputs: ModelInputs) -> schema.Comparison:
    faults: list[schema.Fault] = [
        {
            "node": node,
            "op": findings.rows[node].op,
            "composite": findings.rows[node].composite,
            "dtype": findings.rows[node].dtype,
            "output": findings.rows[node].output,
            "nodes": list(fault.nodes),
            "judged_by": fault.judged_by or None,
            "verdict": fault.evidence.result.verdict,
            "message": fault.evidence.result.message,
            "bound_used": fault.evidence.result.bound_used,
            "worst": fault.evidence.result.worst,
        }
        for node, fault in sorted({n: fault for fault in findings.faults for n in fault.nodes}.items())
    ]
    whole = findings.whole
    return {
        "schema": SCHEMA,
        "model": model,
        "inputs": inputs,
        "backend": target.name,
        "profile": target.profile.name,
        **environment([target.handle.info]),
        "command": target.command("compare", *arguments(model, inputs)),
        "faults": faults,
        "whole": {
            "verdict": whole.verdict,
            "note": whole.note,
            "differences": list(map(_finite, whole.differences)),
        },
        "nodes": [cast(schema.Node, {k: _finite(v) for k, v in vars(row).items()}) for row in findings.rows],
    }


def arguments(model: ModelFile, inputs: ModelInputs) -> list[str]:
    """Those of the command that are not about the backend."""
    path = f"./{model['path']}" if model["path"].startswith("-") else model["path"]
    seed = [f"--seed={inputs['seed']}"] if inputs.get("seed") else []
    return [path, *(f"--input={name}" for name in inputs.get("files", ())), *seed]


def _finite(value: Any) -> Any:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def describe(findings: Findings, graph: Graph, backend: str) -> str:
    blocks = [with_notes(node_table(findings.rows, backend), map(node_note, findings.rows))]
    blocks += (_fault(fault, findings) for fault in findings.faults[:_MOST_SHOWN])
    return "\n\n".join([*blocks, "\n".join(_summary(findings, graph, backend))])


def node_table(rows: Sequence[Row], backend: str) -> Grid:
    headings = ["node", "operator", "type", "ran by", "verdict", "error", "share of bound", "accumulated"]
    return Grid(headings, [_cells(row, backend) for row in rows], text_columns=5)


def _cells(row: Row, backend: str) -> list[str]:
    return [
        str(row.node),
        printable_name(row.label),
        row.dtype,
        backend if row.ran_by == BACKEND else row.ran_by or "-",
        row.verdict.upper() if row.verdict in WRONG else row.verdict.replace("_", " "),
        _amount(row.error, row.unit),
        share_text(row.bound_used),
        _amount(row.accumulated, row.unit),
    ]


def _amount(value: float | None, unit: str) -> str:
    suffix = " LSB" if unit == "LSB" else ""
    return "" if value is None else f"{float(value):.3g}{suffix}"


def node_note(row: Row) -> str:
    if row.judged_by in _WAYS:
        return _WAYS[row.judged_by]
    note = f"compared with LiteRT's reference: {row.note}" if row.judged_by == LITERT else row.note
    return short_note(note)


def _named(fault: Fault, findings: Findings) -> str:
    names = [f"{node} ({printable_name(findings.rows[node].label)})" for node in fault.nodes]
    if not names:
        return "the whole model, but in no part of it"
    return f"node {names[0]}" if len(names) == 1 else f"nodes {' + '.join(names)}"


def _fault(fault: Fault, findings: Findings) -> str:
    result = fault.evidence.result
    output = f" output {findings.rows[fault.nodes[-1]].output!r}," if fault.nodes else ""
    where = f"{_named(fault, findings)},{output}"
    return describe_failure(replace(result, case=where))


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
        f"{graph.tensors[index].name!r} by {_amount(gap, unit_of(graph.tensors[index]))}"
        for index, gap in zip(graph.outputs, whole.differences, strict=False)
        if gap
    ]
    yield f"{whole_text(whole.verdict, short_note(whole.note))}."
    if gaps:
        listed = ", ".join(gaps[:8]) + (", ..." if len(gaps) > 8 else "")
        yield f"Its outputs differ from the reference run's: {listed}."
    if findings.faults:
        yield f"{backend} is wrong in: {', '.join(_named(fault, findings) for fault in findings.faults)}"
