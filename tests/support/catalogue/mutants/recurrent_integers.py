"""Slips of SVDF and the LSTMs in fixed point."""

# ruff: noqa: RET503 - a slip returns nothing outside its regime

import numpy as np

from catalogue.entries import Kind
from catalogue.layers import LSTM, LSTMS, SVDF, quantized, slip, wrapped
from harness.backends.cpu_ref import recurrent_integer as integers
from harness.backends.quantized import recurrent as fixed


def _constants(c, **changes):
    """With each of these constants put through a function."""

    def changed(original, node):
        k = original(node)
        return k._replace(**{name: change(getattr(k, name)) for name, change in changes.items()})

    return c.patched(fixed, "lstm_constants", changed)


@slip(Kind.SHAPE, (SVDF, *LSTMS), "qint8")
def drops_an_odd_last_feature_after_blocks_of_16(c):
    if (features := c.x.shape[-1]) > 16 and features % 2:
        return c.changed(
            [0], lambda x: np.where(np.arange(features) < features - 1, x, c.tensors[0].zero_point)
        )


@slip(Kind.SHAPE, LSTMS, "qint8")
def the_norms_of_cells_past_32_start_again(c):
    return c.changed(range(20, 24), lambda norm: np.resize(norm[:32], c.cells))


@slip(Kind.OPTION, LSTMS, "qint8")
def layer_norm_loses_the_input_gates_recurrent_weights(c):
    if c.given.norms[1] is not None:
        return c.changed([5], np.zeros_like)


@slip(Kind.OPTION, LSTMS, "qint8")
def layer_norm_loses_the_forget_gates_peephole(c):
    if c.given.norms[1] is not None:
        return c.changed([10], np.zeros_like)


@slip(Kind.OPTION, LSTMS, "qint8")
def the_cell_is_clipped_only_from_above(c):
    return _constants(c, cell_limits=lambda limits: (-32768, limits[1]))


@slip(Kind.OPTION, LSTMS, "qint8")
def the_projections_clip_forgets_the_zero_point(c):
    if c.options["proj_clip"]:
        steps = min(int(c.options["proj_clip"] / c.out.scale), 127)
        return _constants(c, output_limits=lambda _: (-steps, steps))


@slip(Kind.QUANTIZATION, LSTMS, "qint8")
def the_cells_tanh_has_no_table_for_6_integer_bits(c):
    return c.patched(fixed, "tanh_table", lambda f, bits: f(max(bits, 10)))


@slip(Kind.QUANTIZATION, LSTMS, "qint8")
def the_cells_tanh_has_no_table_for_0_integer_bits(c):
    return c.patched(fixed, "tanh_table", lambda f, bits: f(min(bits, 14)))


@slip(Kind.QUANTIZATION, (SVDF, *LSTMS), "qint8")
def sixteen_bit_values_wrap(c):
    return c.patched(integers, "saturate", lambda f, x, bits=32: wrapped(x, 16) if bits == 16 else f(x, bits))


@slip(Kind.QUANTIZATION, LSTMS, "qint8")
def a_cell_state_of_32768_wraps(c):
    y = c.run_with()
    c.given.cell_state[...] = wrapped(c.given.cell_state + (c.given.cell_state == 32767) * 1, 16)
    return y


@slip(Kind.QUANTIZATION, (SVDF, *LSTMS), "qint8")
def the_negated_zero_point_is_kept_in_int8(c):
    if c.tensors[0].zero_point == -128:
        return c.run_with(tensors={0: quantized(c.tensors[0], zero_points=(128,))})


@slip(Kind.QUANTIZATION, LSTMS, "qint8")
def the_hidden_zero_point_is_left_in_the_projection(c):
    def uncentred(f, codes, zero, weights, bias=None):
        return f(codes, 0 if weights is c.given.projection else zero, weights, bias)

    return c.patched(integers, "_dot", uncentred)


@slip(Kind.QUANTIZATION, (SVDF, *LSTMS), "qint8")
def biases_are_saturated_to_16_bits(c):
    return c.changed([3] if c.node.op == SVDF else range(12, 16), lambda bias: bias.clip(-32768, 32767))


@slip(Kind.QUANTIZATION, LSTM, "quint8", basic=True)
def the_basic_kernels_weights_are_centred_on_128(c):
    return c.run_with(tensors={2: quantized(c.tensors[2], zero_points=(128,))})


@slip(Kind.GRAPH, LSTMS, "qint8")
def the_output_state_starts_at_the_code_0(c):
    if c.memory.setdefault("first", c) is c:
        c.given.output_state[...] = 0


@slip(Kind.ROUNDING, (SVDF, *LSTMS), "qint8")
def rescaling_rounds_down(c):
    return c.patched(
        integers, "rescale", lambda f, x, m, s: np.floor(x * (m * 2.0 ** (s - 31))).astype(np.int64)
    )


@slip(Kind.ROUNDING, LSTMS, "qint8")
def gates_come_from_a_table_of_256_entries(c):
    return c.patched(integers, "_look_up", lambda f, table, codes: f(table, codes >> 8 << 8))


@slip(Kind.ROUNDING, LSTMS, "qint8")
def the_cell_state_is_kept_in_8_bits(c):
    y = c.run_with()
    c.given.cell_state[...] = (np.rint(c.given.cell_state / 256) * 256).clip(max=32767)
    return y


@slip(Kind.ROUNDING, SVDF, "qint8")
def the_time_weights_lose_their_low_byte(c):
    return c.changed([2], lambda time: time >> 8 << 8)


@slip(Kind.ROUNDING, LSTM, "quint8", basic=True)
def the_basic_kernels_shifts_truncate(c):
    return c.patched(integers, "shift_right", lambda _, x, shift: x >> shift)
