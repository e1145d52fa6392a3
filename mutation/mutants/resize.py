"""Holds the mutants of RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR."""

import numpy as np

from harness.backends import sampling
from harness.backends.rounding import round_half_away
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.rows import BILINEAR, NEAREST, RESIZES


def scale(node, size, outputs):
    return (size - 1) / (outputs - 1) if node.options["align_corners"] and outputs > 1 else size / outputs


def same(values):
    return values


def blended(node, x, size, step=same, place=same, weight=same, between=same):
    """Bilinear in float64, with a hook for each quantity that a kernel stores."""
    y, half = x.astype(np.float64), node.options["half_pixel_centers"] / 2
    for axis, outputs in enumerate(size.ravel().tolist(), 1):
        last, ratio = x.shape[axis] - 1, step(np.float64(scale(node, x.shape[axis], outputs)))
        at = np.clip(place((np.arange(outputs) + half) * ratio - half), 0, last).astype(np.float64)
        low, high = (y.take(end(at).astype(int), axis) for end in (np.floor, np.ceil))
        share = weight(at % 1).astype(np.float64).reshape(-1, *(1,) * (3 - axis))
        y = np.where(share == 0, low, low * (1 - share) + high * share)
        y = between(y).astype(np.float64) if axis == 1 else y
    return y


def picked(node, x, size, index):
    """Nearest, with `index(positions, scale, offset)` for each axis."""
    for axis, outputs in enumerate(size.ravel().tolist(), 1):
        at = np.arange(outputs) + node.options["half_pixel_centers"] / 2
        chosen = index(at, scale(node, x.shape[axis], outputs), node.options["align_corners"] / 2)
        x = x.take(chosen.astype(int), axis, mode="clip")
    return x


def factors(x, size):
    return tuple(size.ravel() / x.shape[1:3])


def codes(x, values):
    return round_half_away(values).astype(x.dtype)


@mutant(Kind.SHAPE, RESIZES)
def row_cache_is_kept_for_the_next_image(node, x, size):
    return right(node, np.broadcast_to(x[:1], x.shape) if x.shape[1] == 1 else x, size)


@mutant(Kind.SHAPE, RESIZES, "quint8")
def images_after_the_fourth_repeat(node, x, size):
    return right(node, x[np.arange(len(x)) % 4], size)


@mutant(Kind.SHAPE, RESIZES)
def same_number_of_pixels_means_a_copy(node, x, size):
    y = right(node, x, size)
    return x.reshape(y.shape).copy() if x.size == y.size and not node.options["align_corners"] else y


@mutant(Kind.SHAPE, RESIZES, "float16")
def one_aligned_output_comes_from_the_far_corner(node, x, size):
    if node.options["align_corners"] and size.ravel()[0] == 1:
        x = x[:, ::-1]
    return right(node, x, size)


@mutant(Kind.SHAPE, RESIZES, "quint8")
def column_table_holds_bytes(node, x, size):
    return right(node, x[:, :, np.arange(x.shape[2]) % 256], size)


@mutant(Kind.SHAPE, RESIZES)
def pixel_offsets_have_16_bits(node, x, size):
    if x.size and (pixels := x.shape[1] * x.shape[2]) > 65536:
        x = x.reshape(len(x), pixels, -1)[:, np.arange(pixels) % 65536].reshape(x.shape)
    return right(node, x, size)


@mutant(Kind.OPTION, RESIZES)
def long_axes_ignore_half_pixels(node, x, size):
    long = size.max() > 512
    return misread(node, x, size, half_pixel_centers=False) if long else right(node, x, size)


@mutant(Kind.OPTION, RESIZES, "qint16")
def ignores_align_corners(node, x, size):
    return misread(node, x, size, align_corners=False)


@mutant(Kind.OPTION, RESIZES, "qint16")
def ignores_half_pixel_centers(node, x, size):
    return misread(node, x, size, half_pixel_centers=False)


@mutant(Kind.OPTION, RESIZES, "qint8")
def fast_halving_ignores_half_pixels(node, x, size):
    halves = factors(x, size) == (0.5, 0.5)
    return misread(node, x, size, half_pixel_centers=False) if halves else right(node, x, size)


