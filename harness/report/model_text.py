"""A small model and its inputs, in words."""

import math
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from harness.cases import BuiltCase
from harness.cases.steps import letter
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.errors import InvalidModel
from harness.model import Array, Graph, Node, Tensor
from harness.model.blocks import block_shape
from harness.model.graph import OMITTED
from harness.ops import operator_of
from harness.ops.composite import COMPOSITE, attributes_of
from harness.runner.wording import counted

_MOST_VALUES = 24
_MOST_EXCEPTIONS = 6
_MOST_NODES = 12
_LONGEST_NOTE = 160
_NAME_START, _NAME_END = 20, 37  # the characters that are left of a long name
_NAME = re.compile(r"(?<!\w)'([^'\n]*)'(?!\w)|([^\s']{120,})")  # LiteRT does not quote them


def size_of(built: BuiltCase) -> str:
    sessions = built.sessions
    sources = (runs for each in sessions for runs in ModelWithInputs.of(each).sources().values())
    counts = {"session": len(sessions)} if built.others else {}
    counts["node"] = sum(len(each.graph.nodes) for each in sessions)
    counts |= {"run": len(built.all_runs), "value": sum(x.size for runs in sources for x in runs)}
    return ", ".join(counted(count, noun) for noun, count in counts.items())


def describe_model(built: BuiltCase) -> str:
    """Names are quoted, so that none can pass for something else."""
    if built.others:
        return "\n".join(
            f"Session {letter(n)}: {describe_model(each)}" for n, each in enumerate(built.sessions)
        )
    graph, sources = built.graph, ModelWithInputs.of(built).sources()
    lines = [_call(graph, node) for node in graph.nodes[:_MOST_NODES]]
    if len(graph.nodes) > _MOST_NODES:
        more = counted(len(graph.nodes) - _MOST_NODES, "more node")
        return short_names("\n".join([*lines, f"and {more}"]))
    for index, tensor in enumerate(graph.tensors):
        values = "; then ".join(_values(x) for x in sources.get(index, ()) if not tensor.foreign)
        kinds = {"sparse": tensor.sparsity, "constant": tensor.data is not None, "variable": tensor.variable}
        kind = "".join(f"{word} " for word, applies in kinds.items() if applies)
        lines.append(f"  {tensor.name!r}: {kind}{_type(tensor)}" + (f" = {values}" if values else ""))
    return short_names("\n".join(lines))


def _call(graph: Graph, node: Node) -> str:
    def names(indices: tuple[int, ...]) -> list[str]:
        return ["None" if index == OMITTED else repr(graph.tensors[index].name) for index in indices]

    options = {}
    if operator := operator_of(node):
        defaults = operator.complete_options({})
        operation = operator.read(graph, replace(node, inputs=(), outputs=(), intermediates=()))
        options = {k: v for k, v in operation.options.items() if v != defaults[k]}
        if operator is COMPOSITE:
            options = {}
            with suppress(InvalidModel):  # only a delegate reads them, so the model runs with any bytes there
                options = attributes_of(operation)
    arguments = [*names(node.inputs), *(printable_name(f"{name}={value}") for name, value in options.items())]
    results = f"{', '.join(names(node.outputs))} = " if node.outputs else ""
    return f"{results}{printable_name(node.label)}({', '.join(arguments)})"


def printable_name(text: str) -> str:
    """A name from a file, without what would move a terminal's cursor."""
    return text if text.isprintable() else repr(text)


def short_names(text: str) -> str:
    """Cuts the middle out of each long tensor name in a message. Converters join those of fused layers."""

    def short(found: re.Match[str]) -> str:
        name = found[1] or found[2] or ""
        if len(name) <= _NAME_START + 3 + _NAME_END:
            return found[0]
        return found[0].replace(name, f"{name[:_NAME_START]}...{name[-_NAME_END:]}")

    return _NAME.sub(short, text)


def short_note(text: str) -> str:
    """Fit to stand beside a table's row."""
    text = printable_name(" ".join(short_names(text).split()))
    return text if len(text) <= _LONGEST_NOTE else f"{text[:_LONGEST_NOTE]}..."


def _type(tensor: Tensor) -> str:
    words = f"{'other' if tensor.opaque else tensor.type.removeprefix('q')} {list(tensor.shape)}"
    if (blocks := tensor.blocks) and blocks.scales.data is not None and not tensor.foreign:
        words += f", in blocks of {list(block_shape(tensor))} with scales {_values(blocks.scales.data)}"
        zeros = blocks.zero_points.data if blocks.zero_points else None
        return words if zeros is None else f"{words} and zero points {_values(zeros)}"
    if not (parameters := tensor.quantization):
        return words
    if len(parameters.scales) > 1:
        return f"{words}, scales {_values(np.float32(parameters.scales))}"  # type: ignore[arg-type]
    exact = tensor.scale > 0 and not 2**-6 <= tensor.scale <= 2**10 and math.log2(tensor.scale).is_integer()
    scale = f"2^{math.log2(tensor.scale):.0f}" if exact else str(np.float32(tensor.scale)).removesuffix(".0")
    return f"{words}, scale {scale}" + (f", zero point {tensor.zero_point}" if tensor.zero_point else "")


def _values(array: Array) -> str:
    def text(value: np.generic) -> str:
        return str(value).removesuffix(".0")

    flat = array.ravel()
    if flat.size > _MOST_VALUES // 2:
        distinct, counts = np.unique(flat, return_counts=True)
        usual = distinct[counts.argmax()]
        if flat.size - counts.max() <= _MOST_EXCEPTIONS:
            # NaN is not unlike NaN.
            others = np.argwhere((array != usual) & ((array == array) | (usual == usual)))
            listed = ", ".join(f"{text(array[tuple(at)])} at {at.tolist()}" for at in others)
            return f"all {text(usual)}" + (f", but {listed}" if listed else "")
    first = ", ".join(map(text, flat[:_MOST_VALUES])) or "nothing"
    return f"{first}, ..." if flat.size > _MOST_VALUES else first
