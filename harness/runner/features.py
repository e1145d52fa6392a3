"""Describes a built case by its tags and the features of its nodes, which support files and reports go by.

A result stores each node as one text, such as `ADD type=qint8 rank=4 ...`. Shapes are those that the model
declares, before any resize. A node lacks the features that do not apply to it, such as `bias_type` without a
bias.

- `type`, `output_type`: the type of the node's data input, and of its first output. `qint8` is quantized
  int8. A support file writes `types`, and there `int8` is either kind.
- `quantized`: whether the data input is quantized.
- `quantization`: the finest scheme among its tensors, which is `per_tensor`, `per_channel` or `blockwise`.
- `rescales`: whether the output's scale or zero point differs from an input's.
- `rank`, `output_rank`: the highest rank among its inputs, and the rank of its first output.
- `elements`, `dimension`: the size of its largest tensor, and the length of its longest axis.
- `batch`, `channels`: the first and the last dimension of a data input of rank 2 or more.
- `inputs`: how many inputs it has.
- `repeated_input`: whether it reads one tensor twice.
- `broadcast`: whether the inputs of an elementwise node differ in shape.
- `version`: the operator's version in the model.
- `input0`, `input1` and so on: where that input comes from. It is `fed` by the caller or a node, `constant`,
  `from_constants` (a node computes it from constants alone), `sparse`, `variable` or `absent`. In
  convolutions and matrix products, `weights` and `bias` go by those names.
- `weights_type`, `input1_rank`, `input1_value` and so on: the type and the rank of such an input, and the
  value of a constant int32 with one element, such as an axis.
- `filter_height`, `filter_width`, `groups`: those of a 2-D convolution.
- `filter_elements`, `stride_above_filter`: the area of the filter of a 2-D convolution or pool, and whether a
  stride is larger than the filter.
- Each option that is not a list, by its name in TFLite's schema, such as `stride_w` or `padding`. One that is
  named like a feature above ends in `_option`, as SVDF's `rank_option` does.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from harness.cases import BuiltCase
from harness.cases.sample import Sample
from harness.cases.tags import VALUE_TAGS, Tag
from harness.model import Graph, Node, Tensor
from harness.model.graph import CUSTOM, OMITTED, RESOURCE, is_quantized
from harness.model.schema import ELEMENT_TYPES, TYPE_NAMES, enum_choices
from harness.ops.record import Operator, operator_of
from harness.ops.shared.product_operands import roles
from harness.ops.shared.products import SumOfProducts

Value: TypeAlias = str | bool | int | float

DYNAMIC_SHAPE, SEVERAL_SESSIONS, FALLBACK = "dynamic_shape", "several_sessions", "fallback"
# Each tag, with the words for what a case that has it holds.
TAGS: Mapping[str, str] = {
    Tag.NAN: "NaN",
    Tag.INF: "infinities",
    Tag.DOMAIN: "inputs outside the domain",
    Tag.OVERFLOW: "results that overflow",
    Tag.ZERO: "signed zeros",
    Tag.SUBNORMAL: "subnormal inputs",
    Tag.UNDERFLOW: "results that underflow",
    Tag.HUGE: "huge values",
    Tag.LARGE: "large values",
    Tag.TINY: "tiny values",
    Tag.EXTREME_SCALES: "extreme scales",
    Tag.EMPTY: "empty tensors",
    Tag.RESIZE: "resizes",
    DYNAMIC_SHAPE: "dynamic shapes",
    Tag.COMPUTED_SHAPE: "computed shapes",
    Tag.UNUSUAL: "unusual encodings",
    Tag.LARGE_COUNT: "counts beyond 2^24",
    SEVERAL_SESSIONS: "several sessions",
    FALLBACK: "nodes left to the runtime",
}
SHAPE_TAGS = frozenset({Tag.RESIZE, DYNAMIC_SHAPE, Tag.COMPUTED_SHAPE})

_STORED = [TYPE_NAMES[code].lower() for code in ELEMENT_TYPES]
TYPES = (*_STORED, *(f"q{name}" for name in _STORED if "int" in name), RESOURCE)
SOURCES = ("fed", "constant", "from_constants", "sparse", "variable", "absent")  # of an input
SCHEMES = ("per_tensor", "per_channel", "blockwise")
# The features that any operator may have, with the values that they take.
GENERAL: Mapping[str, type | Sequence[str]] = {
    **dict.fromkeys(("type", "output_type"), TYPES),
    **dict.fromkeys(("rank", "output_rank", "elements", "dimension", "batch", "channels"), int),
    **dict.fromkeys(("inputs", "version"), int),
    **dict.fromkeys(("quantized", "repeated_input", "broadcast", "rescales"), bool),
    "quantization": SCHEMES,
}
_FILTERED = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
_WINDOW = ("filter_width", "filter_height", "stride_w", "stride_h")
_RANKED_INPUTS = 4  # of the many that a recurrent layer has
_WORD = re.compile(r"[A-Za-z]\w*", re.ASCII)


class Description(NamedTuple):
    tags: list[str]
    nodes: list[str]  # those under test, each distinct one once


class Features(NamedTuple):
    """Describes one node. A feature that does not apply to it is missing from `values`."""

    op: str
    values: Mapping[str, Value]


@cache
def features_of(node: str) -> Features:
    """Reads the text that a result has for a node, and adds the features that follow from those."""
    op, *pairs = node.split(" ")
    values = {key: _typed(text) for key, _, text in (pair.partition("=") for pair in pairs)}
    if "type" in values:
        values["quantized"] = is_quantized(str(values["type"]))
    if "filter_width" in values and "stride_w" in values:
        width, height, across, down = (int(values.get(name, 1)) for name in _WINDOW)
        values |= {"filter_elements": width * height, "stride_above_filter": across > width or down > height}
    return Features(op, values)


@cache
def _typed(text: str) -> Value:
    if text in ("True", "False"):
        return text == "True"
    try:
        return int(text) if text.removeprefix("-").isdigit() else text if text[:1].isalpha() else float(text)
    except ValueError:
        return text


def describe(built: BuiltCase, declared: frozenset[Tag]) -> Description:
    """`declared` are the tags of the case's sample. The others are read from its models and runs."""
    tags: set[str] = {*declared, *([SEVERAL_SESSIONS] if built.others else [])}
    nodes: dict[str, None] = {}
    for session in built.sessions:
        tags.update(_shape_tags(session), [FALLBACK] if session.left_out else [])
        nodes.update(dict.fromkeys(_nodes(session.graph, session.left_out)))
    if not declared.isdisjoint(VALUE_TAGS) and _has_nan(built):
        tags.add(Tag.NAN)  # as the result of inf - inf, or of the root of -1
    return Description([str(tag) for tag in TAGS if tag in tags], list(nodes))


