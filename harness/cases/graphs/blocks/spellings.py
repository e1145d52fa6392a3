"""Writes a block with other nodes that compute the same, as another framework or converter would."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from harness.cases import Sample, TensorSpec, fixed
from harness.cases.sample import NodeSpec
from harness.model import Shape
from harness.ops.record import FUSED

# The nodes that stand in for one, and the constants that they bring. None where a rule does not apply.
_Spelling: TypeAlias = tuple[list[NodeSpec], dict[str, TensorSpec]] | None
_Shapes: TypeAlias = Mapping[str, Shape]


def _value(sample: Sample, node: NodeSpec, place: int) -> np.ndarray | None:
    spec = sample.tensors[node.inputs[place] or ""]
    return np.asarray(spec.values[0]) if spec.constant and spec.values else None


def _named(node: NodeSpec, word: str) -> str:
    return f"{word}_of_{node.outputs[0]}"


def _negation(sample: Sample, _: _Shapes, node: NodeSpec) -> _Spelling:
    if node.op == "MUL" and _value(sample, node, 1) == -1:
        return [NodeSpec("NEG", node.inputs[:1], node.outputs)], {}
    return None


def _division(sample: Sample, _: _Shapes, node: NodeSpec) -> _Spelling:
    if node.op == "MUL" and (factor := _value(sample, node, 1)) is not None and factor > 0:
        name = _named(node, "divisor")
        return [replace(node, op="DIV", inputs=(node.inputs[0], name))], {name: fixed(1 / factor, "float32")}
    return None


def _square(_: Sample, __: _Shapes, node: NodeSpec) -> _Spelling:
    if node.op == "MUL" and node.inputs[0] == node.inputs[1]:
        return [NodeSpec("SQUARE", node.inputs[:1], node.outputs)], {}
    return None


def _transposition(_: Sample, shapes: _Shapes, node: NodeSpec) -> _Spelling:
    if node.op != "BATCH_MATMUL" or not node.options.get("adj_y"):
        return None
    (x, y), order, turned = node.inputs, _named(node, "order"), _named(node, "operand")
    *batches, rows, columns = range(len(shapes[y or ""]))
    nodes = [NodeSpec("TRANSPOSE", (y, order), (turned,)), NodeSpec(node.op, (x, turned), node.outputs)]
    return nodes, {order: fixed((*batches, columns, rows))}


def _tiling(_: Sample, shapes: _Shapes, node: NodeSpec) -> _Spelling:
    if node.op != "BROADCAST_TO":
        return None
    x, name = node.inputs[0] or "", _named(node, "multiples")
    multiples = np.floor_divide(shapes[node.outputs[0]], shapes[x])
    return [NodeSpec("TILE", (x, name), node.outputs)], {name: fixed(multiples)}


def _strided_slices(sample: Sample, shapes: _Shapes, node: NodeSpec) -> _Spelling:
    if node.op not in ("SLICE", "SPLIT"):
        return None
    nodes, x = [], node.inputs[node.op == "SPLIT"]
    constants: dict[str, TensorSpec] = {}
    for place, y in enumerate(node.outputs):
        *others, last = size = shapes[y]
        begin = _value(sample, node, 1) if node.op == "SLICE" else [*[0] * len(others), place * last]
        assert begin is not None
        operands = {"begin": begin, "end": np.add(begin, size), "strides": [1] * len(size)}
        own = {f"{word}_of_{y}": fixed(value) for word, value in operands.items()}
        nodes.append(NodeSpec("STRIDED_SLICE", (x, *own), (y,)))
        constants |= own
    return nodes, constants


def _separate_bias(_: Sample, __: _Shapes, node: NodeSpec) -> _Spelling:
    if node.op != "FULLY_CONNECTED" or not node.inputs[2] or node.options.get(FUSED, "NONE") != "NONE":
        return None
    product = _named(node, "operand")
    layer = replace(node, inputs=(*node.inputs[:2], None), outputs=(product,))
    return [layer, NodeSpec("ADD", (product, node.inputs[2]), node.outputs)], {}


def _separate_activation(_: Sample, __: _Shapes, node: NodeSpec) -> _Spelling:
    if (activation := node.options.get(FUSED, "NONE")) == "NONE":
        return None
    inner = _named(node, "operand")
    plain = replace(node, outputs=(inner,), options={**node.options, FUSED: "NONE"})
    return [plain, NodeSpec(activation, (inner,), node.outputs)], {}


_RULES: dict[str, Callable[[Sample, _Shapes, NodeSpec], _Spelling]] = {
    "with_NEG": _negation,
    "with_DIV": _division,
    "with_SQUARE": _square,
    "with_TRANSPOSE": _transposition,
    "with_TILE": _tiling,
    "with_STRIDED_SLICE": _strided_slices,
    "separate_biases": _separate_bias,
    "separate_activations": _separate_activation,
}


def spellings(sample: Sample, shapes: _Shapes) -> Iterator[tuple[str, Sample, _Shapes, set[str]]]:
    """Applies each rule wherever it fits. Gives its label, the sample, its shapes and the new results."""
    for label, rule in _RULES.items():
        nodes, tensors, known = [], dict(sample.tensors), dict(shapes)
        results: set[str] = set()
        for node in sample.nodes:
            new, constants = (spelling := rule(sample, shapes, node)) or ([node], {})
            nodes += new
            tensors |= constants
            known |= {name: spec.shape for name, spec in constants.items()}
            for each in new if spelling else ():
                results.update(each.outputs)
                if (inner := each.outputs[0]) not in tensors:
                    tensors[inner], known[inner] = TensorSpec("float32"), _shape_of(each, node, shapes)
        if results and any(node.op == sample.op for node in nodes):
            used = {name for node in nodes for name in (*node.inputs, *node.outputs)}
            tensors = {name: spec for name, spec in tensors.items() if name in used}
            yield label, replace(sample, nodes=tuple(nodes), tensors=tensors), known, results


def _shape_of(inner: NodeSpec, replaced: NodeSpec, shapes: _Shapes) -> Shape:
    if inner.op != "TRANSPOSE":
        return shapes[replaced.outputs[0]]
    *batches, rows, columns = shapes[inner.inputs[0] or ""]
    return *batches, columns, rows
