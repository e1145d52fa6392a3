"""What a wrong result stores of its model and inputs, so that a report can show them without the case.

Its size is bounded, whatever the model's. docs/reference/file-formats.md describes the fields.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from harness.cases import BuiltCase
from harness.cases.steps import letter, run_order
from harness.errors import InvalidModel, Unsupported, one_line
from harness.model import Array, Graph, Node, Tensor
from harness.model.blocks import block_shape
from harness.model.graph import OMITTED
from harness.ops import operator_of
from harness.ops.composite import COMPOSITE, attributes_of
from harness.runner.execution import Execution, printable
from harness.runner.needed_inputs import Box, needed_inputs, whole
from harness.runner.result import WRONG, GraphRecord, InputRecord, NodeRecord, Result, TensorRecord, Verdict

_MOST_GRAPHS = 8
_MOST_NODES = 64  # of one graph
_MOST_OPERANDS = 32  # inputs or outputs of one node
_MOST_INPUTS = 8  # whose values are stored
_MOST_VALUES = 64  # of one of them
_MOST_SPECIAL = 4  # values that are not finite, of one input
_MOST_SEARCHED = 1 << 20  # values, for those and for the range
_FEW_VALUES = 8  # a constant with no more is shown in the graph
_LONGEST_TEXT = 80
_UNSET = (False, True, "NONE", "DEFAULT", None)


def with_model(result: Result, built: BuiltCase, execution: Execution) -> Result:
    """Adds `graphs` and `inputs` to a result that is wrong or a known failure. Others stay as they are."""
    if result.actual not in WRONG:
        return result
    # An error is in the first run that did not finish. A process that dies does not say how far it got.
    finished = 0 if result.actual in (Verdict.CRASH, Verdict.TIMEOUT) else len(execution.outputs)
    place = result.wrong_output["run"] if result.wrong_output else finished
    try:
        inputs = list(islice(_inputs(built, place, result), _MOST_INPUTS))
        return replace(result, graphs=list(islice(_graphs(built), _MOST_GRAPHS)), inputs=inputs)
    except Exception as error:  # a user's model may hold anything, and that must not cost the verdict
        note = f"its model could not be described: {printable(one_line(error))}"
        return replace(result, message=f"{result.message}\n{note}")


def _graphs(built: BuiltCase) -> Iterator[GraphRecord]:
    """The sessions come before the subgraphs that they call."""
    titles = [f"Session {letter(n)}" if built.others else "" for n in range(len(built.sessions))]
    for title, session in zip(titles, built.sessions, strict=True):
        yield graph_record(session.graph, title, session.left_out)
    for title, session in zip(titles, built.sessions, strict=True):
        for number, called in sorted(session.graph.subgraphs().items()):
            yield graph_record(called, f"{title}, subgraph {number}" if title else f"Subgraph {number}")


def graph_record(graph: Graph, title: str, left_out: Sequence[int] = ()) -> GraphRecord:
    places: dict[int, int] = {}

    def placed(indices: Sequence[int]) -> list[int]:
        return [places.setdefault(at, len(places)) for at in indices[:_MOST_OPERANDS] if at != OMITTED]

    nodes: list[NodeRecord] = [
        {
            "op": _cut(node.label),
            "inputs": placed(node.inputs),
            "outputs": placed(node.outputs),
            "options": [_cut(each) for each in islice(_options(graph, node), _MOST_OPERANDS)],
            "under_test": position not in left_out,
        }
        for position, node in enumerate(graph.nodes[:_MOST_NODES])
    ]
    return {
        "title": title,
        "nodes": nodes,
        "more_nodes": len(graph.nodes) - len(nodes),
        "tensors": [_tensor(graph.tensors[at]) for at in places],
        "outputs": [places.get(at) for at in graph.outputs[:_MOST_NODES]],
    }


def _options(graph: Graph, node: Node) -> Iterator[str]:
    """Leaves out the switches and choices that are at their defaults, but no number."""
    if operator := operator_of(node):
        with suppress(InvalidModel, Unsupported):
            operation = operator.read(graph, replace(node, inputs=(), outputs=(), intermediates=()))
            defaults = operator.complete_options({})
            options = attributes_of(operation) if operator is COMPOSITE else operation.options
            for name, value in options.items():
                if isinstance(value, np.ndarray | tuple | list):
                    yield from [f"{name}={np.asarray(value).tolist()}"] if len(value) else []
                elif isinstance(value, float):
                    yield f"{name}={_number(np.float32(value))}"
                elif type(value) is int or (value and value not in _UNSET) or value != defaults.get(name):
                    yield f"{name}={value}"


def _tensor(tensor: Tensor) -> TensorRecord:
    kinds = {"variable": tensor.variable, "sparse": tensor.sparsity, "constant": tensor.data is not None}
    record: TensorRecord = {
        "name": _cut(tensor.name),
        "type": "other" if tensor.opaque else tensor.type,
        "shape": [int(size) for size in tensor.shape],
    }
    if kind := " ".join(word for word, applies in kinds.items() if applies):
        record["kind"] = kind
    if -1 in (signature := tensor.signature or ()):
        record["signature"] = [int(size) for size in signature]
    if quantization := _quantization(tensor):
        record["quantization"] = quantization
    if tensor.data is not None and not tensor.foreign and 0 < tensor.data.size <= _FEW_VALUES:
        record["values"] = _numbers(tensor.data)
    return record


def _quantization(tensor: Tensor) -> str:
    if tensor.blocks and not tensor.foreign and (scales := tensor.blocks.scales.data) is not None:
        return f"blocks of {list(block_shape(tensor))}, scales {_span(scales)}"
    if not (own := tensor.quantization) or not own.scales:
        return ""
    zeros = f", zero point {_span(np.array(own.zero_points))}" if any(own.zero_points) else ""
    many = f"{len(own.scales)} scales along axis {own.axis}," if len(own.scales) > 1 else "scale"
    return f"{many} {_span(np.array(own.scales, np.float32))}{zeros}"


def _inputs(built: BuiltCase, place: int, result: Result) -> Iterator[InputRecord]:
    """What was fed in that run comes first, and then the constants that the graph does not show."""
    if not (order := run_order(built.protocol)):
        return
    session, number = order[min(place, len(order) - 1)]
    graph, run = built.sessions[session].graph, built.sessions[session].runs[number]
    arrays = dict(zip(graph.inputs, run.inputs, strict=True))
    needed: dict[int, Box] = {}
    if result.wrong_output and result.worst:
        shapes = {at: x.shape for at, x in arrays.items()}
        shapes |= {at: y.shape for at, y in zip(graph.outputs, run.expected, strict=True)}
        output = graph.outputs[result.wrong_output["output"]]
        needed = needed_inputs(graph, shapes, output, result.worst[0]["index"])
    for at, tensor in enumerate(graph.tensors):
        if tensor.data is not None and tensor.data.size > _FEW_VALUES and not tensor.foreign:
            arrays[at] = tensor.data
    for at, array in arrays.items():
        if (at in needed or not needed) and array.dtype.kind in "biufc":
            yield _input(graph.tensors[at], array, needed.get(at, whole(array.shape)), session, number)


def _input(tensor: Tensor, array: Array, needed: Box, session: int, run: int) -> InputRecord:
    shown = whole(array.shape) if array.size <= _MOST_VALUES else needed
    part = np.asarray(array[tuple(slice(each.start, each.stop) for each in shown)])
    record: InputRecord = {
        "name": _cut(tensor.name),
        "session": session,
        "run": None if tensor.data is not None else run,
        "shape": list(array.shape),
        "needed": [[each.start, each.stop] for each in needed],
        "shown": [[each.start, each.stop] for each in shown],
        "values": _numbers(part.flat[:_MOST_VALUES]),
    }
    if _MOST_VALUES < part.size <= _MOST_SEARCHED and part.dtype.kind != "c":
        record["summary"] = _summary(part, [each.start for each in shown])
    return record


def _summary(part: Array, corner: Sequence[int]) -> str:
    finite = np.isfinite(part)
    words = [f"values from {_span(part[finite])}"] if finite.any() else []
    special = np.argwhere(~finite)
    words += (f"{part[tuple(at)]} at {(at + corner).tolist()}" for at in special[:_MOST_SPECIAL])
    if (rest := len(special) - _MOST_SPECIAL) > 0:
        words.append(f"{rest:,} more that are not finite")
    return "; ".join(words)


def _span(values: Array) -> str:
    return " to ".join(dict.fromkeys([_number(values.min()), _number(values.max())]))


def _numbers(values: Array) -> str:
    return " ".join(map(_number, values.ravel()))


def _number(value: np.generic) -> str:
    """Has the fewest digits that tell the value from its neighbours in its own type."""
    return str(value).strip("()").removesuffix(".0")


def _cut(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}...")