def outline(sample: Sample) -> Description:
    """Gives those of a case's tags and operators that are certain before it is built."""
    as_written = () if sample.model or sample.encode else sample.nodes
    ops = (node.op for node in as_written if node.under_test and not node.lowered)
    return Description(sorted(sample.tags), [op for op in ops if op != "STABLEHLO_COMPOSITE"])


def _shape_tags(session: BuiltCase) -> Iterator[str]:
    graph = session.graph
    inputs, outputs = ([graph.tensors[at].shape for at in side] for side in (graph.inputs, graph.outputs))
    if any([x.shape for x in run.inputs] != inputs for run in session.runs):
        yield Tag.RESIZE
    elif any(-1 in (tensor.signature or ()) for tensor in graph.tensors) or any(
        [y.shape for y in run.expected] != outputs for run in session.runs
    ):
        yield DYNAMIC_SHAPE


def _has_nan(built: BuiltCase) -> bool:
    arrays = (x for run in built.all_runs for x in (*run.inputs, *(y.interval.value for y in run.expected)))
    return any(x.dtype.kind in "fc" and np.isnan(x).any() for x in arrays)


def _nodes(graph: Graph, left_out: Sequence[int] = ()) -> Iterator[str]:
    """A backend must also run the bodies of branches and loops, but it may fuse a composite."""
    from_constants: set[int] = set()
    for position, node in enumerate(graph.nodes):
        operator = operator_of(node)
        read = [at for at in node.inputs if at != OMITTED]
        if read and all(graph.tensors[at].data is not None or at in from_constants for at in read):
            from_constants.update(node.outputs)
        if position in left_out:
            continue
        if operator is None:
            yield node.op.removeprefix(CUSTOM).replace(" ", "_")
            continue
        values = dict(_values(operator, graph, node, from_constants))
        name = node.label if " " not in node.label and node.label != node.op else operator.name
        yield " ".join([name, *(f"{key}={value}" for key, value in values.items())])
        if operator.calls_subgraphs and node.op != "STABLEHLO_COMPOSITE":
            for body in operator.read(graph, node).subgraphs:
                yield from _nodes(body)


def input_names(operator: Operator) -> list[str]:
    """Names each input that is described: `weights`, `bias`, or else by its position, as in `input0`."""
    names = [f"input{position}" for position in range(operator.arity)]
    if isinstance(operator, SumOfProducts):
        _, weights, bias = roles(operator.name, range(len(names)))
        return [{weights: "weights", bias: "bias"}.get(position, name) for position, name in enumerate(names)]
    return names


