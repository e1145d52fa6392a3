"""Options at their defaults, and plainer quantization parameters."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.diagnose.shrink.moves import Moves, Stage
from harness.model import Quantization
from harness.model.blocks import with_data
from harness.model.graph import OMITTED
from harness.model.limits import limits_of_type
from harness.ops import attributes, operator_of
from harness.ops.record import FUSED


def default_options(stage: Stage, only: str = "") -> Moves:
    fed_model = stage.fed_model
    for position, node in enumerate(fed_model.graph.nodes):
        if (operator := operator_of(node)) is None or operator.calls_subgraphs:
            continue
        options, defaults = operator.read(fed_model.graph, node).options, operator.complete_options({})
        for name, value in options.items():
            if name.endswith("subgraph_index"):
                continue
            for plainer in _plainer(value, defaults[name]) if only in ("", name) else ():
                changed = {**options, name: plainer}
                yield (position, name, plainer), partial(_with_options, fed_model, position, changed)


def no_activations(stage: Stage) -> Moves:
    return default_options(stage, only=FUSED)


def _plainer(value: Any, default: Any) -> list[Any]:
    """The schema's default for a stride or a factor is 0, which means nothing."""
    if value == default:
        return []
    if isinstance(value, float) and not default:
        return [] if value == 1 else [1.0]
    if type(value) is int:
        return [default, *(each for each in (1, value // 2, value - 1) if 0 < each < value)]
    return [default]


def _with_options(fed_model: ModelWithInputs, position: int, options: dict[str, Any]) -> ModelWithInputs:
    nodes = list(fed_model.graph.nodes)
    node = nodes[position]
    nodes[position] = (
        replace(node, custom_options=attributes.pack(options))
        if node.op.startswith("CUSTOM")
        else replace(node, options=options, foreign_options={})
    )
    return fed_model.with_graph(nodes=tuple(nodes))


def plain_quantization(stage: Stage) -> Moves:
    """Tensors that share their parameters keep sharing them, and a bias keeps the product of two scales."""
    fed_model, tensors = stage.fed_model, stage.fed_model.graph.tensors
    used = dict.fromkeys(tensor.quantization for tensor in tensors if tensor.quantization)
    if fed_model.graph.called:
        return
    for index, tensor in enumerate(tensors):
        yield from _plain_blocks(fed_model, index) if tensor.blocks else ()
    if any(scale != 1 for each in used for scale in each.scales):
        ones = {each: replace(each, scales=(1.0,) * len(each.scales)) for each in used}
        yield "ones", partial(_requantized, fed_model, ones)
    for each in used:
        if any(each.zero_points):
            centred = {each: replace(each, zero_points=(0,) * len(each.scales))}
            yield (each, "shifted"), partial(_requantized, fed_model, centred, shift=True)
            yield (each, "centred"), partial(_requantized, fed_model, centred)
    if any(node.intermediates or node.op == "SVDF" for node in fed_model.graph.nodes):
        return  # their scales hang together in more ways
    biases = {tensors[bias].quantization for *_, bias in _products(fed_model)}
    for each in (each for each in used if each not in biases and min(each.scales) > 0):
        powers = tuple(2.0 ** round(math.log2(scale)) for scale in each.scales)
        for scales in dict.fromkeys([(1.0,) * len(powers), powers]):
            if scales != each.scales:
                yield (each, scales), partial(_requantized, fed_model, {each: replace(each, scales=scales)})


def _plain_blocks(fed_model: ModelWithInputs, index: int) -> Moves:
    """Tries 1 for the scale of every block, and then the nearest power of two."""
    tensors = fed_model.graph.tensors
    blocks = tensors[index].blocks
    assert blocks
    old = blocks.scales.data
    assert old is not None
    powers = np.sign(old) * np.exp2(np.rint(np.log2(np.where(old == 0, 1, abs(old)))))
    for name, new in (("ones", np.ones_like(old)), ("powers", powers.astype(old.dtype))):
        if not np.array_equal(new, old):
            plain = replace(tensors[index], blocks=replace(blocks, scales=with_data(blocks.scales, new)))
            changed = (*tensors[:index], plain, *tensors[index + 1 :])
            yield (index, name), partial(fed_model.with_graph, tensors=changed)


def _products(fed_model: ModelWithInputs) -> Iterator[tuple[int, int, int]]:
    """The two factors and the bias, for each node with a quantized one."""
    for node in fed_model.graph.nodes:
        operands = node.inputs[node.op == "TRANSPOSE_CONV" :]
        if len(operands) == 3 and OMITTED not in operands:
            x, weights, bias = (fed_model.graph.tensors[index] for index in operands)
            if x.quantization and weights.quantization and bias.type in ("qint32", "qint64"):
                yield operands[0], operands[1], operands[2]


def _requantized(
    fed_model: ModelWithInputs, changes: dict[Quantization, Quantization], shift: bool = False
) -> ModelWithInputs:
    """With `shift` the stored values move with the zero point, as far as their type lets them."""
    tensors, values = list(fed_model.graph.tensors), {}
    for index, tensor in enumerate(tensors):
        if tensor.quantization in changes:
            tensors[index] = replace(tensor, quantization=changes[tensor.quantization])
            if shift and tensor.dtype.kind in "iu" and (runs := fed_model.sources().get(index)):
                limits, zero = limits_of_type(tensor.type), tensor.quantization.zero_points[0]
                moved = (np.clip(x.astype(np.int64) - zero, limits.min, limits.max) for x in runs)
                values[index] = [np.asarray(x, tensor.dtype) for x in moved]
    for operands in _products(fed_model):
        x, weights, bias = (tensors[index].quantization for index in operands)
        if not (x and weights and bias):
            continue
        scales = np.broadcast_to(np.multiply(x.scales, weights.scales, dtype=np.float32), len(bias.scales))
        tensors[operands[2]] = replace(
            tensors[operands[2]], quantization=replace(bias, scales=tuple(scales.tolist()))
        )
    return fed_model.with_graph(tensors=tuple(tensors)).with_values(values)
