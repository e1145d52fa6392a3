"""Slips of SVDF and the LSTMs on floats."""

# ruff: noqa: RET503 - a slip returns nothing outside its regime

from unittest import mock

import numpy as np

from catalogue.entries import Kind
from catalogue.layers import FUSED, LSTM, LSTMS, SEQUENCE, SVDF, cut, quantized, slip
from harness.backends import recurrent as operands
from harness.backends.cpu_ref import recurrent as floats


def _zeroed(where):
    def change(array):
        array[where] = 0
        return array

    return change


@slip(Kind.SHAPE, (SVDF, *LSTMS))
def drops_the_features_after_blocks_of_32(c):
    if (features := c.x.shape[-1]) > 32:
        return c.changed([0], _zeroed(np.s_[..., features // 32 * 32 :]))


@slip(Kind.SHAPE, LSTMS)
def cells_past_64_take_the_first_tiles_forget_bias(c):
    return c.changed([13], lambda bias: np.resize(bias[:64], c.cells))


@slip(Kind.SHAPE, (SVDF, *LSTMS))
def sequences_past_the_fourth_read_its_input(c):
    return c.changed([0], lambda x: x.take(np.minimum(np.arange(c.batch), 3), 1 - c.time_axis))


@slip(Kind.SHAPE, SEQUENCE)
def inputs_are_projected_in_chunks_of_32_steps_from_the_start(c):
    return c.changed([0], lambda x: x.take(np.arange(x.shape[c.time_axis]) % 32, c.time_axis))


@slip(Kind.SHAPE, SVDF)
def a_memory_above_16_loses_its_oldest_values(c):
    return c.changed([2], _zeroed(np.s_[:, :-16]))


@slip(Kind.SHAPE, SVDF, dynamic=True)
def a_rank_above_2_sums_two_filters(c):
    return c.changed([2], _zeroed(np.arange(len(c.inputs[2])) % c.options["rank"] > 1))


@slip(Kind.SHAPE, LSTMS)
def a_projection_wider_than_the_cells_is_cut(c):
    return c.changed([16], _zeroed(np.s_[c.cells :]))


@slip(Kind.SHAPE, LSTM, basic=True)
def the_basic_kernel_drops_the_depth_after_blocks_of_16(c):
    if (depth := c.inputs[2].shape[1]) > 16:
        return c.changed([2], _zeroed(np.s_[:, depth // 16 * 16 :]))


@slip(Kind.SPECIAL, LSTMS)
def the_logistic_overflows_to_nan(c):
    return c.patched(floats, "_logistic", lambda f, z: np.where(z > 88.8, np.nan, f(z)))


@slip(Kind.SPECIAL, LSTMS)
def the_logistic_is_1_from_9(c):
    return c.patched(floats, "_logistic", lambda f, z: np.where(z > 9, 1, f(z)))


@slip(Kind.SPECIAL, (SVDF, *LSTMS))
def nan_does_not_stay_in_the_state(c):
    y = c.run_with()
    for tensor, state in zip(c.tensors, c.inputs, strict=True):
        if tensor and tensor.variable:
            state[np.isnan(state)] = 0
    return y


@slip(Kind.SPECIAL, LSTMS)
def the_layer_norms_epsilon_is_1e_5(c):
    with mock.patch.object(operands, "NORM_EPSILON", 1e-5):
        return c.run_with()


@slip(Kind.SPECIAL, LSTMS)
def layer_norm_has_no_epsilon(c):
    with mock.patch.object(operands, "NORM_EPSILON", 0):
        return c.run_with()


@slip(Kind.OPTION, LSTMS)
def no_cell_clip_means_a_clip_at_10(c):
    return c.run_with(cell_clip=c.options["cell_clip"] or 10.0)


@slip(Kind.OPTION, LSTMS)
def the_projections_clip_applies_without_a_projection(c):
    if c.given.projection is None and (clip := c.options["proj_clip"]):
        return c.run_with().clip(-clip, clip)


@slip(Kind.OPTION, LSTMS, dynamic=True)
def the_output_peephole_takes_the_forget_peepholes_scale(c):
    if c.tensors[11] and c.tensors[11].quantization:
        return c.run_with(tensors={11: quantized(c.tensors[11], scales=c.tensors[10].quantization.scales)})


@slip(Kind.OPTION, LSTMS, "float16")
def coupled_gates_lose_their_peepholes(c):
    if c.inputs[1] is None:
        return c.changed([10, 11], np.zeros_like)


@slip(Kind.OPTION, LSTMS)
def relu6_is_taken_for_relu(c):
    if c.options[FUSED] == "RELU6":
        return c.run_with(**{FUSED: "RELU"})


@slip(Kind.OPTION, SEQUENCE)
def a_square_input_is_never_time_major(c):
    if c.x.shape[0] == c.x.shape[1]:
        return c.run_with(time_major=False)


@slip(Kind.OPTION, SVDF)
def the_activation_needs_a_bias(c):
    if c.inputs[3] is None:
        return c.run_with(**{FUSED: "NONE"})


@slip(Kind.GRAPH, LSTMS)
def fed_recurrent_weights_are_packed_once(c):
    return c.run_with({6: c.memory.setdefault("weights", c.inputs[6])})


@slip(Kind.GRAPH, SVDF)
def the_ring_buffer_slips_when_it_wraps(c):
    c.memory["runs"] = runs = c.memory.get("runs", 0) + 1
    if runs > c.inputs[2].shape[1] >= 8:
        return c.changed([2], lambda time: np.roll(time, 1, 1))


@slip(Kind.ROUNDING, LSTMS)
def the_cell_state_is_stored_in_half_precision(c):
    y = c.run_with()
    c.given.cell_state[...] = cut(c.given.cell_state, 11)
    return y


@slip(Kind.ROUNDING, LSTMS)
def the_logistic_is_good_to_16_bits(c):
    return c.patched(floats, "_logistic", lambda f, z: cut(f(z), 16))


@slip(Kind.ROUNDING, SVDF)
def the_time_weights_have_16_bits(c):
    return c.changed([2], lambda time: cut(time, 16))


@slip(Kind.ROUNDING, (SVDF, *LSTMS), dynamic=True)
def operands_are_quantized_to_6_bits(c):
    def coarse(_, rows, symmetric):
        step = np.maximum(np.abs(rows).max(1, keepdims=True), 1e-30) / 31
        return np.rint(rows / step) * step

    return c.patched(floats, "_in_8_bits", coarse)


@slip(Kind.QUANTIZATION, (SVDF, *LSTMS), dynamic=True)
def weight_scales_are_off_by_128_to_127(c):
    return c.patched(operands, "weight_scale", lambda f, t: f(t) * (127 / 128 if f(t) != 1 else 1))
