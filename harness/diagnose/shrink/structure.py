"""Fewer runs, nodes, outputs and operands."""

from dataclasses import replace
from functools import partial

from harness.diagnose.shrink.moves import Moves, Stage
from harness.diagnose.specimen import Specimen, from_constants
from harness.model.graph import OMITTED
from harness.ops import operator_of


def fewer_runs(stage: Stage) -> Moves:
    runs = range(len(stage.specimen.feeds))
    if len(runs) > 1:
        for kept in (*([run] for run in runs), *([each for each in runs if each != run] for run in runs)):
            yield (len(runs), *kept), partial(_with_runs, stage.specimen, kept)


def _with_runs(specimen: Specimen, kept: list[int]) -> Specimen:
    fewer = replace(specimen, feeds=tuple(specimen.feeds[run] for run in kept))
    return fewer.with_values(fewer.fed())


def fewer_nodes(stage: Stage) -> Moves:
    """What a dropped node wrote is fed in, or built in if it came from constants."""
    specimen, graph = stage.specimen, stage.specimen.graph
    nodes, values = range(len(graph.nodes)), {**specimen.fed(), **stage.computed}
    cut = partial(specimen.cut, values=values, constant=from_constants(graph))
    if len(nodes) > 1:
        for kept in (
            *([node] for node in nodes),
            *([each for each in nodes if each != node] for node in nodes),
        ):
            if set(kept) - set(specimen.left_out):
                yield (len(nodes), *kept), partial(cut, kept)
    read = {index for node in graph.nodes for index in node.inputs}
    for place, index in enumerate(graph.outputs):
        outputs = graph.outputs[:place] + graph.outputs[place + 1 :]
        if outputs and (index in read or index in outputs):
            yield ("output", len(outputs), place), partial(cut, nodes, outputs=outputs)


def fewer_operands(stage: Stage) -> Moves:
    specimen = stage.specimen
    for position, node in enumerate(specimen.graph.nodes):
        operator = operator_of(node)
        choices = [
            (*node.inputs[:at], OMITTED, *node.inputs[at + 1 :])
            for at in (operator.optional_inputs if operator else ())
            if at < len(node.inputs) and node.inputs[at] != OMITTED
        ]
        if node.op in ("ADD_N", "CONCATENATION") and len(node.inputs) > 2:
            choices += (node.inputs[:at] + node.inputs[at + 1 :] for at in range(len(node.inputs)))
        for inputs in choices:
            yield (position, inputs), partial(_with_inputs, specimen, position, inputs)
    if any(tensor.signature for tensor in specimen.graph.tensors):
        fixed = tuple(replace(tensor, signature=None) for tensor in specimen.graph.tensors)
        if all(len({value.shape for value in runs}) == 1 for runs in specimen.fed().values()):
            yield "signature", partial(specimen.with_graph, tensors=fixed)


def _with_inputs(specimen: Specimen, position: int, inputs: tuple[int, ...]) -> Specimen:
    nodes = list(specimen.graph.nodes)
    nodes[position] = replace(nodes[position], inputs=inputs)
    changed = specimen.with_graph(nodes=tuple(nodes))
    return changed.cut(range(len(nodes)), changed.fed(), outputs=changed.graph.outputs)
