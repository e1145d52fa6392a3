"""Holds the mutants of AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D."""

import numpy as np

from harness.backends import fused, sampling
from harness.backends.cpu_ref import CpuRef
from harness.backends.cpu_ref.pooling import _over_spans
from harness.backends.cpu_ref.unary import activated
from harness.backends.rounding import round_half_away
from harness.ops.pool import pool_slides
from harness.ops.record import FUSED
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.rows import BILINEAR, L2, LRN, SOFTMAXES

AVERAGE, MAX, L2_POOL = POOLS = sampling.POOLS


def _window(node):
    return node.options["filter_height"], node.options["filter_width"]


def _strides(node):
    return node.options["stride_h"], node.options["stride_w"]


def _ignoring(name):
    def kernel(node, x):
        return misread(node, x, **{FUSED: "NONE"}) if node.options[FUSED] == name else right(node, x)

    kernel.__name__ = f"ignores_{name.lower()}"
    return mutant(Kind.OPTION, MAX, "qint8")(kernel)


def sums(node, x):
    """Each window's sum, and how many cells it has."""
    rows, columns = sampling.pool_spans(node, x.shape)
    total = _over_spans(np.add, _over_spans(np.add, x.astype(np.float64), rows, 1), columns, 2)
    return total, (np.diff(rows) * np.diff(columns).T)[:, :, None]


def stored(node, y):
    if node.output.dtype.kind == "f":
        return np.clip(y, *fused.real_limits(node)).astype(node.output.dtype)
    return round_half_away(y).clip(*fused.stored_limits(node)).astype(node.output.dtype)


def averaging(kind, types, when=lambda node, x: True):
    """Decorates `function(node, total, cells)`, which gives the averages."""

    def add(divide):
        def kernel(node, x):
            y = right(node, x)
            wrong = y.size and node.options[FUSED] != "TANH" and when(node, x)
            return stored(node, divide(node, *sums(node, x))) if wrong else y

        kernel.__name__, kernel.__module__ = divide.__name__, divide.__module__
        return mutant(kind, AVERAGE, types)(kernel)

    return add


def window(node):
    return node.options["filter_height"], node.options["filter_width"]


def strides(node):
    return node.options["stride_h"], node.options["stride_w"]


@mutant(Kind.SHAPE, POOLS)
def last_channels_after_64_are_of_the_first_block(node, x):
    y = right(node, x)
    if x.shape[3] > 64 and (tail := x.shape[3] % 64):
        y[..., -tail:] = y[..., :tail]
    return y


@mutant(Kind.SHAPE, (AVERAGE, MAX), "quint8")
def second_tranche_of_256_channels_rereads_the_first(node, x):
    return right(node, x[..., np.arange(x.shape[3]) % 256] if x.size else x)


@mutant(Kind.SHAPE, POOLS)
def column_tiles_of_128_have_no_halo(node, x):
    y = right(node, x)
    if y.size and y.shape[2] > 128 and window(node)[1] > strides(node)[1]:
        x = x.copy()
        x[:, :, sampling.pool_spans(node, x.shape)[1][128, 0] :] = 0
        y[:, :, :128] = right(node, x)[:, :, :128]
    return y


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


@mutant(Kind.OPTION, POOLS)
def padding_counts_as_zeros(node, x):
    y = right(node, x)
    if not y.size or node.options[FUSED] != "NONE":
        return y
    share = sums(node, x)[1] / np.prod(window(node))
    padded = np.maximum(y, 0) if node.op == MAX else y * share ** (1 if node.op == AVERAGE else 0.5)
    return np.where(share < 1, padded, y).astype(y.dtype)


@mutant(Kind.OPTION, (AVERAGE, MAX), "qint16")
def pool_of_one_cell_skips_the_activation(node, x):
    return misread(node, x, **{FUSED: "NONE"}) if window(node) == (1, 1) else right(node, x)


@mutant(Kind.OPTION, POOLS)
def global_pool_skips_the_activation(node, x):
    return misread(node, x, **{FUSED: "NONE"}) if window(node) == x.shape[1:3] else right(node, x)


