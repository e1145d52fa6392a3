"""Slips of SVDF and the LSTMs that need two features together, or a rarer form."""

# ruff: noqa: RET503 - a slip returns nothing outside its regime

import numpy as np

from catalogue.entries import Kind
from catalogue.layers import FUSED, LSTMS, SEQUENCE, SVDF, cut, quantized, slip, wrapped
from harness.backends.cpu_ref import recurrent as floats
from harness.backends.cpu_ref import recurrent_integer as integers


@slip(Kind.OPTION, LSTMS, "qint8")
def layer_norm_loses_the_forget_gates_recurrent_weights(c):
    if c.given.norms[1] is not None and c.given.projection is None:
        return c.changed([6], np.zeros_like)


@slip(Kind.OPTION, LSTMS, dynamic=True)
def layer_norm_gives_the_output_gate_the_cell_gates_scale(c):
    if c.given.norms[1] is not None:
        return c.run_with(tensors={4: quantized(c.tensors[4], scales=c.tensors[3].quantization.scales)})


@slip(Kind.OPTION, LSTMS)
def only_tanh_clips_the_cell(c):
    if c.options[FUSED] != "TANH":
        return c.run_with(cell_clip=0.0)


@slip(Kind.OPTION, LSTMS, "qint8")
def a_cell_clip_beyond_the_cells_range_wraps(c):
    if (steps := c.options["cell_clip"] / c.tensors[19].scale) > 32767:
        return c.run_with(cell_clip=max(abs(float(wrapped(steps, 16))), 1) * c.tensors[19].scale)


@slip(Kind.OPTION, LSTMS)
def a_clip_is_read_as_a_whole_number_from_1_up(c):
    if c.options["cell_clip"] > 1:
        return c.run_with(cell_clip=float(int(c.options["cell_clip"])))


@slip(Kind.OPTION, SEQUENCE)
def diagonal_weights_drop_the_peepholes(c):
    if c.inputs[6].ndim == 1:
        return c.changed(range(9, 12), np.zeros_like)


@slip(Kind.OPTION, SVDF, "qint8")
def a_rank_of_1_with_a_memory_of_8_drops_the_bias(c):
    if c.options["rank"] == 1 and c.inputs[2].shape[1] % 8 == 0:
        return c.changed([3], np.zeros_like)


@slip(Kind.SHAPE, SEQUENCE, dynamic=True)
def steps_past_the_eighth_reuse_its_input(c):
    return c.changed([0], lambda x: x.take(np.minimum(np.arange(x.shape[c.time_axis]), 7), c.time_axis))


@slip(Kind.SHAPE, LSTMS, "qint8")
def the_projection_drops_cells_after_blocks_of_16(c):
    if c.cells > 16:
        return c.changed([16], lambda w: w * (np.arange(c.cells) < c.cells // 16 * 16))


@slip(Kind.SHAPE, LSTMS, "qint8")
def the_feedback_drops_an_odd_last_unit_after_blocks_of_16(c):
    if (units := c.inputs[6].shape[1]) > 16 and units % 2:
        return c.changed(range(5, 9), lambda w: w * (np.arange(units) < units - 1))


@slip(Kind.SPECIAL, (SVDF, *LSTMS), dynamic=True)
def a_row_below_a_thousandth_counts_as_zeros(c):
    return c.patched(floats, "_in_8_bits", lambda f, rows, s: f(rows * (abs(rows).max(1)[:, None] > 1e-3), s))


@slip(Kind.SPECIAL, SVDF)
def the_state_is_kept_within_half_precision(c):
    return c.patched(
        floats,
        "remember",
        lambda f, state, new, memory: f(state, np.where(np.isinf(new), new, new.clip(-65504, 65504)), memory),
    )


@slip(Kind.QUANTIZATION, LSTMS, "qint8")
def a_positive_zero_point_of_the_state_is_negated_in_the_feedback(c):
    def negated(f, codes, zero, weights, bias=None):
        fed_back = any(weights is each for each in c.given.recurrent_weights)
        return f(codes, -abs(zero) if fed_back else zero, weights, bias)

    return c.patched(integers, "_dot", negated)


@slip(Kind.QUANTIZATION, SVDF, "qint8")
def time_weights_are_saturated_to_12_bits(c):
    return c.changed([2], lambda time: time.clip(-2048, 2047))


@slip(Kind.GRAPH, LSTMS, "qint8")
def fed_biases_are_folded_once(c):
    return c.run_with({13: c.memory.setdefault("bias", c.inputs[13])})


@slip(Kind.ROUNDING, (SVDF, *LSTMS), dynamic=True)
def the_result_of_dynamic_range_has_11_bits(c):
    return cut(c.run_with(), 11).astype(np.float32)


@slip(Kind.ROUNDING, SVDF, "float16")
def half_precision_results_have_6_bits(c):
    return cut(c.run_with(), 6).astype(np.float16)


@slip(Kind.ROUNDING, (SVDF, *LSTMS), "qint8")
def results_are_a_step_low(c):
    return np.maximum(c.run_with(), -127) - np.int8(1)
