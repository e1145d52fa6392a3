"""SVDF and the LSTMs that lose or mix up an operand, in each kind of arithmetic."""

# ruff: noqa: RET503 - a slip returns nothing outside its regime

from dataclasses import replace

import numpy as np

from catalogue.entries import Kind, mutant, right
from catalogue.layers import FUSED, LSTM, SEQUENCE, SVDF, quantized, slip
from harness.backends.cpu_ref import CpuRef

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


for _op, _table in _SLIPS.items():
    for _name, (_kind, _function) in _table.items():
        for _form, _arithmetic in _FORMS.items():
            _add(f"{_form}_{_name}", _kind, _op, *_arithmetic, _function)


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


@slip(Kind.GRAPH, SVDF)
def fed_feature_weights_are_packed_once(c):
    return c.run_with({1: c.memory.setdefault("weights", c.inputs[1])})


@slip(Kind.OPTION, LSTM)
def layer_norm_is_left_out(c):
    count = sum(each is not None for each in c.inputs[:20])
    return right(c.node, *c.inputs[:20], inputs=c.node.inputs[:count])


@slip(Kind.OPTION, SVDF)
def svdf_takes_relu6_for_relu(c):
    return c.run_with(**{FUSED: c.options[FUSED].rstrip("6")})


@slip(Kind.OPTION, LSTM)
def the_activation_is_always_tanh(c):
    return c.run_with(**{FUSED: "TANH"})


@slip(Kind.OPTION, SEQUENCE)
def the_forget_gates_diagonal_is_dropped(c):
    return c.changed([6], lambda weights: weights * (weights.ndim > 1))


@slip(Kind.OPTION, SVDF, dynamic=True)
def the_input_is_always_quantized_symmetrically(c):
    return c.run_with(asymmetric_quantize_inputs=False)


@slip(Kind.QUANTIZATION, SVDF, "qint8")
def the_inputs_zero_point_is_ignored(c):
    return c.run_with(tensors={0: quantized(c.tensors[0], zero_points=(0,))})


@slip(Kind.QUANTIZATION, LSTM, "qint8")
def the_states_zero_point_is_ignored(c):
    return c.run_with(tensors={18: quantized(c.tensors[18], zero_points=(0,))})


@slip(Kind.ROUNDING, LSTM)
def results_have_half_precision(c):
    return c.run_with().astype(np.float16).astype(np.float32)


@slip(Kind.SPECIAL, LSTM)
def nan_is_read_as_0(c):
    return c.changed([0], lambda x: np.where(np.isnan(x), 0, x))
