"""Holds the mutants of UNPACK, SPLIT and SPLIT_V."""

import numpy as np

from harness.ops.shared.movement_operands import single
from mutation.entries import Kind, mutant, right
from mutation.shared.operands import altered, zeroed


@mutant(Kind.SHAPE, "UNPACK")
def unpack_of_pairs_skips_the_tail(node, x):
    ys = right(node, x)
    if len(node.outputs) == 2 and (node.options["axis"] + 1) % x.ndim == 0 and x.size > 16:
        return [zeroed(y.ravel(), np.s_[y.size // 8 * 8 :]).reshape(y.shape) for y in ys]
    return ys


@mutant(Kind.SHAPE, "UNPACK")
def unpack_of_a_last_axis_of_one_is_skipped(node, x):
    y = right(node, x)
    return np.zeros_like(y) if len(node.outputs) == 1 and (node.options["axis"] + 1) % x.ndim == 0 else y


@mutant(Kind.SHAPE, "UNPACK", "qint8")
def unpack_keeps_eight_output_pointers(node, x):
    ys = right(node, x)
    return [ys[i % 8] for i in range(len(ys))] if len(node.outputs) > 8 else ys


@mutant(Kind.OPTION, "UNPACK")
def unpack_cuts_the_flat_array(node, x):
    return [*x.reshape(len(node.outputs), *node.outputs[0].shape)]


@mutant(Kind.SHAPE, "SPLIT", "qint8")
def split_in_three_repeats_the_second_offset(node, axis, x):
    ys = right(node, axis, x)
    return [ys[0], ys[1], ys[1]] if len(node.outputs) == 3 and axis.item() % x.ndim else ys


@mutant(Kind.SHAPE, "SPLIT")
def split_has_room_for_32_outputs(node, *inputs):
    ys = right(node, *inputs)
    return [*ys[:32], *map(np.zeros_like, ys[32:])] if len(node.outputs) > 32 else ys


@mutant(Kind.SHAPE, "SPLIT")
def split_into_three_long_rows_reuses_the_second_offset_in_the_tail(node, axis, x):
    ys = right(node, axis, x)
    if len(node.outputs) == 3 and single(node.inputs[0]) % x.ndim == x.ndim - 1 and ys[0].shape[-1] > 16:
        done, ys[2] = ys[0].shape[-1] // 16 * 16, ys[2].copy()
        ys[2][..., done:] = ys[1][..., done:]
    return ys


@mutant(Kind.GRAPH, "SPLIT")
def split_in_reverse(node, *inputs):
    return right(node, *inputs)[::-1]


@mutant(Kind.SHAPE, "SPLIT_V", ("int16", "qint16"))
def split_keeps_offsets_in_a_byte(node, x, sizes, axis):
    axis_length = x.shape[axis.item()]
    return right(node, x.take(np.arange(axis_length) % 256, axis.item()), sizes, axis)


@mutant(Kind.OPTION, "SPLIT_V")
def inferred_size_in_the_middle_does_not_advance(node, x, sizes, axis):
    ys, sizes = right(node, x, sizes, axis), sizes.tolist()
    if -1 not in sizes[1:-1]:
        return ys
    starts, axis = np.cumsum([0, *np.maximum(sizes, 0)]), axis.item()
    return [x.take(start + np.arange(y.shape[axis]), axis) for start, y in zip(starts, ys, strict=False)]


@mutant(Kind.OPTION, "SPLIT_V")
def inferred_size_is_always_the_last(node, x, sizes, axis):
    return altered(node, (x, sizes, axis), 1, np.append(sizes[sizes >= 0], sizes[sizes < 0]))
