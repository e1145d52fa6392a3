"""Holds the mutants of the RNNs, and those that the two bidirectional operators share."""

import numpy as np

from harness.ops import OPERATORS
from harness.ops.record import FUSED
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.layers import cut

_BOTH_WAYS = ("BIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_LSTM")
_SEQUENCES = ("UNIDIRECTIONAL_SEQUENCE_RNN", *_BOTH_WAYS)
_RNNS = ("RNN", *_SEQUENCES[:2])
_ALL = ("RNN", *_SEQUENCES)


def _changed(node, inputs, positions, function):
    return right(
        node, *(function(x) if at in positions and x is not None else x for at, x in enumerate(inputs))
    )


def _time_axis(node):
    return 0 if node.options["time_major"] else 1


@mutant(Kind.GRAPH, _ALL)
def the_last_state_is_forgotten_between_runs(node, *inputs):
    return _changed(node, inputs, OPERATORS[node.op].state_inputs[-1:], np.copy)


@mutant(Kind.SHAPE, _RNNS)
def the_recurrent_weights_are_transposed(node, *inputs):
    return _changed(node, inputs, [2], np.transpose)


@mutant(Kind.SHAPE, _ALL)
def features_after_blocks_of_32_are_dropped(node, *inputs):
    count = inputs[0].shape[-1]
    return _changed(node, inputs, [0], lambda x: x * (np.arange(count) < (count // 32 * 32 or count)))


@mutant(Kind.OPTION, _RNNS)
def the_rnn_takes_relu6_for_relu(node, *inputs):
    return misread(node, *inputs, **{FUSED: node.options[FUSED].rstrip("6")})


@mutant(Kind.OPTION, _ALL)
def rows_are_always_rounded_symmetrically(node, *inputs):
    return misread(node, *inputs, asymmetric_quantize_inputs=False)


@mutant(Kind.ROUNDING, _ALL)
def the_input_has_11_bits(node, *inputs):
    return _changed(node, inputs, [0], lambda x: cut(x, 11).astype(np.float32))


@mutant(Kind.SPECIAL, _ALL)
def nan_is_cleared_from_the_state(node, *inputs):
    return _changed(
        node,
        inputs,
        [0, *OPERATORS[node.op].state_inputs],
        lambda x: np.nan_to_num(x, x is inputs[0], posinf=np.inf, neginf=-np.inf),
    )


@mutant(Kind.SHAPE, _SEQUENCES)
def time_major_is_ignored_where_the_shapes_fit(node, *inputs):
    return misread(node, *inputs, time_major=node.options["time_major"] and len(set(inputs[0].shape[:2])) > 1)


@mutant(Kind.SHAPE, _BOTH_WAYS)
def backward_results_stay_in_their_own_order(node, *inputs):
    first, *rest = right(node, *inputs)
    return [first, *(np.flip(y, _time_axis(node)) for y in rest)]


@mutant(Kind.SHAPE, _BOTH_WAYS)
def merged_results_are_interleaved(node, *inputs):
    y, *rest = right(node, *inputs)
    if rest or y.shape[-1] % 2:
        return [y, *rest]
    return np.stack(np.split(y, 2, -1), -1).reshape(y.shape)


@mutant(Kind.OPTION, _BOTH_WAYS)
def the_backward_direction_always_reads_x(node, *inputs):
    at = OPERATORS[node.op].aux_input
    return _changed(node, inputs, [at] if inputs[-1] is None else [], lambda _: inputs[0])


@mutant(Kind.OPTION, _BOTH_WAYS)
def the_last_auxiliary_weights_are_dropped(node, *inputs):
    return _changed(node, inputs, [len(inputs) - 1], np.zeros_like)