@mutant(Kind.SHAPE, "RESIZE_BILINEAR")
def equal_pixel_counts_mean_a_copy(node, x, size):
    y = right(node, x, size)
    return x.reshape(y.shape).copy() if x.size == y.size else y


@mutant(Kind.SHAPE, BILINEAR, "qint8")
def channels_after_blocks_of_16_are_not_blended(node, x, size):
    y = right(node, x, size)
    if x.shape[3] > 16 and (tail := x.shape[3] % 16):
        y[..., -tail:] = right(node, x, size, op=NEAREST)[..., -tail:]
    return y


@mutant(Kind.OPTION, "RESIZE_BILINEAR", "quint8")
def exact_halving_always_averages_four_pixels(node, x, size):
    y = right(node, x, size)
    if x.shape[1:3] == (2 * y.shape[1], 2 * y.shape[2]) and not node.options["align_corners"]:
        return misread(node, x, size, half_pixel_centers=True)
    return y


@mutant(Kind.OPTION, BILINEAR)
def extrapolates_before_the_first_pixel(node, x, size):
    y = right(node, x, size)
    if node.options["half_pixel_centers"] and y.shape[2] == 2 * x.shape[2] > 2:
        y[:, :, 0] = 2 * y[:, :, 0] - y[:, :, 1]  # a quarter of a pixel outside, as that one is inside
    return y


@mutant(Kind.OPTION, BILINEAR)
def fast_2x_ignores_aligned_corners(node, x, size):
    return misread(node, x, size, align_corners=False) if factors(x, size) == (2, 2) else right(node, x, size)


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


@mutant(Kind.SPECIAL, BILINEAR, "qint16")
def difference_of_neighbours_wraps(node, x, size):
    steps = np.diff(x, axis=2, prepend=np.int16(0))
    y = blended(node, steps.cumsum(2), size)
    return round_half_away(y).astype(np.int64).astype(x.dtype)


@mutant(Kind.ROUNDING, BILINEAR, "qint16")
def odd_ratios_truncate(node, x, size):
    odd = any((each * 1024) % 1 for each in 1 / np.array(factors(x, size)))
    return np.floor(blended(node, x, size)).astype(x.dtype) if odd else right(node, x, size)


@mutant(Kind.ROUNDING, BILINEAR, "qint8")
def fast_2x_halves_without_rounding(node, x, size):
    fast = factors(x, size) == (2, 2) and not node.options["align_corners"]
    return np.floor(blended(node, x, size)).astype(x.dtype) if fast else right(node, x, size)


@mutant(Kind.ROUNDING, BILINEAR, "qint16")
def weights_near_0_are_dropped(node, x, size):
    return codes(x, blended(node, x, size, weight=lambda w: np.where(w < 1 / 32, 0, w)))


@mutant(Kind.ROUNDING, BILINEAR, "quint8")
def weights_have_5_bits(node, x, size):
    return codes(x, blended(node, x, size, weight=lambda w: np.rint(w * 32) / 32))


@mutant(Kind.ROUNDING, BILINEAR, "qint8")
def bilinear_truncates(node, x, size):
    return np.floor(blended(node, x, size)).astype(x.dtype)


@mutant(Kind.ROUNDING, BILINEAR)
def weights_have_11_bits(node, x, size):
    return blended(node, x, size, weight=lambda w: np.rint(w * 2048) / 2048).astype(x.dtype)


@mutant(Kind.ROUNDING, BILINEAR)
def scale_has_16_bits_behind_the_point(node, x, size):
    return blended(node, x, size, step=lambda s: np.rint(s * 65536) / 65536).astype(x.dtype)


@mutant(Kind.ROUNDING, BILINEAR, "float16")
def coordinates_are_half_precision(node, x, size):
    return blended(node, x, size, place=np.float16).astype(x.dtype)


@mutant(Kind.ROUNDING, BILINEAR, "qint16")
def weights_have_8_bits(node, x, size):
    return codes(x, blended(node, x, size, weight=lambda w: np.rint(w * 256) / 256))


