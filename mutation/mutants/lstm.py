"""Holds the mutants of UNIDIRECTIONAL_SEQUENCE_LSTM and LSTM."""

from dataclasses import replace
from unittest import mock

import numpy as np

from harness.backends import recurrent as operands
from harness.backends.cpu_ref import CpuRef
from harness.backends.cpu_ref import recurrent as floats
from harness.backends.cpu_ref import recurrent_integer as integers
from harness.backends.quantized import recurrent as fixed
from harness.ops.record import FUSED
from mutation.entries import Kind, mutant, right
from mutation.shared.layers import LSTM, LSTMS, SEQUENCE, cut, quantized, slip, wrapped, zeroing


def _constants(c, **changes):
    """With each of these constants put through a function."""

    def changed(original, node):
        k = original(node)
        return k._replace(**{name: change(getattr(k, name)) for name, change in changes.items()})

    return c.patched(fixed, "lstm_constants", changed)


@slip(Kind.SHAPE, LSTMS)
def cells_past_64_take_the_first_tiles_forget_bias(c):
    return c.changed([13], lambda bias: np.resize(bias[:64], c.cells))


@slip(Kind.SHAPE, LSTMS)
def a_projection_wider_than_the_cells_is_cut(c):
    return c.changed([16], zeroing(np.s_[c.cells :]))


