"""Slips in pools, row functions and resizes that need two conditions at once, or an earlier run."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.mutants.pooling_resizes import BILINEAR, NEAREST, RESIZES, blended, codes, factors
from catalogue.mutants.pooling_rows import L2, LRN, SOFTMAXES, l2, softmax, total
from catalogue.mutants.pooling_windows import AVERAGE, FUSED, MAX, POOLS, averaging, strides, window
from harness.backends.cpu_ref import CpuRef
from harness.backends.cpu_ref import softmax as fixed
from harness.ops.pool import pool_slides


@mutant(Kind.OPTION, (AVERAGE, MAX), "quint8")
def stride_is_capped_at_the_filter(node, x):
    y = right(node, x)
    capped = misread(node, x, stride_h=min(strides(node)[0], window(node)[0]))
    return capped[:, : y.shape[1]].copy()


@mutant(Kind.OPTION, (AVERAGE, MAX), "qint8")
def fast_2x2_has_no_lower_limit(node, x):
    fast = window(node) == strides(node) == (2, 2) and node.options[FUSED] == "RELU"
    return misread(node, x, **{FUSED: "NONE"}) if fast else right(node, x)


@mutant(Kind.OPTION, POOLS)
def second_pass_over_a_window_skips_the_activation(node, x):
    return misread(node, x, **{FUSED: "NONE"}) if np.prod(window(node)) > 64 else right(node, x)


@mutant(Kind.SHAPE, MAX)
def wide_windows_lose_their_last_column(node, x):
    if 8 < window(node)[1] < x.shape[2] and node.options["padding"] == "SAME" and window(node)[1] % 2:
        return misread(node, x, filter_width=window(node)[1] - 2)
    return right(node, x)


@mutant(Kind.SHAPE, MAX, "quint8")
def global_maximum_misses_the_last_cell(node, x):
    if window(node) == x.shape[1:3] and np.prod(window(node)) > 256:
        x = x.copy()
        x[:, -1, -1] = 0
    return right(node, x)


@averaging(Kind.ROUNDING, "qint16", lambda node, x: np.prod(window(node)) > 256)
def large_windows_truncate(node, total, cells):
    return np.floor(total / cells)


@averaging(Kind.ROUNDING, "qint8")
def only_windows_at_the_border_truncate(node, total, cells):
    return np.where(cells < np.prod(window(node)), np.floor(total / cells), total / cells)


@mutant(Kind.SPECIAL, MAX)
def compares_floats_as_signed_integers_in_2x2(node, x):
    y = right(node, x)
    if window(node) == (2, 2) and node.options[FUSED] == "NONE":
        return np.where(y < 0, -right(node, -x), y)
    return y


@mutant(Kind.GRAPH, AVERAGE, "qint8")
class KeepsThePaddingAfterAResize(CpuRef):
    pass


@KeepsThePaddingAfterAResize.prepare(AVERAGE, "qint8")
def _with_the_first_padding(_, node):
    def kernel(x):
        then, now = (pool_slides(node, shape)[0].before for shape in (node.inputs[0].shape, x.shape))
        return right(node, np.roll(x, then - now, 1))

    return kernel


@mutant(Kind.SHAPE, SOFTMAXES, "float16")
def last_of_an_odd_number_of_rows_reuses_a_sum(node, x):
    def shared(terms):
        sums = total(terms).reshape(-1)
        if sums.size > 64 and sums.size % 2:
            sums[-1] = sums[-2]
        return sums.reshape(*terms.shape[:-1], 1)

    return softmax(node, x, total=shared)


@mutant(Kind.ROUNDING, "SOFTMAX")
def exp_of_the_tail_is_half_precision(node, x):
    def exp(z):
        terms, whole = np.exp(z), z.shape[-1] // 32 * 32 or z.shape[-1]
        terms[..., whole:] = np.where(
            z[..., whole:] > -9, terms[..., whole:].astype(np.float16), terms[..., whole:]
        )
        return terms

    return softmax(node, x, exp=exp)


@mutant(Kind.SPECIAL, SOFTMAXES)
def a_masked_first_block_makes_nan(node, x):
    """The sum is rescaled by exp(old maximum - new maximum)."""
    masked = (x[..., :16] == -np.inf).all(-1, keepdims=True)
    return np.where(masked, np.float32(np.nan), right(node, x))


@mutant(Kind.SPECIAL, SOFTMAXES)
def maximum_starts_at_minus_a_billion(node, x):
    low = x.max(-1, keepdims=True, initial=-np.inf) < -1e9
    return np.where(low & np.isfinite(x), np.float32(np.nan), right(node, x))


@mutant(Kind.SPECIAL, "SOFTMAX")
def vector_body_clamps_a_nan_away(node, x):
    whole = np.arange(x.shape[-1]) < x.shape[-1] // 32 * 32
    return right(node, np.where(whole & np.isnan(x), np.float32(-np.inf), x))


@mutant(Kind.SPECIAL, "LOG_SOFTMAX")
def maximum_is_skipped_while_exp_does_not_overflow(node, x):
    def top(z):
        found = z.max(-1, keepdims=True, initial=-np.inf)
        return np.where((found > 0) & (found < 88.7), 0, found)

    return softmax(node, x, top=top, total=lambda terms: total(terms).astype(np.float32))


@mutant(Kind.ROUNDING, "SOFTMAX", "qint16")
def last_shift_after_the_tables_truncates(node, x):
    if not x.size:
        return x
    exp, reciprocals = fixed.tables(node)
    sums = total(terms := exp[fixed._distances(x)])
    fraction = np.minimum((fixed._normalized(sums) + (1 << 13) >> 14) - 65536, 65535)
    shares = terms * fixed.interpolate(reciprocals, fraction) >> fixed.bit_length(sums) - 1
    return shares.clip(max=32767).astype(x.dtype)


@mutant(Kind.ROUNDING, "SOFTMAX", "quint8")
def int16_results_have_only_12_bits(node, x):
    y = right(node, x)
    return y & ~np.int16(15) if y.dtype == np.int16 else y


@mutant(Kind.ROUNDING, L2, "quint8")
def long_rows_truncate(node, x):
    return l2(node, x, rounding=np.floor if x.shape[-1] > 64 else np.rint)


@mutant(Kind.SPECIAL, L2)
def a_norm_near_one_is_left_alone(node, x):
    return l2(node, x, lambda s: np.where(abs(total(s) - 1) < 1e-3, 1, np.maximum(np.sqrt(total(s)), 1e-6)))


@mutant(Kind.OPTION, LRN)
def radius_0_skips_the_bias(node, x):
    return misread(node, x, bias=1.0) if node.options["radius"] == 0 else right(node, x)


@mutant(Kind.OPTION, LRN, "float16")
def beta_of_one_takes_the_square_root(node, x):
    return misread(node, x, beta=0.5) if node.options["beta"] == 1 else right(node, x)


@mutant(Kind.SHAPE, RESIZES)
def row_cache_is_kept_for_the_next_image(node, x, size):
    return right(node, np.broadcast_to(x[:1], x.shape) if x.shape[1] == 1 else x, size)


@mutant(Kind.SHAPE, RESIZES, "quint8")
def images_after_the_fourth_repeat(node, x, size):
    return right(node, x[np.arange(len(x)) % 4], size)


@mutant(Kind.OPTION, RESIZES)
def long_axes_ignore_half_pixels(node, x, size):
    long = size.max() > 512
    return misread(node, x, size, half_pixel_centers=False) if long else right(node, x, size)


@mutant(Kind.OPTION, NEAREST, "qint8")
def long_rows_ignore_aligned_corners(node, x, size):
    return misread(node, x, size, align_corners=False) if size.max() > 128 else right(node, x, size)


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
