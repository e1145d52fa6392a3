"""Holds the mutants that SVDF and the LSTMs share, and a table of those that lose an operand."""

import numpy as np

from harness.backends import recurrent as operands
from harness.backends.cpu_ref import recurrent as floats
from harness.backends.cpu_ref import recurrent_integer as integers
from mutation.entries import Kind
from mutation.shared.layers import LSTMS, SEQUENCE, SVDF, cut, quantized, slip, wrapped, zeroing

_FORMS = {"float32": ("float32", False), "dynamic_range": ("float32", True), "qint8": ("qint8", False)}


def _zeroed(at):
    return lambda c: c.changed([at], np.zeros_like)


def _forgotten(at):
    """The kernel updates a copy of the state."""
    return lambda c: c.changed([at], np.copy)


def _swapped(first, second):
    def swap(c):
        pairs = [(at + a, at + b) for at in (1, 5, 12) for a, b in ((first, second), (second, first))]
        if c.inputs[1] is not None:
            return c.run_with({a: c.inputs[b] for a, b in pairs}, {a: c.tensors[b] for a, b in pairs})

    return swap


def _as_batch_major(c):
    if c.options["time_major"]:
        steps, batch, _ = c.x.shape
        return c.run_with({0: c.x.reshape(batch, steps, -1)}, time_major=False).reshape(steps, batch, -1)


_SLIPS = {
    SEQUENCE: {
        "swaps_the_input_and_forget_gates": (Kind.OPTION, _swapped(0, 1)),
        "swaps_the_forget_and_cell_gates": (Kind.OPTION, _swapped(1, 2)),
        "forgets_the_output_state": (Kind.GRAPH, _forgotten(18)),
        "forgets_the_cell_state": (Kind.GRAPH, _forgotten(19)),
        **{f"drops_input_{at}": (Kind.OPTION, _zeroed(at)) for at in (*range(5, 12), 17)},
        "has_no_cell_clip": (Kind.OPTION, lambda c: c.run_with(cell_clip=0)),
        "has_no_projection_clip": (Kind.OPTION, lambda c: c.run_with(proj_clip=0)),
        "loses_the_norms_signs": (Kind.OPTION, lambda c: c.changed([21, 22, 23], np.abs)),
        "ignores_time_major": (Kind.SHAPE, _as_batch_major),
    },
    SVDF: {
        "forgets_its_memory": (Kind.GRAPH, _forgotten(4)),
        "runs_time_backwards": (Kind.SHAPE, lambda c: c.changed([2], np.fliplr)),
        "drops_its_bias": (Kind.OPTION, _zeroed(3)),
    },
}


def _add(name, kind, op, type_name, dynamic, function):
    def named(c):
        return function(c)

    named.__name__ = name
    globals()[name] = slip(kind, op, type_name, dynamic=dynamic)(named)


@slip(Kind.SHAPE, (SVDF, *LSTMS))
def drops_the_features_after_blocks_of_32(c):
    if (features := c.x.shape[-1]) > 32:
        return c.changed([0], zeroing(np.s_[..., features // 32 * 32 :]))


@slip(Kind.SHAPE, (SVDF, *LSTMS))
def sequences_past_the_fourth_read_its_input(c):
    return c.changed([0], lambda x: x.take(np.minimum(np.arange(c.batch), 3), 1 - c.time_axis))


@slip(Kind.SHAPE, (SVDF, *LSTMS), "qint8")
def drops_an_odd_last_feature_after_blocks_of_16(c):
    if (features := c.x.shape[-1]) > 16 and features % 2:
        return c.changed(
            [0], lambda x: np.where(np.arange(features) < features - 1, x, c.tensors[0].zero_point)
        )


@slip(Kind.SPECIAL, (SVDF, *LSTMS))
def nan_does_not_stay_in_the_state(c):
    y = c.run_with()
    for tensor, state in zip(c.tensors, c.inputs, strict=True):
        if tensor and tensor.variable:
            state[np.isnan(state)] = 0
    return y


@slip(Kind.SPECIAL, (SVDF, *LSTMS), dynamic=True)
def a_row_below_a_thousandth_counts_as_zeros(c):
    return c.patched(floats, "_in_8_bits", lambda f, rows, s: f(rows * (abs(rows).max(1)[:, None] > 1e-3), s))


@slip(Kind.QUANTIZATION, (SVDF, *LSTMS), dynamic=True)
def weight_scales_are_off_by_128_to_127(c):
    return c.patched(operands, "weight_scale", lambda f, t: f(t) * (127 / 128 if f(t) != 1 else 1))


@slip(Kind.QUANTIZATION, (SVDF, *LSTMS), "qint8")
def sixteen_bit_values_wrap(c):
    return c.patched(integers, "saturate", lambda f, x, bits=32: wrapped(x, 16) if bits == 16 else f(x, bits))


@slip(Kind.QUANTIZATION, (SVDF, *LSTMS), "qint8")
def the_negated_zero_point_is_kept_in_int8(c):
    if c.tensors[0].zero_point == -128:
        return c.run_with(tensors={0: quantized(c.tensors[0], zero_points=(128,))})


@slip(Kind.QUANTIZATION, (SVDF, *LSTMS), "qint8")
def biases_are_saturated_to_16_bits(c):
    return c.changed([3] if c.node.op == SVDF else range(12, 16), lambda bias: bias.clip(-32768, 32767))


@slip(Kind.ROUNDING, (SVDF, *LSTMS), dynamic=True)
def operands_are_quantized_to_6_bits(c):
    def coarse(_, rows, symmetric):
        step = np.maximum(np.abs(rows).max(1, keepdims=True), 1e-30) / 31
        return np.rint(rows / step) * step

    return c.patched(floats, "_in_8_bits", coarse)


@slip(Kind.ROUNDING, (SVDF, *LSTMS), dynamic=True)
def the_result_of_dynamic_range_has_11_bits(c):
    return cut(c.run_with(), 11).astype(np.float32)


@slip(Kind.ROUNDING, (SVDF, *LSTMS), "qint8")
def results_are_a_step_low(c):
    return np.maximum(c.run_with(), -127) - np.int8(1)


@slip(Kind.ROUNDING, (SVDF, *LSTMS), "qint8")
def rescaling_rounds_down(c):
    return c.patched(
        integers, "rescale", lambda f, x, m, s: np.floor(x * (m * 2.0 ** (s - 31))).astype(np.int64)
    )


for _op, _table in _SLIPS.items():
    for _name, (_kind, _function) in _table.items():
        for _form, _arithmetic in _FORMS.items():
            _add(f"{_form}_{_name}", _kind, _op, *_arithmetic, _function)