@mutant(Kind.ROUNDING, BILINEAR, "qint8")
def weights_have_6_bits(node, x, size):
    return codes(x, blended(node, x, size, weight=lambda w: np.rint(w * 64) / 64))


@mutant(Kind.ROUNDING, BILINEAR, "qint8")
def truncates_the_10_bit_scale(node, x, size):
    return codes(x, blended(node, x, size, step=lambda s: np.floor(s * 1024) / 1024))


@mutant(Kind.ROUNDING, BILINEAR, "quint8")
def truncates_between_the_two_passes(node, x, size):
    return codes(x, blended(node, x, size, between=np.floor))


@mutant(Kind.ROUNDING, BILINEAR, "qint16")
def general_path_truncates(node, x, size):
    doubles = factors(x, size) == (2, 2)
    return right(node, x, size) if doubles else np.floor(blended(node, x, size)).astype(x.dtype)


@mutant(Kind.ROUNDING, BILINEAR, "quint8")
def fast_8x_truncates(node, x, size):
    return blended(node, x, size).astype(x.dtype) if factors(x, size) == (8, 8) else right(node, x, size)


@mutant(Kind.OPTION, NEAREST, "qint8")
def long_rows_ignore_aligned_corners(node, x, size):
    return misread(node, x, size, align_corners=False) if size.max() > 128 else right(node, x, size)


@mutant(Kind.OPTION, "RESIZE_NEAREST_NEIGHBOR", "qint8")
def whole_factors_above_2_repeat_pixels_despite_align_corners(node, x, size):
    y = right(node, x, size)
    if y.size and y.shape[1] % x.shape[1] == y.shape[2] % x.shape[2] == 0 and y.shape[2] > 2 * x.shape[2]:
        return x.repeat(y.shape[1] // x.shape[1], 1).repeat(y.shape[2] // x.shape[2], 2)
    return y


@mutant(Kind.OPTION, NEAREST, "quint8")
def whole_factors_repeat_pixels_despite_aligned_corners(node, x, size):
    whole = all(each % 1 == 0 for each in factors(x, size))
    return misread(node, x, size, align_corners=False) if whole else right(node, x, size)


@mutant(Kind.OPTION, NEAREST, "int16")
def aligned_corners_switch_half_pixels_off(node, x, size):
    both = node.options["align_corners"]
    return misread(node, x, size, half_pixel_centers=False) if both else right(node, x, size)


@mutant(Kind.SPECIAL, NEAREST, "int32")
def copies_integers_through_float32(node, x, size):
    return right(node, x, size).astype(np.float32).clip(-(2**31), 2**31 - 128).astype(x.dtype)


@mutant(Kind.ROUNDING, NEAREST)
def rounds_aligned_ties_to_even(node, x, size):
    if not node.options["align_corners"]:
        return right(node, x, size)
    return picked(node, x, size, lambda at, step, _: np.rint(at * step))


@mutant(Kind.ROUNDING, NEAREST, "qint8")
def nearest_scale_has_16_bits_behind_the_point(node, x, size):
    return picked(node, x, size, lambda at, step, half: at * np.ceil(step * 65536) / 65536 + half)


@mutant(Kind.OPTION, "RESIZE_BILINEAR", ("float32", "qint8"))
def an_output_of_one_row_loses_aligned_corners_on_both_axes(node, x, size):
    """One guard against a division by zero serves both scales."""
    if size.min() == 1:
        return misread(node, x, size, align_corners=False)
    return right(node, x, size)


@mutant(Kind.FAST_PATH, "RESIZE_NEAREST_NEIGHBOR", ("float32", "qint8", "quint8"))
def subsampling_at_half_pixels_starts_at_the_second_pixel(node, x, size):
    """That is right for the factors 2 and 3."""
    y = right(node, x, size)
    factor = x.shape[1] // y.shape[1]
    whole = factor > 1 and x.shape[1:3] == (factor * y.shape[1], factor * y.shape[2])
    if whole and node.options["half_pixel_centers"] and not node.options["align_corners"]:
        return x[:, 1::factor, 1::factor].copy()
    return y
