"""Fewer runs, nodes, outputs and operands."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.diagnose.model_with_inputs import ModelWithInputs, Values, from_constants
from harness.diagnose.shrink.moves import Moves, Stage
from harness.model import Array, Graph, Node, Tensor
from harness.model.graph import OMITTED
from harness.ops import OPERATORS, operator_of
from harness.ops.variables import has_resource_variables


def fewer_runs(stage: Stage) -> Moves:
    runs = range(len(stage.fed_model.feeds))
    if len(runs) > 1:
        for kept in (*([run] for run in runs), *([each for each in runs if each != run] for run in runs)):
            yield (len(runs), *kept), partial(_with_runs, stage.fed_model, kept)


def _with_runs(fed_model: ModelWithInputs, kept: list[int]) -> ModelWithInputs:
    fewer = replace(fed_model, feeds=tuple(fed_model.feeds[run] for run in kept))
    return fewer.with_values(fewer.fed())


def single_nodes(stage: Stage) -> Moves:
    """What a dropped node wrote is fed in, or built in if it came from constants."""
    fed_model, graph = stage.fed_model, stage.fed_model.graph
    cut = _cutter(stage)
    for position, node in enumerate(graph.nodes if len(graph.nodes) > 1 else ()):
        if position not in fed_model.left_out:  # the key stays the same when other nodes go
            yield (node.op, *(graph.tensors[i].name or i for i in node.outputs)), partial(cut, [position])


def fewer_nodes(stage: Stage) -> Moves:
    """Tries each node alone, then larger parts, then fewer outputs."""
    yield from single_nodes(stage)
    fed_model, graph = stage.fed_model, stage.fed_model.graph
    cut = _cutter(stage)
    nodes = range(len(graph.nodes))
    if len(nodes) > 1:
        needed = [_needed_for(graph, index) for index in graph.outputs]
        for kept in (
            *sorted((each for each in needed if 1 < len(each) < len(nodes)), key=len),
            *_without_a_stretch(nodes),
        ):
            if set(kept) - set(fed_model.left_out):
                yield (len(nodes), *kept), partial(cut, kept)
    read = {index for node in graph.nodes for index in node.inputs}
    for place, index in enumerate(graph.outputs):
        outputs = graph.outputs[:place] + graph.outputs[place + 1 :]
        if outputs and (index in read or index in outputs):
            yield ("output", len(outputs), place), partial(cut, nodes, outputs=outputs)


def _cutter(stage: Stage) -> "partial[ModelWithInputs]":
    return partial(stage.fed_model.cut, values=_values(stage), constant=from_constants(stage.fed_model.graph))


def _without_a_stretch(nodes: range) -> Iterator[list[int]]:
    """Leaves out each half, then each quarter, and so on down to each node."""
    length = len(nodes)
    while length := length // 2:
        for start in reversed(nodes[::length]):
            yield [*nodes[:start], *nodes[start + length :]]


def _values(stage: Stage) -> Values:
    """A tensor that becomes an input must hold only values of the profile's precision."""

    def rounded(x: Array) -> Array:
        return stage.profile.precision(x.dtype).round(x).astype(x.dtype) if x.dtype == np.float32 else x

    tensors = stage.fed_model.graph.tensors  # a handle cannot be fed
    computed = {i: list(map(rounded, runs)) for i, runs in stage.computed.items() if not tensors[i].resource}
    return stage.fed_model.fed() | computed


def _needed_for(graph: Graph, output: int) -> list[int]:
    tensors, found = {output}, []
    for position, node in reversed(list(enumerate(graph.nodes))):
        if tensors.intersection(node.outputs):
            tensors.update(node.inputs)
            found.append(position)
    return found[::-1]


def plainer_nodes(stage: Stage) -> Moves:
    """Where a fault needs only some node in a place, that node goes, or else becomes a RELU or an ABS.

    Graphs with one cause then shrink to the same operators.
    """
    graph, count = stage.fed_model.graph, len(stage.fed_model.graph.nodes)
    read = {index for node in graph.nodes for index in node.inputs}
    written = {index for node in graph.nodes for index in node.outputs}
    is_plain = count > 1 and not graph.called and not has_resource_variables(graph)
    for position, node in enumerate(graph.nodes if is_plain else ()):
        y, is_last = graph.tensors[node.outputs[0]], read.isdisjoint(node.outputs)
        for index in dict.fromkeys(each for each in node.inputs if each != OMITTED):
            x = graph.tensors[index]
            alike = len(node.outputs) == 1 and x.data is None and (x.shape, x.type) == (y.shape, y.type)
            # A reader such as TRANSPOSE is valid only with the parameters that its output has.
            if alike and x.quantization == y.quantization and node.outputs[0] not in graph.outputs:
                yield (count, position, index), partial(_bypassed, stage, position, index)
            if node.op != stand_in(y) and (alike or is_last):
                yield (count, position, index, "reads"), partial(_replaced, stage, position, index)
        if node.op != stand_in(y) and len(node.outputs) == 1 and written.isdisjoint(node.inputs):
            yield (count, position, "first"), partial(_behind_a_new_input, stage, position)


def stand_in(tensor: Tensor) -> str:
    """Names the plainest operator that hardly any optimizer has a rule about."""
    return "RELU" if tensor.quantization else "ABS"


def _bypassed(stage: Stage, position: int, source: int) -> ModelWithInputs:
    graph = stage.fed_model.graph
    (gone,) = graph.nodes[position].outputs
    nodes = (replace(n, inputs=tuple(source if i == gone else i for i in n.inputs)) for n in graph.nodes)
    changed = stage.fed_model.with_graph(nodes=tuple(nodes))
    kept = [each for each in range(len(graph.nodes)) if each != position]
    return changed.cut(kept, changed.fed(), outputs=graph.outputs)


def _replaced(stage: Stage, position: int, source: int) -> ModelWithInputs:
    """The node's result takes the shape and the parameters of the one input that it still reads."""
    graph, nodes, tensors = (
        stage.fed_model.graph,
        list(stage.fed_model.graph.nodes),
        list(stage.fed_model.graph.tensors),
    )
    y, *dropped = nodes[position].outputs
    if tensors[y].type != tensors[source].type or tensors[y].shape != tensors[source].shape:
        tensors[y] = replace(tensors[source], name=tensors[y].name, data=None)
    plain = Node(stand_in(tensors[source]), (source,), (y,))
    operator = OPERATORS[plain.op]
    nodes[position] = replace(
        plain, version=operator.version(operator.read(graph, replace(plain, outputs=(source,))))
    )
    changed = stage.fed_model.with_graph(nodes=tuple(nodes), tensors=tuple(tensors))
    outputs = [index for index in graph.outputs if index not in dropped] or [y]
    return changed.cut(range(len(nodes)), changed.fed(), outputs=outputs)


def _behind_a_new_input(stage: Stage, position: int) -> ModelWithInputs:
    fed_model, graph = stage.fed_model, stage.fed_model.graph
    (y,), new = graph.nodes[position].outputs, len(graph.tensors)
    longer = fed_model.with_graph(
        tensors=(*graph.tensors, replace(graph.tensors[y], name=f"before_{graph.tensors[y].name}")),
        inputs=(*graph.inputs, new),
    )
    feeds = tuple((*feed, x) for feed, x in zip(fed_model.feeds, _values(stage)[y], strict=True))
    return _replaced(stage._replace(fed_model=replace(longer, feeds=feeds)), position, new)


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
