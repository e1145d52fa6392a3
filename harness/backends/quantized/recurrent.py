"""Multipliers and tables of the integer SVDF and LSTMs."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from harness.backends.quantized.fixed_point import high_multiply, saturate, shift_right, split
from harness.backends.quantized.roundings import ratio
from harness.model import Array, Operation, Tensor
from harness.ops.shared import lstm_rules

Multiplier = tuple[int, int]
ONE = 32767  # as near as 15 bits behind the point get
_f32 = np.float32


def _times(a: Array | int, b: Array | int) -> Array:
    return high_multiply(a, b, 16)


def _decay(x: Array, fraction_bits: int) -> Array:
    """exp(-x) for x > 0: a series around -1/8 within each quarter, and a factor for each higher bit."""
    quarter = 1 << fraction_bits - 2
    quarters, rest = np.divmod(x - 1, quarter)
    t = 4096 - (rest + 1 << 15 - fraction_bits)
    square = _times(t, t)
    higher = _times(shift_right(_times(square, square), 2) + _times(square, t), round(32768 / 3))
    centre = round(32768 * math.exp(-1 / 8))
    result = saturate(centre + _times(centre, t + shift_right(higher + square, 1)), 16)
    for bit in range(9):
        result = np.where(quarters >> bit & 1, _times(result, round(32768 * math.exp(-(2**bit) / 4))), result)
    return result


def _two_over_one_plus(a: Array) -> Array:
    """With 13 bits behind the point, by three Newton steps."""
    half = a + ONE + 1 >> 1
    x = round(8192 * 48 / 17) + _times(half, round(8192 * -32 / 17))
    for _ in range(3):
        x = x + saturate(_times(x, 8192 - _times(half, x)) << 2, 16)
    return x


@cache
def logistic_table() -> Array:
    """By 32768 + the code of an input with 12 bits behind the point."""
    x = np.arange(-32768, 32768, dtype=np.int64)
    upper = saturate(_two_over_one_plus(_decay(np.abs(x), 12)) << 1, 16)
    return np.select([x > 0, x < 0], [upper, ONE - upper], 16384).astype(np.int16)


@cache
def tanh_table(fraction_bits: int) -> Array:
    x = np.arange(-32768, 32768, dtype=np.int64)
    upper = saturate(_two_over_one_plus(_decay(np.abs(x), fraction_bits - 1)) - 8192 << 2, 16)
    return np.asarray(np.sign(x) * upper, np.int16)


def svdf_multipliers(node: Operation) -> tuple[Multiplier, Multiplier]:
    """To the state, and to the output."""
    x, feature, time, *_, state = node.inputs
    to_state = ratio(node.op, [x.scale, feature.scale], [state.scale])
    return split(to_state), split(ratio(node.op, [state.scale, time.scale], [node.output.scale]))


def basic_multiplier(node: Operation) -> tuple[int, int, int]:
    """A left shift, a multiplier and a right shift. TFLite's matrix library takes the last one's ties up."""
    multiplier, shift = split(4096 * node.inputs[3].scale)
    return min(max(shift, 0), 31), multiplier, max(-shift, 0)


class LstmConstants(NamedTuple):
    # For each gate, the multiplier and the shift of: x, the output state, the cell, the normalized value.
    gates: Array
    least_variances: Array  # for each gate, what stands in for a variance of 0
    to_hidden: Multiplier
    to_output: Multiplier
    x_zero: int
    hidden_zero: int
    output_zero: int
    cell_bits: int  # behind the point
    cell_limits: tuple[int, int]
    output_limits: tuple[int, int]


def _ratio(a: Tensor | None, scale: float, result: float) -> Multiplier:
    """In float32, as TFLite has it."""
    return split(_f32(a.scale) * _f32(scale) / _f32(result)) if a else (0, 0)


def _limits(clip: float, tensor: Tensor) -> tuple[int, int]:
    stored, zero = np.iinfo(tensor.dtype), tensor.zero_point
    if not clip:
        return stored.min, stored.max
    steps = int(min(float(_f32(clip) / _f32(tensor.scale)), stored.max + abs(zero)))
    return max(zero - steps, stored.min), min(zero + steps, stored.max)


@np.errstate(over="ignore")
def lstm_constants(node: Operation) -> LstmConstants:
    given, hidden = lstm_rules.tensors(node), node.intermediates[4]
    state, cell_bits = given.output_state, -round(math.log2(given.cell_state.scale))
    gates, least_variances = [], []
    for gate, norm in enumerate(given.norms):
        step = node.intermediates[gate].scale if norm else 2.0**-12
        gates.append(
            [
                _ratio(given.input_weights[gate], given.x.scale, step),
                _ratio(given.recurrent_weights[gate], state.scale, step),
                _ratio(given.peepholes[gate], 2.0**-cell_bits, step),
                split(norm.scale * 4096) if norm else (0, 0),
            ]
        )
        least_variances.append(int(np.clip(_f32(10000) * _f32(norm.scale), 1, 2**30)) if norm else 1)
    return LstmConstants(
        np.array(gates, np.int64),
        np.array(least_variances, np.int64),
        split(_f32(2.0**-30 / hidden.scale)),
        _ratio(given.projection, hidden.scale, state.scale),
        given.x.zero_point,
        # Before a projection TFLite negates it. That shows only where the hidden value saturates.
        -hidden.zero_point if given.projection else hidden.zero_point,
        state.zero_point,
        cell_bits,
        _limits(node.options["cell_clip"], given.cell_state),
        _limits(node.options["proj_clip"], state),
    )