def features_for(operator: Operator) -> dict[str, type | Sequence[str]]:
    """Lists the features that a node of the operator can have, each with its type or its choices."""
    found = dict(GENERAL)
    for name in input_names(operator):
        found |= {name: SOURCES, f"{name}_type": TYPES, f"{name}_rank": int, f"{name}_value": int}
    if operator.name in _FILTERED:
        found |= dict.fromkeys(("filter_height", "filter_width", "groups"), int)
    for name, default in operator.complete_options({}).items():
        if (feature := option_feature(name)) and isinstance(default, Value):
            found[feature] = enum_choices(name) or type(default)
    if found.keys() >= {*_WINDOW}:
        found |= {"filter_elements": int, "stride_above_filter": bool}
    return found


def _values(operator: Operator, graph: Graph, node: Node, folded: set[int]) -> Iterator[tuple[str, Value]]:
    inputs = [graph.tensors[at] for at in node.inputs if at != OMITTED]
    outputs = [graph.tensors[at] for at in node.outputs]
    tensors = inputs + outputs
    if not tensors:
        return
    data = tensors[min(operator.data_input, len(tensors) - 1)]
    yield "type", data.type
    yield "rank", max(len(tensor.shape) for tensor in inputs or outputs)
    if outputs:
        yield "output_type", outputs[0].type
        yield "output_rank", len(outputs[0].shape)
    yield "elements", max(math.prod(tensor.shape) for tensor in tensors)
    yield "dimension", max(max(tensor.shape, default=1) for tensor in tensors)
    if len(data.shape) > 1:
        yield "batch", data.shape[0]
        yield "channels", data.shape[-1]
    yield "inputs", len(inputs)
    yield "version", node.version
    if len(inputs) > 1:
        yield "repeated_input", len({*node.inputs} - {OMITTED}) < len(inputs)
        if operator.elementwise:
            yield "broadcast", any(tensor.shape != inputs[0].shape for tensor in inputs)
    if schemes := [_scheme(tensor) for tensor in tensors if is_quantized(tensor.type)]:
        yield "quantization", SCHEMES[max(schemes)]
    if data.quantization and outputs and outputs[0].quantization:
        yield (
            "rescales",
            any(x.quantization != outputs[0].quantization for x in inputs if x.type == data.type),
        )
    yield from _inputs(operator, graph, node, folded, data)
    yield from _filter(operator, inputs)
    for name, value in _options(operator, node).items():
        is_word = isinstance(value, str) and _WORD.fullmatch(value)
        if (feature := option_feature(name)) and (is_word or isinstance(value, int | float)):
            yield feature, _short(value)


def option_feature(name: str) -> str | None:
    """Gives the feature that an option is, unless it says nothing about what the node computes."""
    if name.endswith(("subgraph_index", "name", "container", "attributes_format")):
        return None
    return f"{name}_option" if name in GENERAL or name == "bias" else name


def _options(operator: Operator, node: Node) -> Mapping[str, object]:
    if operator.attributes is not None:
        return operator.attributes.unpack(node.custom_options)
    return operator.complete_options(node.options) if operator.writes_options else {}


def _short(value: object) -> Value:
    """A float32 option reads as people write it: 0.1, and not 0.10000000149."""
    assert isinstance(value, Value)
    return float(str(np.float32(value))) if isinstance(value, float) else value


def _scheme(tensor: Tensor) -> int:
    return 2 if tensor.blocks else int(bool(tensor.quantization and len(tensor.quantization.scales) > 1))


def _inputs(
    operator: Operator, graph: Graph, node: Node, folded: set[int], data: Tensor
) -> Iterator[tuple[str, Value]]:
    for position, name in enumerate(input_names(operator)):
        at = node.inputs[position] if position < len(node.inputs) else OMITTED
        if at == OMITTED:
            if position in operator.optional_inputs:
                yield name, "absent"
            continue
        tensor = graph.tensors[at]
        source = "constant" if tensor.data is not None else "from_constants" if at in folded else "fed"
        yield name, "sparse" if tensor.sparsity else "variable" if tensor.variable else source
        if position != operator.data_input:
            yield f"{name}_type", tensor.type
            if position < _RANKED_INPUTS and name != "bias":
                yield f"{name}_rank", len(tensor.shape)
        if (
            tensor is not data
            and tensor.data is not None
            and tensor.data.size == 1
            and tensor.type == "int32"
        ):
            yield f"{name}_value", int(tensor.data.item())


def _filter(operator: Operator, inputs: Sequence[Tensor]) -> Iterator[tuple[str, Value]]:
    if operator.name in _FILTERED:
        x, weights, _ = roles(operator.name, inputs)
        yield "filter_height", weights.shape[1]
        yield "filter_width", weights.shape[2]
        if operator.name == "CONV_2D" and weights.shape[3]:
            yield "groups", x.shape[3] // weights.shape[3]
