"""Holds the mutants of SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND."""

from dataclasses import replace

import numpy as np

from harness.ops.checks import constant_values
from harness.ops.shared.movement_operands import pairs
from mutation.entries import Kind, mutant, right
from mutation.shared.operands import altered, if_it_fits, zeroed


@mutant(Kind.SHAPE, "SPACE_TO_BATCH_ND")
def batch_is_the_slow_part(node, x, *rest):
    return np.concatenate([right(node, x[i : i + 1], *rest) for i in range(len(x))])


@mutant(Kind.OPTION, "SPACE_TO_BATCH_ND")
def space_to_batch_pads_less_than_a_block_in_front(node, x, block, paddings):
    before = paddings[:, 0] % block
    return altered(node, (x, block, paddings), 2, np.stack([before, paddings.sum(1) - before], 1))


@mutant(Kind.OPTION, "SPACE_TO_BATCH_ND")
def block_of_one_column_is_taken_for_square(node, x, block, paddings):
    y = right(node, x, block, paddings)
    return y[::-1] if block.size == 2 and block[1] == 1 else y


@mutant(Kind.QUANTIZATION, "SPACE_TO_BATCH_ND", "qint8")
def space_to_batch_of_rank_3_pads_with_code_0(node, x, *rest):
    y = right(node, x, *rest)
    real = right(node, np.full_like(x, ~node.output.zero_point), *rest) != node.output.zero_point
    return zeroed(y, ~real) if x.ndim == 3 else y


@mutant(Kind.QUANTIZATION, "SPACE_TO_BATCH_ND", "quint8")
def zero_point_is_a_signed_byte_and_saturates(node, x, *rest):
    y, zero = right(node, x, *rest), node.output.zero_point
    return np.where(right(node, np.full_like(x, zero ^ 1), *rest) == zero, np.uint8(min(zero, 127)), y)


@mutant(Kind.QUANTIZATION, "SPACE_TO_BATCH_ND", "quint8")
def space_to_batch_leaves_planes_of_only_padding_zero(node, x, *rest):
    y = right(node, x, *rest).copy()
    marked = right(node, np.full_like(x, node.output.zero_point ^ 1), *rest)
    y[(marked == node.output.zero_point).all(tuple(range(1, y.ndim)))] = 0
    return y


@mutant(Kind.SHAPE, "BATCH_TO_SPACE_ND", "int32")
def batch_to_space_takes_the_batch_for_the_outer_index(node, x, block, crops):
    y = right(node, x, block, crops)
    if not y.size:
        return y
    return if_it_fits(
        right(node, x.reshape(len(y), -1, x[0].size).swapaxes(0, 1).reshape(x.shape), block, crops), y
    )


@mutant(Kind.OPTION, "BATCH_TO_SPACE_ND", "qint8")
def batch_to_space_crops_less_than_a_block_in_front(node, x, block, crops):
    before = crops[:, 0] % block
    return altered(node, (x, block, crops), 2, np.stack([before, crops.sum(1) - before], 1))


@mutant(Kind.OPTION, "BATCH_TO_SPACE_ND", "qint8")
def batch_to_space_crops_less_than_a_block_on_the_left(node, x, block, crops):
    rows = np.array(pairs(node.inputs[2], x.ndim - 2))
    whole = rows[-1, 0] - rows[-1, 0] % constant_values(node.inputs[1])[-1]
    rows[-1] += (-whole, whole)
    moved = rows.astype(np.int32).reshape(node.inputs[2].shape)
    return right(node, x, block, moved, inputs=(*node.inputs[:2], replace(node.inputs[2], data=moved)))


@mutant(Kind.OPTION, "BATCH_TO_SPACE_ND")
def crops_only_at_the_end(node, x, block, crops):
    return altered(node, (x, block, crops), 2, crops.sum(1)[:, None] * [0, 1])