@slip(Kind.SHAPE, LSTMS, "qint8")
def the_projection_drops_cells_after_blocks_of_16(c):
    if c.cells > 16:
        return c.changed([16], lambda w: w * (np.arange(c.cells) < c.cells // 16 * 16))


@slip(Kind.SHAPE, LSTMS, "qint8")
def the_feedback_drops_an_odd_last_unit_after_blocks_of_16(c):
    if (units := c.inputs[6].shape[1]) > 16 and units % 2:
        return c.changed(range(5, 9), lambda w: w * (np.arange(units) < units - 1))


@slip(Kind.SHAPE, LSTMS, "qint8")
def the_norms_of_cells_past_32_start_again(c):
    return c.changed(range(20, 24), lambda norm: np.resize(norm[:32], c.cells))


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


@slip(Kind.SPECIAL, LSTMS)
def the_logistic_overflows_to_nan(c):
    return c.patched(floats, "_logistic", lambda f, z: np.where(z > 88.8, np.nan, f(z)))


@slip(Kind.SPECIAL, LSTMS)
def the_logistic_is_1_from_9(c):
    return c.patched(floats, "_logistic", lambda f, z: np.where(z > 9, 1, f(z)))


@slip(Kind.SPECIAL, LSTMS)
def the_layer_norms_epsilon_is_1e_5(c):
    with mock.patch.object(operands, "NORM_EPSILON", 1e-5):
        return c.run_with()


@slip(Kind.SPECIAL, LSTMS)
def layer_norm_has_no_epsilon(c):
    with mock.patch.object(operands, "NORM_EPSILON", 0):
        return c.run_with()


@slip(Kind.QUANTIZATION, LSTMS, "qint8")
def a_positive_zero_point_of_the_state_is_negated_in_the_feedback(c):
    def negated(f, codes, zero, weights, bias=None):
        fed_back = any(weights is each for each in c.given.recurrent_weights)
        return f(codes, -abs(zero) if fed_back else zero, weights, bias)

    return c.patched(integers, "_dot", negated)


@slip(Kind.QUANTIZATION, LSTMS, "qint8")
def the_cells_tanh_has_no_table_for_6_integer_bits(c):
    return c.patched(fixed, "tanh_table", lambda f, bits: f(max(bits, 10)))


@slip(Kind.QUANTIZATION, LSTMS, "qint8")
def the_cells_tanh_has_no_table_for_0_integer_bits(c):
    return c.patched(fixed, "tanh_table", lambda f, bits: f(min(bits, 14)))


@slip(Kind.QUANTIZATION, LSTMS, "qint8")
def a_cell_state_of_32768_wraps(c):
    y = c.run_with()
    c.given.cell_state[...] = wrapped(c.given.cell_state + (c.given.cell_state == 32767) * 1, 16)
    return y


@slip(Kind.QUANTIZATION, LSTMS, "qint8")
def the_hidden_zero_point_is_left_in_the_projection(c):
    def uncentred(f, codes, zero, weights, bias=None):
        return f(codes, 0 if weights is c.given.projection else zero, weights, bias)

    return c.patched(integers, "_dot", uncentred)


@slip(Kind.ROUNDING, LSTMS)
def the_cell_state_is_stored_in_half_precision(c):
    y = c.run_with()
    c.given.cell_state[...] = cut(c.given.cell_state, 11)
    return y


@slip(Kind.ROUNDING, LSTMS)
def the_logistic_is_good_to_16_bits(c):
    return c.patched(floats, "_logistic", lambda f, z: cut(f(z), 16))


@slip(Kind.ROUNDING, LSTMS, "qint8")
def gates_come_from_a_table_of_256_entries(c):
    return c.patched(integers, "_look_up", lambda f, table, codes: f(table, codes >> 8 << 8))


@slip(Kind.ROUNDING, LSTMS, "qint8")
def the_cell_state_is_kept_in_8_bits(c):
    y = c.run_with()
    c.given.cell_state[...] = (np.rint(c.given.cell_state / 256) * 256).clip(max=32767)
    return y


@slip(Kind.GRAPH, LSTMS)
def fed_recurrent_weights_are_packed_once(c):
    return c.run_with({6: c.memory.setdefault("weights", c.inputs[6])})


@slip(Kind.GRAPH, LSTMS, "qint8")
def fed_biases_are_folded_once(c):
    return c.run_with({13: c.memory.setdefault("bias", c.inputs[13])})


@slip(Kind.GRAPH, LSTMS, "qint8")
def the_output_state_starts_at_the_code_0(c):
    if c.memory.setdefault("first", c) is c:
        c.given.output_state[...] = 0


@slip(Kind.SHAPE, SEQUENCE)
def inputs_are_projected_in_chunks_of_32_steps_from_the_start(c):
    return c.changed([0], lambda x: x.take(np.arange(x.shape[c.time_axis]) % 32, c.time_axis))


@slip(Kind.SHAPE, SEQUENCE, dynamic=True)
def steps_past_the_eighth_reuse_its_input(c):
    return c.changed([0], lambda x: x.take(np.minimum(np.arange(x.shape[c.time_axis]), 7), c.time_axis))


@slip(Kind.OPTION, SEQUENCE)
def a_square_input_is_never_time_major(c):
    if c.x.shape[0] == c.x.shape[1]:
        return c.run_with(time_major=False)


@slip(Kind.OPTION, SEQUENCE)
def diagonal_weights_drop_the_peepholes(c):
    if c.inputs[6].ndim == 1:
        return c.changed(range(9, 12), np.zeros_like)


@slip(Kind.OPTION, SEQUENCE)
def the_forget_gates_diagonal_is_dropped(c):
    return c.changed([6], lambda weights: weights * (weights.ndim > 1))


@slip(Kind.SHAPE, LSTM, basic=True)
def the_basic_kernel_drops_the_depth_after_blocks_of_16(c):
    if (depth := c.inputs[2].shape[1]) > 16:
        return c.changed([2], zeroing(np.s_[:, depth // 16 * 16 :]))


@slip(Kind.OPTION, LSTM)
def layer_norm_is_left_out(c):
    count = sum(each is not None for each in c.inputs[:20])
    return right(c.node, *c.inputs[:20], inputs=c.node.inputs[:count])


@slip(Kind.OPTION, LSTM)
def the_activation_is_always_tanh(c):
    return c.run_with(**{FUSED: "TANH"})


@slip(Kind.SPECIAL, LSTM)
def nan_is_read_as_0(c):
    return c.changed([0], lambda x: np.where(np.isnan(x), 0, x))


@slip(Kind.QUANTIZATION, LSTM, "quint8", basic=True)
def the_basic_kernels_weights_are_centred_on_128(c):
    return c.run_with(tensors={2: quantized(c.tensors[2], zero_points=(128,))})


@slip(Kind.QUANTIZATION, LSTM, "qint8")
def the_states_zero_point_is_ignored(c):
    return c.run_with(tensors={18: quantized(c.tensors[18], zero_points=(0,))})


@slip(Kind.ROUNDING, LSTM, "quint8", basic=True)
def the_basic_kernels_shifts_truncate(c):
    return c.patched(integers, "shift_right", lambda _, x, shift: x >> shift)


@slip(Kind.ROUNDING, LSTM)
def results_have_half_precision(c):
    return c.run_with().astype(np.float16).astype(np.float32)


@slip(Kind.GRAPH, LSTM)
def one_step_forgets_the_output_state(c):
    return c.changed([18], np.copy)


@slip(Kind.GRAPH, LSTM, basic=True)
def the_basic_kernel_forgets_its_output(c):
    return c.changed([1], np.copy)


@slip(Kind.GRAPH, LSTM, "quint8", basic=True)
def the_basic_kernel_drops_its_cell(c):
    return c.changed([4], np.zeros_like)


@mutant(Kind.GRAPH, LSTM)
class NodesShareOneState(CpuRef):
    def load_graph(self, graph):
        first = graph.nodes[0].inputs
        nodes = (replace(n, inputs=(*n.inputs[:18], *first[18:20], *n.inputs[20:])) for n in graph.nodes)
        return super().load_graph(replace(graph, nodes=tuple(nodes)))


@mutant(Kind.SHAPE, SEQUENCE, ("float32", "qint8"))
def batch_major_cell_states_are_as_far_apart_as_the_outputs(node, x, *others):
    """With a projection to fewer units, the cell states of neighbouring sequences overlap."""
    h, c = others[17:19]
    if node.options["time_major"] or len(x) < 2 or not x.size or h.size >= c.size:
        return right(node, x, *others)
    units, cells, rows = h.size // len(x), c.size // len(x), []
    for at in range(len(x)):
        states = h.reshape(-1)[None, at * units :][:, :units], c.reshape(-1)[None, at * units :][:, :cells]
        rows.append(right(node, x[at : at + 1], *others[:17], *states, *others[19:]))
    return np.concatenate(rows)
