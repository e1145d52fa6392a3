"""Holds the mutants of CUMSUM."""

import numpy as np

from mutation.entries import Kind, misread, mutant, right


def _in_blocks(node, x, axis, length):
    along = axis.item()
    return [right(node, part, axis) for part in np.split(x, range(length, x.shape[along], length), along)]


@mutant(Kind.SHAPE, "CUMSUM")
def carry_between_blocks_of_32_is_half_precision(node, x, axis):
    y = right(node, x, axis)
    if x.size and x.shape[axis.item()] > 32 and not any(node.options.values()):
        lines = y.swapaxes(0, axis.item())
        lines[32:] += np.where(abs(lines[31]) < 65504, lines[31].astype(np.float16) - lines[31], 0)
    return y


@mutant(Kind.SHAPE, "CUMSUM")
def reverse_scan_carries_only_the_block_before(node, x, axis):
    y, along = right(node, x, axis), axis.item()
    if node.options["reverse"] and x.size and x.shape[along] > 512:
        sums = y.swapaxes(0, along)[::-1]
        exact = sums.copy()
        for start in range(512, len(sums), 256):
            sums[start : start + 256] -= exact[start - 257 + node.options["exclusive"]]
    return y


@mutant(Kind.SHAPE, "CUMSUM", "int32")
def scan_restarts_after_2048(node, x, axis):
    return np.concatenate(_in_blocks(node, x, axis, 2048), axis.item()) if x.size else x


@mutant(Kind.SHAPE, "CUMSUM", "float16")
def an_axis_of_one_is_copied(node, x, axis):
    return x.copy() if x.shape[axis.item()] == 1 else right(node, x, axis)


@mutant(Kind.OPTION, "CUMSUM", "int64")
def reverse_alone_is_lost_on_inner_rows(node, x, axis):
    lost = not node.options["exclusive"] and axis.item() % x.ndim == x.ndim - 1
    return misread(node, x, axis, reverse=False) if lost else right(node, x, axis)


@mutant(Kind.OPTION, "CUMSUM", "int32")
def ignores_reverse(node, x, axis):
    return misread(node, x, axis, reverse=False)


@mutant(Kind.OPTION, "CUMSUM")
def reverse_is_lost_on_long_exclusive_scans(node, x, axis):
    lost = node.options["exclusive"] and x.shape[axis.item()] > 256
    return misread(node, x, axis, reverse=False) if lost else right(node, x, axis)


@mutant(Kind.SPECIAL, "CUMSUM")
def exclusive_subtracts_an_infinity(node, x, axis):
    y = right(node, x, axis)
    return np.where(np.isinf(x) & node.options["exclusive"], np.float32(np.nan), y)


@mutant(Kind.ROUNDING, "CUMSUM")
def reverse_exclusive_is_the_inclusive_sum_less_the_element(node, x, axis):
    if node.options["reverse"] and node.options["exclusive"] and np.isfinite(x).all():
        return misread(node, x, axis, exclusive=False) - x
    return right(node, x, axis)


@mutant(Kind.ROUNDING, "CUMSUM")
def exclusive_subtracts_the_element(node, x, axis):
    if node.options["exclusive"] and np.isfinite(x).all():
        return misread(node, x, axis, exclusive=False) - x
    return right(node, x, axis)
