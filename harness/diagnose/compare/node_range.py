"""Compares only a range of a model's nodes, as a model of their own that is fed the reference's values."""

import re
from collections.abc import Callable
from dataclasses import replace

from harness.diagnose.compare.findings import Findings
from harness.diagnose.compare.model import compare_model
from harness.diagnose.compare.reference import Reference
from harness.diagnose.model_with_inputs import ModelWithInputs, operands
from harness.diagnose.oracle import Witnesses
from harness.diagnose.target import Target
from harness.errors import Unsupported, UsageError
from harness.model import Graph


def read_range(text: str) -> slice:
    """Reads FIRST:LAST, where LAST counts too and either may be left out."""
    found = re.fullmatch(r"\s*(\d{0,9})\s*:\s*(\d{0,9})\s*", text)
    if not found or (found[2] and int(found[1] or 0) > int(found[2])):
        raise UsageError(f"--nodes needs FIRST:LAST, as in 100:199, with FIRST not above LAST; got {text!r}")
    return slice(int(found[1] or 0), int(found[2]) + 1 if found[2] else None)


def compare_range(
    model: ModelWithInputs,
    chosen: slice,
    target: Target,
    witnesses: Witnesses,
    progress: Callable[[str], None],
) -> tuple[Findings, Graph]:
    """Returns findings that number the nodes as the model does, and its graph with the range's outputs.

    Raises Unsupported for a range that cannot be cut out, and OverLimit.
    """
    graph = model.graph
    if not (nodes := range(len(graph.nodes))[chosen]):
        raise Unsupported(
            f"--nodes starts at {chosen.start}, but it has the nodes 0 to {len(graph.nodes) - 1}"
        )
    earlier = {index for node in graph.nodes[: nodes.start] for index in node.outputs}
    needed = sorted(earlier.intersection(index for at in nodes for index in operands(graph.nodes[at])))
    before = model.with_graph(nodes=graph.nodes[: nodes.start], outputs=tuple(needed))
    reference = Reference(before, target.profile, witnesses.timeout, target.handle, progress)
    for tensor in (graph.tensors[index] for index in needed if index not in reference.values):
        raise Unsupported(f"--nodes must include the node that writes {tensor.name!r}, which cannot be fed")
    cut = model.cut(nodes, reference.values, reference.constants)
    findings = compare_model(cut, target, witnesses, progress, first=nodes.start)
    for row in findings.rows:
        row.node += nodes.start
    findings.faults = [replace(each, nodes=tuple(nodes[at] for at in each.nodes)) for each in findings.faults]
    only = f"only the nodes {nodes[0]} to {nodes[-1]}, as a model of their own"
    findings.whole.note = "; ".join(filter(None, [only, findings.whole.note]))
    return findings, replace(graph, outputs=tuple(model.outputs_of(nodes)))
