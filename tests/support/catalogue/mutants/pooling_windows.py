"""Slips in the pools."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from harness.backends import fused, sampling
from harness.backends.cpu_ref.pooling import _over_spans
from harness.backends.rounding import round_half_away

AVERAGE, MAX, L2 = POOLS = sampling.POOLS
FUSED = "fused_activation_function"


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


@averaging(Kind.SHAPE, "float32")
def counts_cells_in_a_byte(node, total, cells):
    return total / np.minimum(cells, 255)


@mutant(Kind.SHAPE, POOLS)
def last_channels_after_64_are_of_the_first_block(node, x):
    y = right(node, x)
    if x.shape[3] > 64 and (tail := x.shape[3] % 64):
        y[..., -tail:] = y[..., :tail]
    return y


@mutant(Kind.SHAPE, (AVERAGE, MAX), "quint8")
def second_tranche_of_256_channels_rereads_the_first(node, x):
    return right(node, x[..., np.arange(x.shape[3]) % 256] if x.size else x)


@mutant(Kind.SHAPE, MAX, "qint8")
def vector_path_for_16_channels_forgets_the_batch(node, x):
    return right(node, np.broadcast_to(x[:1], x.shape) if x.shape[3] % 16 == 0 else x)


@mutant(Kind.SHAPE, POOLS)
def column_tiles_of_128_have_no_halo(node, x):
    y = right(node, x)
    if y.size and y.shape[2] > 128 and window(node)[1] > strides(node)[1]:
        x = x.copy()
        x[:, :, sampling.pool_spans(node, x.shape)[1][128, 0] :] = 0
        y[:, :, :128] = right(node, x)[:, :, :128]
    return y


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


@mutant(Kind.OPTION, (AVERAGE, MAX), "qint16")
def pool_of_one_cell_skips_the_activation(node, x):
    return misread(node, x, **{FUSED: "NONE"}) if window(node) == (1, 1) else right(node, x)


@mutant(Kind.OPTION, POOLS)
def global_pool_skips_the_activation(node, x):
    return misread(node, x, **{FUSED: "NONE"}) if window(node) == x.shape[1:3] else right(node, x)


@mutant(Kind.OPTION, MAX)
def fast_2x2_takes_any_window_two_high(node, x):
    fast = window(node)[0] == 2 and strides(node) == (2, 2) and node.options["padding"] == "SAME"
    return misread(node, x, filter_width=2) if fast else right(node, x)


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


@mutant(Kind.SPECIAL, L2)
def root_is_x_times_its_inverse_root(node, x):
    y = right(node, x)
    return np.where(y == 0, np.float32(np.nan), y)


@mutant(Kind.SPECIAL, L2)
def adds_an_epsilon_under_the_root(node, x):
    return np.hypot(right(node, x), np.float32(1e-6))


@mutant(Kind.SPECIAL, AVERAGE)
def running_sum_keeps_a_nan_for_the_rest_of_the_row(node, x):
    y = right(node, x)
    if y.size and window(node)[1] > strides(node)[1]:
        y[np.logical_or.accumulate(np.isnan(y), 2)] = np.nan
    return y


@mutant(Kind.ROUNDING, AVERAGE)
def subtracts_corners_of_a_summed_area_table(node, x):
    y = right(node, x)
    if not y.size or node.options[FUSED] == "TANH" or not np.isfinite(x).all():
        return y
    table = np.pad(x.cumsum(2), ((0, 0), (0, 0), (1, 0), (0, 0))).astype(np.float64)
    return right(node, np.diff(table, axis=2).astype(x.dtype))