@mutant(Kind.OPTION, (AVERAGE, MAX), "quint8")
def one_output_pixel_means_a_global_pool(node, x):
    y = right(node, x)
    if y.size and y.shape[1:3] == (1, 1):
        return misread(node, x, filter_height=x.shape[1], filter_width=x.shape[2], padding="VALID")
    return y


@mutant(Kind.OPTION, (AVERAGE, MAX))
def stride_2_pads_3x3_on_the_wrong_side(node, x):
    if window(node) == (3, 3) and strides(node) == (2, 2) and node.options["padding"] == "SAME":
        return right(node, x[:, ::-1, ::-1])[:, ::-1, ::-1].copy()
    return right(node, x)


@mutant(Kind.QUANTIZATION, (AVERAGE, MAX), "qint8")
def limit_of_relu6_wraps_beyond_the_type(node, x):
    y, top = right(node, x), round(6 / node.output.scale) + node.output.zero_point
    return np.minimum(y, np.int64(top).astype(y.dtype)) if node.options[FUSED] == "RELU6" else y


@mutant(Kind.ROUNDING, (AVERAGE, "L2_POOL_2D", *SOFTMAXES, L2, LRN, BILINEAR))
def works_in_half_precision(node, x, *size):
    return right(node, x, *size).astype(np.float16).astype(x.dtype)


@mutant(Kind.SHAPE, "AVERAGE_POOL_2D")
def one_output_pixel_means_a_global_average(node, x):
    y = right(node, x)
    if y.size and y.shape[1:3] == (1, 1):
        return misread(node, x, padding="VALID", filter_height=x.shape[1], filter_width=x.shape[2])
    return y


@averaging(Kind.SHAPE, "float32")
def counts_cells_in_a_byte(node, total, cells):
    return total / np.minimum(cells, 255)


@averaging(Kind.OPTION, "qint8", lambda node, x: window(node) == (3, 3) and strides(node) == (1, 1))
def fast_3x3_counts_the_padding(node, total, cells):
    return total / 9


@averaging(Kind.SPECIAL, "quint8")
def sums_bytes_in_16_bits(node, total, cells):
    return total % 65536 / cells


@averaging(Kind.SPECIAL, "qint8")
def sums_signed_bytes_in_16_bits(node, total, cells):
    return total.clip(-32768, 32767) / cells


@averaging(Kind.SPECIAL, "qint16")
def sums_int16_in_24_bits(node, total, cells):
    return ((total + 2**23) % 2**24 - 2**23) / cells


@mutant(Kind.SPECIAL, AVERAGE)
def running_sum_keeps_a_nan_for_the_rest_of_the_row(node, x):
    y = right(node, x)
    if y.size and window(node)[1] > strides(node)[1]:
        y[np.logical_or.accumulate(np.isnan(y), 2)] = np.nan
    return y


@averaging(Kind.ROUNDING, "qint16", lambda node, x: np.prod(window(node)) > 256)
def large_windows_truncate(node, total, cells):
    return np.floor(total / cells)


@averaging(Kind.ROUNDING, "qint8")
def only_windows_at_the_border_truncate(node, total, cells):
    return np.where(cells < np.prod(window(node)), np.floor(total / cells), total / cells)


@mutant(Kind.ROUNDING, "AVERAGE_POOL_2D")
def wide_windows_are_differences_of_running_sums(node, x):
    y = right(node, x)
    if _window(node)[1] < 5 or _strides(node)[1] != 1 or node.options[FUSED] != "NONE" or not y.size:
        return y
    columns = misread(node, x, filter_width=1)
    start, stop = sampling.pool_spans(node, x.shape)[1].T
    sums = np.pad(np.cumsum(columns, 2, np.float32), [(0, 0), (0, 0), (1, 0), (0, 0)])
    return ((sums[:, :, stop] - sums[:, :, start]) / (stop - start)[:, None]).astype(x.dtype)


@mutant(Kind.ROUNDING, "AVERAGE_POOL_2D", "quint8")
def two_by_two_is_two_rounding_halvings(node, x):
    y = right(node, x)
    if _window(node) == _strides(node) == (2, 2) and x.shape[3] >= 16 and y.size:
        rows = misread(node, x, filter_width=1, stride_w=1, **{FUSED: "NONE"})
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


