"""Slips of a graph layer in int8, around rarer neighbours, or over more than two nodes."""

from dataclasses import replace

import numpy as np

from catalogue import folds
from catalogue.entries import Kind, mutant
from catalogue.folds import ACTIVATION, LAYERS, is_plain
from catalogue.rewriting import graph_pass, pair_pass


@mutant(Kind.GRAPH, "CONV_2D")
@pair_pass("CONV_2D", "ADD")
def residual_is_added_before_the_layers_activation(g, conv, add):
    if g.is_private(conv) and folds.other_constant(g, conv, add) is None and is_plain(add):
        g.change(add, options={ACTIVATION: conv.options[ACTIVATION]})
        g.change(conv, options={ACTIVATION: "NONE"})


@mutant(Kind.GRAPH, "FULLY_CONNECTED")
@pair_pass(LAYERS, "DIV")
def folded_division_multiplies(g, layer, div):
    if g.value(div, 1) is not None:
        g.change(div, op="MUL")


@mutant(Kind.GRAPH, "CONV_2D", "qint8")
@pair_pass("PADV2", "CONV_2D")
def quantized_pad_value_is_taken_for_the_zero_point(g, pad, conv):
    g.change(pad, op="PAD", inputs=pad.inputs[:2])


@mutant(Kind.GRAPH, "CONV_2D")
@pair_pass("PAD", "CONV_2D")
def pad_is_folded_without_the_dilation(g, pad, conv):
    if conv.options["dilation_h_factor"] > 1 and folds.is_spatial(g, pad, conv):
        g.change(pad, {1: g.constant([(0, sum(pair)) for pair in g.value(pad, 1)], np.int32)})


@mutant(Kind.GRAPH, "RELU")
@pair_pass("RELU6 RELU_N1_TO_1", "RELU")
def of_two_clamps_the_last_wins(g, first, second):
    g.change(second, {0: first.inputs[0]})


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


def _swap(g, first, second):
    at = [next(i for i, each in enumerate(g.nodes) if each is node) for node in (first, second)]
    g.tensors[first.outputs[0]] = replace(g.tensor(second))
    g.nodes[at[0]] = replace(second, inputs=(first.inputs[0], *second.inputs[1:]), outputs=first.outputs)
    g.nodes[at[1]] = replace(first, inputs=(first.outputs[0], *first.inputs[1:]), outputs=second.outputs)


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


@mutant(Kind.GRAPH, "ADD")
@graph_pass
def intermediate_read_twice_is_freed_after_the_first(g):
    for node in [node for node in g.nodes if node.op == "ADD" and node.inputs[0] == node.inputs[1]]:
        if g.producer(node.inputs[0]):
            g.change(node, {1: g.constant(0)})


@mutant(Kind.GRAPH, "ADD")
@graph_pass
def output_that_is_folded_at_load_is_not_written(g):
    for node in [node for node in g.nodes if g.is_output(node) and g.inputs]:
        if all(g.tensors[index].data is not None for index in node.inputs):
            g.bypass(node, g.constant(np.zeros(g.tensor(node).shape), g.tensor(node).dtype))
