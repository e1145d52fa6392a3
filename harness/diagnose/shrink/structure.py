"""Fewer runs, nodes, outputs and operands."""

from dataclasses import replace
from functools import partial

from harness.diagnose.model_with_inputs import ModelWithInputs, from_constants
from harness.diagnose.shrink.moves import Moves, Stage
from harness.model.graph import OMITTED
from harness.ops import operator_of


def fewer_runs(stage: Stage) -> Moves:
    runs = range(len(stage.fed_model.feeds))
    if len(runs) > 1:
        for kept in (*([run] for run in runs), *([each for each in runs if each != run] for run in runs)):
            yield (len(runs), *kept), partial(_with_runs, stage.fed_model, kept)


def _with_runs(fed_model: ModelWithInputs, kept: list[int]) -> ModelWithInputs:
    fewer = replace(fed_model, feeds=tuple(fed_model.feeds[run] for run in kept))
    return fewer.with_values(fewer.fed())


def fewer_nodes(stage: Stage) -> Moves:
    """What a dropped node wrote is fed in, or built in if it came from constants."""
    fed_model, graph = stage.fed_model, stage.fed_model.graph
    nodes, values = range(len(graph.nodes)), {**fed_model.fed(), **stage.computed}
    cut = partial(fed_model.cut, values=values, constant=from_constants(graph))
    if len(nodes) > 1:
        for kept in (
            *([node] for node in nodes),
            *([each for each in nodes if each != node] for node in nodes),
        ):
            if set(kept) - set(fed_model.left_out):
                yield (len(nodes), *kept), partial(cut, kept)
    read = {index for node in graph.nodes for index in node.inputs}
    for place, index in enumerate(graph.outputs):
        outputs = graph.outputs[:place] + graph.outputs[place + 1 :]
        if outputs and (index in read or index in outputs):
            yield ("output", len(outputs), place), partial(cut, nodes, outputs=outputs)


def fewer_operands(stage: Stage) -> Moves:
    fed_model = stage.fed_model
    for position, node in enumerate(fed_model.graph.nodes):
        operator = operator_of(node)
        choices = [
            (*node.inputs[:at], OMITTED, *node.inputs[at + 1 :])
            for at in (operator.optional_inputs if operator else ())
            if at < len(node.inputs) and node.inputs[at] != OMITTED
        ]
        if node.op in ("ADD_N", "CONCATENATION") and len(node.inputs) > 2:
            choices += (node.inputs[:at] + node.inputs[at + 1 :] for at in range(len(node.inputs)))
        for inputs in choices:
            yield (position, inputs), partial(_with_inputs, fed_model, position, inputs)
    if any(tensor.signature for tensor in fed_model.graph.tensors):
        fixed = tuple(replace(tensor, signature=None) for tensor in fed_model.graph.tensors)
        if all(len({value.shape for value in runs}) == 1 for runs in fed_model.fed().values()):
            yield "signature", partial(fed_model.with_graph, tensors=fixed)


def _with_inputs(fed_model: ModelWithInputs, position: int, inputs: tuple[int, ...]) -> ModelWithInputs:
    nodes = list(fed_model.graph.nodes)
    nodes[position] = replace(nodes[position], inputs=inputs)
    changed = fed_model.with_graph(nodes=tuple(nodes))
    return changed.cut(range(len(nodes)), changed.fed(), outputs=changed.graph.outputs)
