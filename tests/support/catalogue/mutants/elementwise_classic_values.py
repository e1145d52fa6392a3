"""Well-known slips with special values, quantization parameters and rounding."""

from dataclasses import replace

import numpy as np

from catalogue.entries import Kind, mutant, right
from catalogue.pointwise import real, stored
from harness.model import Quantization


@mutant(Kind.SPECIAL, "RELU")
def drops_nan(node, x):
    return np.fmax(x, 0)


@mutant(Kind.SPECIAL, "EXP")
def drops_nan_in_the_last_element(node, x):
    y = right(node, x).ravel()
    y[-1:] = np.where(np.isnan(y[-1:]), 0, y[-1:])
    return y.reshape(x.shape)


@mutant(Kind.SPECIAL, "EXP")
def overflows_early(node, x):
    return np.where(x > 88.7, np.float32(np.inf), right(node, x))


@mutant(Kind.SPECIAL, "TANH")
def divides_infinity_by_infinity(node, x):
    growth = np.expm1(2 * x)
    return growth / (growth + 2)


@mutant(Kind.SPECIAL, "TANH")
def forgets_very_large_inputs(node, x):
    return np.where(np.isfinite(x) & (np.abs(x) > 1e8), np.float32(0), right(node, x))


@mutant(Kind.SPECIAL, "FLOOR")
def floors_through_int32(node, x):
    return np.where(np.isfinite(x), np.floor(x).clip(-(2.0**31), 2.0**31), x)


@mutant(Kind.SPECIAL, "COS")
def leaves_the_range_far_out(node, x):
    return right(node, x) * np.where(np.abs(x) > 1e9, np.float32(50), np.float32(1))


@mutant(Kind.SPECIAL, "ADD")
def saturates_sums(node, a, b):
    return right(node, a, b).clip(-65504, 65504)


@mutant(Kind.SPECIAL, "DIV")
def guards_the_zero_divisor(node, a, b):
    return np.where(b == 0, np.float32(0), right(node, a, b))


@mutant(Kind.SPECIAL, "MUL", "int32")
def multiplies_in_float32(node, a, b):
    return right(node, a, b).astype(np.float32).astype(np.int32)


@mutant(Kind.QUANTIZATION, "RELU", "qint8")
def does_not_rescale(node, x):
    return stored(node, np.maximum(x.astype(int) - node.inputs[0].zero_point, 0))


@mutant(Kind.QUANTIZATION, "ADD", "quint8")
def uses_one_zero_point_for_both(node, a, b):
    first, second = node.inputs
    second = replace(second, quantization=Quantization.per_tensor(second.scale, first.zero_point))
    return right(node, a, b, inputs=(first, second))


@mutant(Kind.QUANTIZATION, "SUB", "qint8")
def saturates_at_minus_127(node, a, b):
    return np.maximum(right(node, a, b), np.int8(-127))


@mutant(Kind.QUANTIZATION, "EXP", "qint8")
def wraps_instead_of_saturating(node, x):
    steps = np.rint(np.exp(real(node.inputs[0], x)) / node.output.scale)
    return stored(node, np.where(steps < 2**31, steps, -(2**31)))


@mutant(Kind.QUANTIZATION, "EXP", "qint16")
def does_not_interpolate(node, x):
    return right(node, x & np.int16(~127))


@mutant(Kind.ROUNDING, "ROUND")
def rounds_ties_away(node, x):
    return np.where(np.abs(x % 1) == 0.5, np.trunc(x + np.copysign(np.float32(0.5), x)), np.rint(x))


@mutant(Kind.ROUNDING, "LEAKY_RELU", "qint8")
def truncates_towards_zero(node, x):
    v = real(node.inputs[0], x)
    return stored(node, np.trunc(np.where(v < 0, v * node.options["alpha"], v) / node.output.scale))


@mutant(Kind.ROUNDING, "LOGISTIC", "quint8")
def floors_its_table(node, x):
    return stored(node, np.floor(1 / (1 + np.exp(-real(node.inputs[0], x))) / node.output.scale))


@mutant(Kind.ROUNDING, "RELU6", "quint8")
def truncates_the_limit(node, x):
    limit = min(int(6 / node.output.scale) + node.output.zero_point, 255)
    return np.minimum(right(node, x), np.uint8(limit))


@mutant(Kind.ROUNDING, "DIV", "int32")
def floors_the_quotient(node, a, b):
    return right(node, a - a % b, b)


@mutant(Kind.ROUNDING, "LOGISTIC")
def is_exp_in_the_tail(node, x):
    return np.where(x < -9, np.exp(x), right(node, x))


@mutant(Kind.ROUNDING, "HARD_SWISH")
def has_a_short_sixth(node, x):
    return np.where(x > -3, x * (np.clip(x + 3, 0, 6) * np.float32(0.166666)), right(node, x))