@averaging(Kind.ROUNDING, "qint8")
def average_truncates(node, total, cells):
    return total // cells


@averaging(Kind.ROUNDING, "qint8")
def adds_half_before_a_truncating_division(node, total, cells):
    return np.trunc((total + cells // 2) / cells)


@averaging(Kind.ROUNDING, "qint16")
def divides_by_a_16_bit_reciprocal(node, total, cells):
    return total * np.rint(65536 / cells) / 65536


@averaging(Kind.ROUNDING, "quint8", lambda node, x: window(node) == (2, 2))
def fast_2x2_shifts_without_rounding(node, total, cells):
    return total // cells


@averaging(Kind.ROUNDING, "qint8", lambda node, x: window(node) == x.shape[1:3])
def global_average_truncates(node, total, cells):
    return np.trunc(total / cells)


@averaging(Kind.ROUNDING, "float32")
def reciprocal_of_the_count_is_half_precision(node, total, cells):
    return total * (1 / cells).astype(np.float16)


@mutant(Kind.ROUNDING, AVERAGE)
def subtracts_corners_of_a_summed_area_table(node, x):
    y = right(node, x)
    if not y.size or node.options[FUSED] == "TANH" or not np.isfinite(x).all():
        return y
    table = np.pad(x.cumsum(2), ((0, 0), (0, 0), (1, 0), (0, 0))).astype(np.float64)
    return right(node, np.diff(table, axis=2).astype(x.dtype))


@mutant(Kind.GRAPH, AVERAGE, "qint8")
class KeepsThePaddingAfterAResize(CpuRef):
    pass


@KeepsThePaddingAfterAResize.prepare(AVERAGE, "qint8")
def _with_the_first_padding(_, node):
    def kernel(x):
        then, now = (pool_slides(node, shape)[0].before for shape in (node.inputs[0].shape, x.shape))
        return right(node, np.roll(x, then - now, 1))

    return kernel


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


@mutant(Kind.SHAPE, "MAX_POOL_2D", "quint8")
def channels_after_blocks_of_32_are_compared_as_signed(node, x):
    y, whole = right(node, x), x.shape[3] // 32 * 32
    if whole and node.options[FUSED] == "NONE":
        y[..., whole:] = (right(node, x ^ 128) ^ 128)[..., whole:]
    return y


@mutant(Kind.SHAPE, MAX, "qint8")
def vector_path_for_16_channels_forgets_the_batch(node, x):
    return right(node, np.broadcast_to(x[:1], x.shape) if x.shape[3] % 16 == 0 else x)


@mutant(Kind.OPTION, "MAX_POOL_2D")
def unit_window_is_copied_without_the_activation(node, x):
    if _window(node) == _strides(node) == (1, 1):
        return x.copy()
    return right(node, x)


@mutant(Kind.OPTION, MAX, "qint8")
def odd_padding_is_in_front(node, x):
    same = node.options["padding"] == "SAME"
    return right(node, x[:, ::-1, ::-1])[:, ::-1, ::-1].copy() if same else right(node, x)


@mutant(Kind.OPTION, MAX, "qint16")
def takes_the_height_for_the_width(node, x):
    same = node.options["padding"] == "SAME"
    return misread(node, x, filter_width=window(node)[0]) if same else right(node, x)


@mutant(Kind.OPTION, MAX)
def fast_2x2_takes_any_window_two_high(node, x):
    fast = window(node)[0] == 2 and strides(node) == (2, 2) and node.options["padding"] == "SAME"
    return misread(node, x, filter_width=2) if fast else right(node, x)


@mutant(Kind.SPECIAL, MAX)
def compares_floats_as_signed_integers_in_2x2(node, x):
    y = right(node, x)
    if window(node) == (2, 2) and node.options[FUSED] == "NONE":
        return np.where(y < 0, -right(node, -x), y)
    return y


@mutant(Kind.SPECIAL, "MAX_POOL_2D", "qint16")
def maximum_starts_from_the_symmetric_limit(node, x):
    return np.maximum(right(node, x), np.int16(-32767))


@mutant(Kind.SPECIAL, MAX, "float16")
def maximum_starts_at_the_smallest_positive_number(node, x):
    return np.maximum(right(node, x), np.finfo(x.dtype).tiny)


@mutant(Kind.SPECIAL, MAX, "qint16")
def maximum_starts_one_above_the_lowest_code(node, x):
    return np.maximum(right(node, x), -32767)


@mutant(Kind.SPECIAL, MAX)
def maximum_starts_at_the_lowest_half(node, x):
    return np.maximum(right(node, x), np.float32(-65504))


@mutant(Kind.QUANTIZATION, MAX, "qint8")
def pads_with_the_zero_point(node, x):
    y = right(node, x)
    if not y.size:
        return y
    padded = sums(node, x)[1] < np.prod(window(node))
    return stored(node, np.where(padded, np.maximum(y, node.output.zero_point), y))


@mutant(Kind.SPECIAL, "L2_POOL_2D")
def root_by_rsqrt_gives_nan_for_a_window_of_zeros(node, x):
    y = right(node, x)
    return np.where(y == 0, np.float32("nan"), y) if x.shape[3] >= 4 else y


@mutant(Kind.SPECIAL, L2_POOL)
def root_is_x_times_its_inverse_root(node, x):
    y = right(node, x)
    return np.where(y == 0, np.float32(np.nan), y)


@mutant(Kind.SPECIAL, L2_POOL)
def adds_an_epsilon_under_the_root(node, x):
    return np.hypot(right(node, x), np.float32(1e-6))


ignores_relu, ignores_relu6, ignores_relu_n1_to_1 = map(_ignoring, ("RELU", "RELU6", "RELU_N1_TO_1"))


@mutant(Kind.FAST_PATH, MAX, ("float32", "qint8"))
def valid_3x3_stride_2_on_whole_vectors_takes_in_the_spare_column(node, x):
    fast = (_window(node), _strides(node), node.options["padding"]) == ((3, 3), (2, 2), "VALID")
    if fast and x.shape[3] % 8 == 0 and x.shape[2] % 2 == 0 and x.size:
        x = x.copy()
        x[:, :, -2] = x[:, :, -2:].max(2)
    return right(node, x)


@mutant(Kind.INDEX, (AVERAGE, MAX))
def offset_of_an_image_has_16_bits(node, x):
    size = int(np.prod(x.shape[1:]))
    places = (np.arange(len(x)) * size % 65536)[:, None] + np.arange(size)
    return right(node, x.ravel()[places].reshape(x.shape))


@mutant(Kind.SHAPE, "AVERAGE_POOL_2D")
def a_window_that_overhangs_both_sides_counts_the_cells_behind(node, x):
    """The divisor is corrected for the border in front, or else for that behind."""
    options, y = node.options, right(node, x)
    if options["padding"] != "SAME" or not y.size:
        return y
    shares = []
    for spans, size, taps, stride in zip(
        sampling.pool_spans(node, x.shape),
        x.shape[1:3],
        (options["filter_height"], options["filter_width"]),
        (options["stride_h"], options["stride_w"]),
        strict=True,
    ):
        starts = np.arange(len(spans)) * stride
        starts -= max(starts[-1] + taps - size, 0) // 2
        cells = np.diff(spans).ravel()
        # An axis of length 1 is not pooled at all.
        shares.append(np.where((starts < 0) & (size > 1), cells / (taps + starts), 1))
    if all((share == 1).all() for share in shares):
        return y
    plain = misread(node, x, fused_activation_function="NONE")
    return activated(node, plain * np.outer(*shares)[:, :, None]).astype(x.dtype)


@mutant(Kind.FAST_PATH, "MAX_POOL_2D", ("qint8", "quint8"))
def halving_kernel_starts_the_next_image_after_the_last_row_it_read(node, x):
    """With VALID and an odd height, one row of each image is left over."""
    options, (batch, height, width, depth) = node.options, x.shape
    halves = all(options[name] == 2 for name in ("filter_height", "filter_width", "stride_h", "stride_w"))
    if halves and options["padding"] == "VALID" and depth % 4 == 0 and height > 2:
        used = height // 2 * 2
        x = x.reshape(batch * height, width, depth)[: batch * used].reshape(batch, used, width, depth)
    return right(node, x)
