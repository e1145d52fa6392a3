"""SVDF, the RNNs and the LSTMs."""

import numpy as np
from recurrent_models import (
    bidirectional_lstm,
    bidirectional_rnn,
    integer_lstm,
    lstm,
    svdf,
    svdf_with_an_int8_state,
)

from litert_faults.fault import Fault

ONE = np.ones((1, 1), np.float32)

FAULTS = [
    # Each sigmoid is 1/2 and the cell gate is 2.
    Fault(
        "An LSTM without an activation reads stale memory", "LSTM", [ONE], 0.5, model=lstm([-1, -1, 1, -1])
    ),
    # The cell is 0.5568, so the output is sigmoid(1 + 4 * 0.5568) * tanh(0.5568) = 62.2 / 128.
    Fault(
        "Integer peepholes are as long as the projection",
        "LSTM",
        [np.int8(ONE)],
        62,
        model=integer_lstm(peephole=4),
    ),
    Fault(
        "The integer projection clip ignores the zero point",
        "LSTM",
        [np.int8(ONE)],
        32 - 40,
        model=integer_lstm(zero_point=-40, proj_clip=0.25),
    ),
    # The output is sigmoid(1) * tanh(0.5568) = 47.3 / 128.
    Fault(
        "An integer LSTM dies of fed weights",
        "LSTM",
        [np.int8(ONE), np.zeros((2, 1), np.int8)],
        47 - 40,
        model=integer_lstm(zero_point=-40, fed=True),
        error="SIGSEGV",
    ),
    Fault(
        "SVDF's RELU turns NaN into 0",
        "SVDF",
        [ONE * np.nan],
        np.nan,
        model=svdf([[1]], [[1]], fused_activation_function="RELU"),
    ),
    Fault(
        "SVDF dies of an empty batch",
        "SVDF",
        [ONE[:0]],
        ONE[:0],
        model=svdf([[1]], [[1]], 0),
        error="SIGSEGV",
    ),
    Fault(
        "A batch-major bidirectional RNN ignores the backward input",
        "BIDIRECTIONAL_SEQUENCE_RNN",
        [ONE[None], 2 * ONE[None]],
        [[[1, 2]]],
        model=bidirectional_rnn((1, 1, 1), (1, 1, 1)),
    ),
    Fault(
        "A time-major dynamic-range bidirectional RNN repeats its sequence",
        "BIDIRECTIONAL_SEQUENCE_RNN",
        [np.ones((2, 1, 1), np.float32)],
        [[[1, 2]], [[2, 1]]],
        model=bidirectional_rnn((2, 1, 1), dynamic=True, feedback=1, time_major=True),
    ),
    Fault(
        "A dynamic-range bidirectional RNN misplaces its auxiliary input",
        "BIDIRECTIONAL_SEQUENCE_RNN",
        [np.zeros((1, 2, 1), np.float32), np.float32([[[0, 0], [0, 1]]])],
        [[[0, 0], [1, 1]]],
        model=bidirectional_rnn((1, 2, 1), (1, 2, 2), aux_weights=True, dynamic=True),
    ),
    Fault(
        "A dynamic-range bidirectional RNN dies of merged outputs",
        "BIDIRECTIONAL_SEQUENCE_RNN",
        [np.ones((1, 2, 1), np.float32)],
        1,
        model=bidirectional_rnn((1, 2, 1), dynamic=True, time_major=True),
        error="SIGSEGV",
    ),
    # The output is sigmoid(1) * tanh(sigmoid(1) * tanh(1)).
    Fault(
        "A bidirectional LSTM with merged outputs overruns its state",
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        [np.ones((2, 1, 1), np.float32)],
        0.3696063,
        slack=1e-6,
        model=bidirectional_lstm(2),
        error="past the end",
    ),
    Fault(
        "SVDF takes an int8 state for int16",
        "SVDF",
        [np.int8(3 * ONE)],
        3,
        model=svdf_with_an_int8_state(),
        error="past the end",
    ),
]

DECLINED = {
    "BIDIRECTIONAL_SEQUENCE_LSTM-*-unequal_widths-*": "!= n_cell",
    "SVDF-float16-*": "input->type == kTfLiteFloat32",
    "LSTM-float16-basic": "Unsupported combination of data types",
    "LSTM-float16-[!b]*": "input_to_forget_weights->type == kTfLiteFloat32",
    "UNIDIRECTIONAL_SEQUENCE_LSTM-float16-*": "FLOAT16 != FLOAT32",
}
