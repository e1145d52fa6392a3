"""Holds the mutants of CONCATENATION and PACK."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from harness.model import Quantization
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.operands import rescaled, zeroed


def _copied_if(node, xs, same):
    tensors = tuple(node.output if same(t, node.output) else t for t in node.inputs)
    return right(node, *xs, inputs=tensors)


@mutant(Kind.SHAPE, "CONCATENATION")
def concatenation_has_room_for_eight_inputs(node, *xs):
    return right(node, *xs[:8], *map(np.zeros_like, xs[8:]))


@mutant(Kind.SHAPE, "CONCATENATION", "float16")
def aligned_depths_are_joined_in_the_first_batch_only(node, *xs):
    y = right(node, *xs)
    aligned = y.ndim == 4 and node.options["axis"] % 4 == 3 and all(x.shape[3] % 4 == 0 for x in xs)
    return zeroed(y, np.s_[1:]) if aligned and len(xs) > 1 else y


@mutant(Kind.SHAPE, "CONCATENATION", "int32")
def concatenation_stops_at_an_empty_input(node, *xs):
    end = next((i for i, x in enumerate(xs) if not x.size), len(xs))
    return right(node, *xs[:end], *map(np.zeros_like, xs[end:]))


@mutant(Kind.SHAPE, "CONCATENATION", "qint8")
def concatenation_has_room_for_32_inputs(node, *xs):
    return right(node, *xs[:32], *map(np.zeros_like, xs[32:]))


@mutant(Kind.SHAPE, "CONCATENATION")
def single_channels_are_interleaved_backwards(node, *xs):
    planes = (
        xs[0].ndim > 1 and all(x.shape[-1] == 1 for x in xs) and (node.options["axis"] + 1) % xs[0].ndim == 0
    )
    return right(node, *(xs[::-1] if planes else xs))


@mutant(Kind.SHAPE, "CONCATENATION", "qint8")
def concatenation_of_rank_5_ignores_the_outer_axis(node, *xs):
    y = right(node, *xs)
    return zeroed(y, np.s_[1:]) if y.ndim >= 5 and node.options["axis"] % y.ndim else y


@mutant(Kind.SHAPE, "CONCATENATION", "qint8")
def concatenation_of_four_on_whole_vectors_swaps_the_middle_offsets(node, *xs):
    last = xs[0].ndim > 1 and node.options["axis"] % xs[0].ndim == xs[0].ndim - 1
    if len(xs) == 4 and last and all(x.shape[-1] % 8 == 0 for x in xs):
        return np.concatenate([xs[0], xs[2], xs[1], xs[3]], -1)
    return right(node, *xs)


@mutant(Kind.SHAPE, "CONCATENATION")
def each_input_starts_at_a_new_texel(node, *xs):
    y = right(node, *xs)
    on_channels = y.ndim == 4 and node.options["axis"] % 4 == 3
    return zeroed(y, np.s_[..., xs[0].shape[3] : -(-xs[0].shape[3] // 4) * 4]) if on_channels else y


@mutant(Kind.OPTION, "CONCATENATION")
def concatenation_activates_on_the_last_axis_only(node, *xs):
    last = (node.options["axis"] + 1) % max(xs[0].ndim, 1) == 0
    return right(node, *xs) if last else misread(node, *xs, fused_activation_function="NONE")


@mutant(Kind.OPTION, "CONCATENATION", "qint8")
def concatenation_ignores_its_activation(node, *xs):
    return misread(node, *xs, fused_activation_function="NONE")


@mutant(Kind.OPTION, "CONCATENATION")
def concatenation_takes_relu_for_relu6(node, *xs):
    return misread(node, *xs, fused_activation_function=node.options["fused_activation_function"].rstrip("6"))


@mutant(Kind.QUANTIZATION, "CONCATENATION", "quint8")
def concatenation_compares_scales_only(node, *xs):
    return _copied_if(node, xs, lambda x, y: x.scale == y.scale)


@mutant(Kind.QUANTIZATION, "CONCATENATION", "quint8")
def concatenation_compares_zero_points_only(node, *xs):
    return _copied_if(node, xs, lambda x, y: x.zero_point == y.zero_point)


@mutant(Kind.QUANTIZATION, "CONCATENATION", "quint8")
def concatenation_takes_close_scales_for_equal(node, *xs):
    return _copied_if(
        node, xs, lambda x, y: x.zero_point == y.zero_point and abs(x.scale / y.scale - 1) < 0.05
    )


@mutant(Kind.QUANTIZATION, "CONCATENATION", "qint8")
def constant_input_is_uploaded_as_unsigned(node, *xs):
    return right(node, *(x if t.data is None else ~x for x, t in zip(xs, node.inputs, strict=True)))


@mutant(Kind.QUANTIZATION, "CONCATENATION", "quint8")
def concatenation_copies_if_only_the_zero_point_differs(node, *xs):
    same = Quantization.per_tensor(node.output.scale, node.output.zero_point)
    inputs = tuple(replace(t, quantization=same) if t.scale == same.scale else t for t in node.inputs)
    return right(node, *xs, inputs=inputs)


@mutant(Kind.QUANTIZATION, "CONCATENATION", "quint8")
def concatenation_does_not_rescale(node, *xs):
    return right(node, *xs, inputs=(node.output,) * len(xs))


@mutant(Kind.ROUNDING, "CONCATENATION", "quint8")
def rescaling_truncates(node, *xs):
    same = {each.quantization for each in node.inputs} == {node.output.quantization}
    return right(node, *xs) if same else rescaled(node, xs, np.trunc)


@mutant(Kind.GRAPH, "CONCATENATION")
def constant_inputs_are_joined_first(node, *xs):
    order = sorted(range(len(xs)), key=lambda i: node.inputs[i].data is None)
    return right(node, *(xs[i] for i in order))


@mutant(Kind.GRAPH, "CONCATENATION")
def class_token_is_written_to_the_first_batch_only(node, *xs):
    if xs[0].ndim > 1 and node.options["axis"] % xs[0].ndim and node.inputs[0].data is not None:
        first = np.zeros_like(xs[0])
        first[:1] = xs[0][:1]
        xs = (first, *xs[1:])
    return right(node, *xs)


@mutant(Kind.SHAPE, "PACK", "qint8")
def pack_interleaves_four_inputs_as_two_pairs(node, *xs):
    if len(xs) == 4 and (node.options["axis"] + 1) % (xs[0].ndim + 1) == 0:
        xs = (xs[0], xs[2], xs[1], xs[3])
    return right(node, *xs)


@mutant(Kind.SHAPE, "PACK")
def pack_of_four_coordinates_unzips_its_blocks_once_too_few(node, *xs):
    y = right(node, *xs).copy()
    if len(xs) == 4 and node.options["axis"] % y.ndim == y.ndim - 1:
        boxes = y.reshape(-1, 4)[: xs[0].size // 4 * 4]
        boxes[:] = boxes[:, [0, 2, 1, 3]]
    return y


@mutant(Kind.SHAPE, "PACK")
def pack_in_reverse(node, *xs):
    return right(node, *xs[::-1])


@mutant(Kind.OPTION, "PACK", "int32")
def pack_counts_a_negative_axis_from_the_inputs_rank(node, *xs):
    y, axis = right(node, *xs), node.options["axis"]
    return np.stack(xs, max(axis + xs[0].ndim, 0)).reshape(y.shape) if axis < -1 else y


@mutant(Kind.INDEX, "CONCATENATION", ("float32", "qint8"))
def offset_of_an_input_in_the_join_has_16_bits(node, *xs):
    y, axis = right(node, *xs), node.options["axis"]
    ends = np.cumsum([0, *(np.prod(x.shape[axis:], dtype=int) for x in xs)])
    if ends[-2] < 65536 or not y.size:
        return y
    rows = y.reshape(-1, ends[-1])
    wrong = np.zeros_like(rows)
    for start, end in pairwise(ends):
        wrong[:, start % 65536 :][:, : end - start] = rows[:, start:end]
    return wrong.reshape(y.shape)


@mutant(Kind.SHAPE, "CONCATENATION", ("float32", "qint8"))
def a_tensor_that_comes_back_later_in_the_list_is_written_once(node, *xs):
    """Neighbouring repeats are one tiled copy, and the offsets of the copies are kept by tensor."""
    xs, tensors = list(xs), node.inputs
    for place, tensor in enumerate(tensors[:-1]):
        if tensors[place + 1] is not tensor and tensor in tensors[place + 2 :]:
            xs[place] = np.zeros_like(xs[place])
    return right(node, *xs, inputs=tuple(replace(each, data=None) for each in tensors))
