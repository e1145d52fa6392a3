"""Slips in pools, resizes and rows, written without sight of the cases or of the other mutants."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from harness.backends import fused, sampling

ACTIVATION = "fused_activation_function"


def _window(node):
    return node.options["filter_height"], node.options["filter_width"]


def _strides(node):
    return node.options["stride_h"], node.options["stride_w"]


@mutant(Kind.SHAPE, "AVERAGE_POOL_2D")
def one_output_pixel_means_a_global_average(node, x):
    y = right(node, x)
    if y.size and y.shape[1:3] == (1, 1):
        return misread(node, x, padding="VALID", filter_height=x.shape[1], filter_width=x.shape[2])
    return y


@mutant(Kind.ROUNDING, "AVERAGE_POOL_2D")
def wide_windows_are_differences_of_running_sums(node, x):
    y = right(node, x)
    if _window(node)[1] < 5 or _strides(node)[1] != 1 or node.options[ACTIVATION] != "NONE" or not y.size:
        return y
    columns = misread(node, x, filter_width=1)
    start, stop = sampling.pool_spans(node, x.shape)[1].T
    sums = np.pad(np.cumsum(columns, 2, np.float32), [(0, 0), (0, 0), (1, 0), (0, 0)])
    return ((sums[:, :, stop] - sums[:, :, start]) / (stop - start)[:, None]).astype(x.dtype)


@mutant(Kind.ROUNDING, "AVERAGE_POOL_2D", "quint8")
def two_by_two_is_two_rounding_halvings(node, x):
    y = right(node, x)
    if _window(node) == _strides(node) == (2, 2) and x.shape[3] >= 16 and y.size:
        rows = misread(node, x, filter_width=1, stride_w=1, **{ACTIVATION: "NONE"})
        return misread(node, rows, filter_height=1, stride_h=1)
    return y


@mutant(Kind.ROUNDING, "AVERAGE_POOL_2D", "qint8")
def reciprocal_of_the_count_has_16_bits_behind_the_point(node, x):
    y = right(node, x)
    if not y.size or y.shape[1:3] != (1, 1) or _window(node) != x.shape[1:3]:
        return y
    sums = x.sum((1, 2), np.int64, keepdims=True)
    codes = (sums * (65536 // (x.shape[1] * x.shape[2])) + 32768) >> 16
    return codes.clip(*fused.stored_limits(node)).astype(x.dtype)


@mutant(Kind.SHAPE, "MAX_POOL_2D", "quint8")
def channels_after_blocks_of_32_are_compared_as_signed(node, x):
    y, whole = right(node, x), x.shape[3] // 32 * 32
    if whole and node.options[ACTIVATION] == "NONE":
        y[..., whole:] = (right(node, x ^ 128) ^ 128)[..., whole:]
    return y


@mutant(Kind.OPTION, "MAX_POOL_2D")
def unit_window_is_copied_without_the_activation(node, x):
    if _window(node) == _strides(node) == (1, 1):
        return x.copy()
    return right(node, x)


@mutant(Kind.SPECIAL, "MAX_POOL_2D", "qint16")
def maximum_starts_from_the_symmetric_limit(node, x):
    return np.maximum(right(node, x), np.int16(-32767))


@mutant(Kind.SPECIAL, "L2_POOL_2D")
def root_by_rsqrt_gives_nan_for_a_window_of_zeros(node, x):
    y = right(node, x)
    return np.where(y == 0, np.float32("nan"), y) if x.shape[3] >= 4 else y


@mutant(Kind.SHAPE, "RESIZE_BILINEAR")
def equal_pixel_counts_mean_a_copy(node, x, size):
    y = right(node, x, size)
    return x.reshape(y.shape).copy() if x.size == y.size else y


@mutant(Kind.OPTION, "RESIZE_BILINEAR", "quint8")
def exact_halving_always_averages_four_pixels(node, x, size):
    y = right(node, x, size)
    if x.shape[1:3] == (2 * y.shape[1], 2 * y.shape[2]) and not node.options["align_corners"]:
        return misread(node, x, size, half_pixel_centers=True)
    return y


@mutant(Kind.SPECIAL, "RESIZE_BILINEAR", "qint16")
def difference_of_neighbours_wraps_in_16_bits(node, x, size):
    y = right(node, x, size)
    if not y.size:
        return y
    rows, down, columns, across = sampling.bilinear_taps(node, x.shape, y.shape)
    steps = x[:, :, columns[:, 1]].astype(np.int64) - x[:, :, columns[:, 0]]
    lost = (steps.astype(np.int16) - steps) * across[:, None]
    error = lost[:, rows[:, 0]] * (1 - down[:, None, None]) + lost[:, rows[:, 1]] * down[:, None, None]
    return (y + np.rint(error)).clip(-32768, 32767).astype(x.dtype)


@mutant(Kind.OPTION, "RESIZE_NEAREST_NEIGHBOR", "qint8")
def whole_factors_above_2_repeat_pixels_despite_align_corners(node, x, size):
    y = right(node, x, size)
    if y.size and y.shape[1] % x.shape[1] == y.shape[2] % x.shape[2] == 0 and y.shape[2] > 2 * x.shape[2]:
        return x.repeat(y.shape[1] // x.shape[1], 1).repeat(y.shape[2] // x.shape[2], 2)
    return y


@mutant(Kind.SPECIAL, "SOFTMAX")
def online_sum_gives_nan_after_a_masked_first_block(node, x):
    y = right(node, x)
    if x.shape[-1] > 16:
        y[np.isneginf(x[..., :16]).all(-1)] = np.nan
    return y


@mutant(Kind.OPTION, "SOFTMAX")
def two_classes_are_a_logistic_without_beta(node, x):
    return misread(node, x, beta=1.0) if x.shape[-1] == 2 else right(node, x)


@mutant(Kind.QUANTIZATION, "SOFTMAX", "qint8")
def table_of_exponentials_ends_at_a_distance_of_127(node, x):
    if not x.size:
        return right(node, x)
    floor = x.max(-1, keepdims=True).astype(np.int32) - 127
    return right(node, np.maximum(x, floor).astype(x.dtype))


@mutant(Kind.SPECIAL, "L2_NORMALIZATION")
def epsilon_is_added_under_the_root(node, x):
    wide = x.astype(np.float64)
    return (wide / np.sqrt((wide * wide).sum(-1, keepdims=True) + 1e-12)).astype(x.dtype)
