"""Holds the mutants of SVDF."""

import numpy as np

from harness.backends.cpu_ref import recurrent as floats
from harness.ops.record import FUSED
from mutation.entries import Kind
from mutation.shared.layers import SVDF, cut, quantized, slip, zeroing


@slip(Kind.SHAPE, SVDF)
def a_memory_above_16_loses_its_oldest_values(c):
    return c.changed([2], zeroing(np.s_[:, :-16]))


@slip(Kind.SHAPE, SVDF, dynamic=True)
def a_rank_above_2_sums_two_filters(c):
    return c.changed([2], zeroing(np.arange(len(c.inputs[2])) % c.options["rank"] > 1))


@slip(Kind.OPTION, SVDF)
def the_activation_needs_a_bias(c):
    if c.inputs[3] is None:
        return c.run_with(**{FUSED: "NONE"})


@slip(Kind.OPTION, SVDF, "qint8")
def a_rank_of_1_with_a_memory_of_8_drops_the_bias(c):
    if c.options["rank"] == 1 and c.inputs[2].shape[1] % 8 == 0:
        return c.changed([3], np.zeros_like)


@slip(Kind.OPTION, SVDF)
def svdf_takes_relu6_for_relu(c):
    return c.run_with(**{FUSED: c.options[FUSED].rstrip("6")})


@slip(Kind.OPTION, SVDF, dynamic=True)
def the_input_is_always_quantized_symmetrically(c):
    return c.run_with(asymmetric_quantize_inputs=False)


@slip(Kind.SPECIAL, SVDF)
def the_state_is_kept_within_half_precision(c):
    return c.patched(
        floats,
        "remember",
        lambda f, state, new, memory: f(state, np.where(np.isinf(new), new, new.clip(-65504, 65504)), memory),
    )


@slip(Kind.QUANTIZATION, SVDF, "qint8")
def time_weights_are_saturated_to_12_bits(c):
    return c.changed([2], lambda time: time.clip(-2048, 2047))


@slip(Kind.QUANTIZATION, SVDF, "qint8")
def the_inputs_zero_point_is_ignored(c):
    return c.run_with(tensors={0: quantized(c.tensors[0], zero_points=(0,))})


@slip(Kind.ROUNDING, SVDF)
def the_time_weights_have_16_bits(c):
    return c.changed([2], lambda time: cut(time, 16))


@slip(Kind.ROUNDING, SVDF, "float16")
def half_precision_results_have_6_bits(c):
    return cut(c.run_with(), 6).astype(np.float16)


@slip(Kind.ROUNDING, SVDF, "qint8")
def the_time_weights_lose_their_low_byte(c):
    return c.changed([2], lambda time: time >> 8 << 8)


@slip(Kind.GRAPH, SVDF)
def the_ring_buffer_slips_when_it_wraps(c):
    c.memory["runs"] = runs = c.memory.get("runs", 0) + 1
    if runs > c.inputs[2].shape[1] >= 8:
        return c.changed([2], lambda time: np.roll(time, 1, 1))


@slip(Kind.GRAPH, SVDF)
def fed_feature_weights_are_packed_once(c):
    return c.run_with({1: c.memory.setdefault("weights", c.inputs[1])})


@slip(Kind.QUANTIZATION, SVDF, "qint8")
def the_states_zero_point_is_ignored(c):
    return c.run_with(tensors={4: quantized(c.tensors[4], zero_points=(0,))})
