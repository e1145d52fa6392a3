"""Holds the mutants that remove, merge and reorder nodes."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np

from mutation.entries import Kind, mutant
from mutation.shared.folds import ACTIVATION, is_pointwise
from mutation.shared.rewriting import graph_pass, pair_pass


def _swap(g, first, second):
    at = [next(i for i, each in enumerate(g.nodes) if each is node) for node in (first, second)]
    g.tensors[first.outputs[0]] = replace(g.tensor(second))
    g.nodes[at[0]] = replace(second, inputs=(first.inputs[0], *second.inputs[1:]), outputs=first.outputs)
    g.nodes[at[1]] = replace(first, inputs=(first.outputs[0], *first.inputs[1:]), outputs=second.outputs)


def _merge_twins(g, same):
    for a, b in combinations(g.nodes, 2):
        if (a.op, a.inputs) == (b.op, b.inputs) and g.tensor(a).shape == g.tensor(b).shape and same(a, b):
            g.bypass(b, a.outputs[0])


@mutant(Kind.GRAPH, "MAX_POOL_2D")
@pair_pass("MUL", "MAX_POOL_2D")
def scale_moves_behind_a_maximum(g, mul, pool):
    if (factors := g.value(mul, 1)) is not None and factors.ndim <= 1 and g.is_private(mul):
        _swap(g, mul, pool)


@mutant(Kind.GRAPH, "AVERAGE_POOL_2D")
@pair_pass("RELU", "AVERAGE_POOL_2D")
def clamp_moves_behind_an_average(g, clamp, pool):
    if g.is_private(clamp):
        _swap(g, clamp, pool)


@mutant(Kind.GRAPH, "PAD")
@pair_pass("LOGISTIC ADD", "PAD")
def function_moves_behind_a_pad(g, function, pad):
    if g.is_private(function) and all(g.tensors[i].shape == () for i in function.inputs[1:]):
        _swap(g, function, pad)


@mutant(Kind.GRAPH, "CONCATENATION")
@pair_pass("RELU", "CONCATENATION")
def one_inputs_clamp_is_applied_to_the_join(g, clamp, join):
    g.change(join, options={ACTIVATION: "RELU"})


@mutant(Kind.GRAPH, "SLICE")
@pair_pass("CONCATENATION", "SLICE")
def slice_of_a_join_reads_its_first_input(g, join, cut):
    if g.tensor(cut).shape == g.tensor(join, 0).shape:
        g.bypass(cut, join.inputs[0])


@mutant(Kind.GRAPH, "SLICE")
@pair_pass("PAD", "SLICE")
def slice_undoes_a_pad_if_the_shape_returns(g, pad, cut):
    if g.tensor(cut).shape == g.tensor(pad, 0).shape:
        g.bypass(cut, pad.inputs[0])


@mutant(Kind.GRAPH, "MUL")
@pair_pass("LOGISTIC", "MUL")
def swish_swallows_a_gate_that_is_read_again(g, gate, mul):
    if gate.inputs[0] in mul.inputs and not g.is_output(gate) and g.tensor(gate).type == "float32":
        for other in [node for node in g.readers(gate) if node is not mul]:
            g.change(other, inputs=[mul.outputs[0] if i == gate.outputs[0] else i for i in other.inputs])


@mutant(Kind.GRAPH, "QUANTIZE")
@pair_pass("QUANTIZE", "DEQUANTIZE")
def quantize_then_dequantize_is_removed(g, first, second):
    if g.tensor(first, 0).type == g.tensor(second).type:
        g.bypass(second, first.inputs[0])


@mutant(Kind.GRAPH, "DEQUANTIZE", "qint8")
@pair_pass("DEQUANTIZE", "QUANTIZE")
def dequantize_then_quantize_is_removed_if_the_scales_agree(g, first, second):
    x, y = g.tensor(first, 0), g.tensor(second)
    if x.type == y.type and x.quantization.scales == y.quantization.scales:
        g.bypass(second, first.inputs[0])


@mutant(Kind.GRAPH, "QUANTIZE", "qint8")
@pair_pass("QUANTIZE", "QUANTIZE")
def two_requantizations_lose_the_clamp_between(g, first, second):
    g.change(second, {0: first.inputs[0]})


@mutant(Kind.GRAPH, "CAST")
@pair_pass("CAST", "CAST")
def cast_there_and_back_is_removed(g, first, second):
    if g.tensor(first, 0).type == g.tensor(second).type:
        g.bypass(second, first.inputs[0])


@mutant(Kind.GRAPH, "TRANSPOSE")
@pair_pass("TRANSPOSE", "TRANSPOSE")
def transposes_are_composed_backwards(g, first, second):
    p, q = g.value(first, 1), g.value(second, 1)
    if tuple(np.array(g.tensor(first, 0).shape)[q[p]]) == g.tensor(second).shape:
        g.change(second, {0: first.inputs[0], 1: g.constant(q[p], np.int32)})


@mutant(Kind.GRAPH, "TRANSPOSE")
@pair_pass("TRANSPOSE", "TRANSPOSE")
def transposes_cancel_if_the_shape_returns(g, first, second):
    if g.tensor(first, 0).shape == g.tensor(second).shape:
        g.bypass(second, first.inputs[0])


@mutant(Kind.GRAPH, "TRANSPOSE")
@pair_pass("TRANSPOSE", "RESHAPE")
def transpose_before_flattening_is_dropped(g, first, second):
    if len(g.tensor(second).shape) <= 2:
        g.change(second, {0: first.inputs[0]})


@mutant(Kind.GRAPH, "SOFTMAX")
@pair_pass("TRANSPOSE", "SOFTMAX")
def transpose_sinks_through_softmax(g, first, second):
    if g.is_private(first):
        g.tensors[first.outputs[0]] = replace(g.tensor(second), shape=g.tensor(first, 0).shape)
        at = [next(i for i, n in enumerate(g.nodes) if n is node) for node in (first, second)]
        g.nodes[at[0]] = replace(second, inputs=first.inputs[:1], outputs=first.outputs)
        g.nodes[at[1]] = replace(first, inputs=(first.outputs[0], first.inputs[1]), outputs=second.outputs)


@mutant(Kind.GRAPH, "BATCH_MATMUL")
@pair_pass("TRANSPOSE", "BATCH_MATMUL")
def folded_transpose_sets_the_adjoint_flag(g, first, second):
    order = g.value(first, 1).tolist()
    if second.inputs[1] == first.outputs[0] and order == [
        *range(len(order) - 2),
        len(order) - 1,
        len(order) - 2,
    ]:
        x = g.tensor(first, 0)
        if not second.options["adj_y"] or x.shape[-1] == x.shape[-2]:
            g.change(second, {1: first.inputs[0]}, {"adj_y": True})


@mutant(Kind.GRAPH, "CONCATENATION")
@pair_pass("SPLIT", "CONCATENATION")
def split_then_join_is_removed_in_any_order(g, split, join):
    if sorted(join.inputs) == sorted(split.outputs) and g.tensor(split, 1).shape == g.tensor(join).shape:
        g.bypass(join, split.inputs[1])


@mutant(Kind.GRAPH, "CONCATENATION")
@pair_pass("CONCATENATION", "CONCATENATION")
def inner_join_is_appended(g, inner, outer):
    if inner.options == outer.options:
        g.change(
            outer,
            inputs=[
                *(i for i in outer.inputs if i != inner.outputs[0]),
                *inner.inputs * outer.inputs.count(inner.outputs[0]),
            ],
        )


@mutant(Kind.GRAPH, "PADV2")
@pair_pass("PAD PADV2", "PAD PADV2")
def merged_pads_take_the_outer_value(g, first, second):
    if g.value(first, 1) is not None and g.value(second, 1) is not None:
        g.change(
            second, {0: first.inputs[0], 1: g.constant(g.value(first, 1) + g.value(second, 1), np.int32)}
        )


@mutant(Kind.GRAPH, "SLICE")
@pair_pass("SLICE", "SLICE")
def merged_slices_lose_the_first_start(g, first, second):
    if g.value(second, 2) is not None and (g.value(second, 2) >= 0).all():
        g.change(second, {0: first.inputs[0]})


@mutant(Kind.GRAPH, "MUL")
@pair_pass("LOGISTIC", "MUL")
def any_gate_becomes_swish(g, gate, mul):
    other = next((i for i in mul.inputs if i != gate.outputs[0]), None)
    if other is not None and g.tensors[other].shape == g.tensor(gate).shape and g.is_private(gate):
        g.change(mul, inputs=(gate.inputs[0], gate.outputs[0]))


@mutant(Kind.GRAPH, "ADD")
@pair_pass("MUL", "ADD")
def multiply_add_loses_the_products_activation(g, mul, add):
    if g.is_private(mul):
        g.change(mul, options={"fused_activation_function": "NONE"})


@mutant(Kind.GRAPH, "ADD")
@graph_pass
def adding_zero_is_removed_with_its_activation(g):
    for node in g.nodes:
        adds_zero = node.op == "ADD" and g.value(node, 1) is not None and not g.value(node, 1).any()
        if adds_zero and g.tensor(node, 0).shape == g.tensor(node).shape:
            g.bypass(node, node.inputs[0])


@mutant(Kind.GRAPH, ("CONV_2D", "ADD", "LEAKY_RELU"))
@graph_pass
def common_subexpressions_ignore_options(g):
    _merge_twins(g, lambda a, b: g.tensor(a).quantization == g.tensor(b).quantization)


@mutant(Kind.GRAPH, ("ADD", "QUANTIZE"), "qint8")
@graph_pass
def common_subexpressions_ignore_the_outputs_scale(g):
    _merge_twins(g, lambda a, b: a.options == b.options and g.tensor(a).dtype == g.tensor(b).dtype)


@mutant(Kind.GRAPH, "SUB")
@graph_pass
def common_subexpressions_sort_their_operands(g):
    for a, b in combinations(g.nodes, 2):
        if (a.op, a.options, a.inputs[::-1]) == (b.op, b.options, b.inputs) and a.inputs != b.inputs:
            g.bypass(b, a.outputs[0])


@mutant(Kind.GRAPH, "FULLY_CONNECTED")
@graph_pass
def packed_weights_are_cached_without_their_bias(g):
    for a, b in combinations([node for node in g.nodes if node.op == "FULLY_CONNECTED"], 2):
        if a.inputs[1] == b.inputs[1] and len(a.inputs) == len(b.inputs) == 3:
            g.change(b, {2: a.inputs[2]})


@mutant(Kind.GRAPH, "ADD", "qint8")
@graph_pass
def constants_are_shared_by_their_bytes(g):
    seen = {}
    for index, tensor in enumerate(g.tensors):
        if tensor.data is not None:
            g.tensors[index] = seen.setdefault((tensor.type, tensor.shape, tensor.data.tobytes()), tensor)


@mutant(Kind.GRAPH, "CONV_2D")
@graph_pass
def constants_are_shared_by_their_name(g):
    seen = {}
    for index, tensor in enumerate(g.tensors):
        if tensor.data is not None:
            g.tensors[index] = seen.setdefault((tensor.type, tensor.shape, tensor.name), tensor)


@mutant(Kind.GRAPH, ("RESIZE_BILINEAR", "CONV_2D"))
@graph_pass
def a_pointwise_layer_moves_before_an_upsampling_with_its_activation(g):
    for resize, conv in g.chains("RESIZE_BILINEAR", "CONV_2D"):
        small, large = g.tensor(resize, 0).shape, g.tensor(conv)
        constant = all(g.value(conv, at) is not None for at in range(1, len(conv.inputs)))
        grows = math.prod(small[:3]) < math.prod(large.shape[:3])
        if constant and grows and is_pointwise(g, conv) and large.type == "float32":
            inputs, shape = (resize.inputs[0], *conv.inputs[1:]), (*small[:3], large.shape[3])
            early = g.insert_like(resize, "CONV_2D", inputs, large, shape, **conv.options)
            g.nodes.remove(conv)
            g.change(resize, {0: early}, outputs=conv.outputs)


@mutant(Kind.GRAPH, ("TRANSPOSE", "MEAN", "SUM", "REDUCE_MAX"), ("float32", "qint8"))
@graph_pass
def a_reduction_absorbs_a_transpose_and_leaves_the_other_axes_unmoved(g):
    for transpose, reduction in g.chains("TRANSPOSE", "MEAN SUM REDUCE_MAX"):
        order, axes, result = g.value(transpose, 1), g.value(reduction, 1), g.tensor(reduction)
        if order is not None and axes is not None and order.size and result.shape:
            moved = sorted({int(order[axis]) % order.size for axis in axes.ravel()})
            shape = [1 if at in moved else n for at, n in enumerate(g.tensor(transpose, 0).shape)]
            inputs = transpose.inputs[0], g.constant(moved, np.int32)
            reduced = g.insert_like(reduction, reduction.op, inputs, result, shape, keep_dims=True)
            inputs = reduced, g.constant(result.shape, np.int32)
            g.bypass(reduction, g.insert_like(reduction, "RESHAPE", inputs, result))
