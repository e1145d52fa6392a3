"""Recurrent nodes that are small enough to work out by hand."""

from dataclasses import replace

import numpy as np
from models import tensor

from harness.model import write_model
from harness.ops.builder import GraphBuilder, operation


def constant(values, dtype="float32", quantization=None):
    data = np.array(values, dtype)
    return tensor("constant", data.shape, dtype, quantization, data=data)


def model(op, inputs, y, options, intermediates=()):
    builder = GraphBuilder()
    builder.add_operation(replace(operation(op, inputs, [y], options), intermediates=tuple(intermediates)))
    return write_model(builder.graph(y))


def svdf(feature, time, batch=1, **options):
    """Of one unit."""
    state = tensor("state", (batch, np.size(time)), variable=True)
    inputs = [tensor("x", (batch, len(feature[0]))), constant(feature), constant(time), None, state]
    return model("SVDF", inputs, tensor("y", (batch, 1)), {"rank": len(feature), **options})


def lstm(biases, **options):
    """One cell whose weights are all 1."""
    inputs = [tensor("x", (1, 1)), *(constant([[1]]) for _ in range(8)), *[None] * 3]
    inputs += [*(constant([bias]) for bias in biases), None, None]
    inputs += [tensor(name, (1, 1), variable=True) for name in "hc"]
    return model("LSTM", inputs, tensor("y", (1, 1)), options)


def integer_lstm(zero_point=0, peephole=0, fed=False, **options):
    """Two cells whose gates are all at x, and an output that is the second cell's, in steps of 1/128.

    With `fed`, the forget gate's recurrent weights are a second input.
    """

    def weights(values):
        return constant(values, "int8", (1, 0))

    y = tensor("y", (1, 1), "int8", (1 / 128, zero_point))
    inputs = [tensor("x", (1, 1), "int8", (1, 0)), *(weights([[w], [w]]) for w in [1] * 4 + [0] * 4)]
    inputs += [constant([w, w], "int16", (1, 0)) for w in (0, 0, peephole)]
    inputs += [*(constant([0, 0], "int32", (1, 0)) for _ in range(4)), weights([[0, 1]]), None]
    inputs += [replace(y, name="h", variable=True), tensor("c", (1, 2), "int16", (2**-12, 0), variable=True)]
    if fed:
        inputs[6] = replace(inputs[6], data=None)
    intermediates = [*(tensor("gate", (0,)) for _ in range(4)), tensor("hidden", (0,), "int8", (1 / 128, 0))]
    return model("LSTM", inputs, y, {"fused_activation_function": "TANH", **options}, intermediates)


def bidirectional_rnn(x, aux=None, aux_weights=False, dynamic=False, feedback=0, **options):
    """One unit in each direction, with input weights of 1 and merged outputs. `x` and `aux` are shapes."""

    def weights(values):
        return constant(values, "int8", (1, 0)) if dynamic else constant(values)

    inputs, batch = [tensor("x", x)], x[1 if options.get("time_major") else 0]
    for name in ("forward", "backward"):
        inputs += [
            weights([[1]]),
            weights([[feedback]]),
            constant([0]),
            tensor(name, (batch, 1), variable=True),
        ]
    inputs += [aux and tensor("aux", aux), *(weights([[1] * aux[-1]]) if aux_weights else None for _ in "fb")]
    y = tensor("y", (*x[:2], 2))
    return model("BIDIRECTIONAL_SEQUENCE_RNN", inputs, y, {"merge_outputs": True, **options})


def bidirectional_lstm(batch):
    """One batch-major step of one cell in each direction, with weights of 1 and merged outputs."""
    inputs = [tensor("x", (batch, 1, 1))]
    for _ in "fb":
        inputs += [
            *(constant([[1]]) for _ in range(8)),
            *[None] * 3,
            *(constant([0]) for _ in range(4)),
            None,
            None,
        ]
    inputs += [*(tensor(f"state_{n}", (batch, 1), variable=True) for n in range(4)), *[None] * 9]
    options = {"fused_activation_function": "TANH", "merge_outputs": True, "time_major": False}
    return model("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, tensor("y", (batch, 1, 2)), options)


def svdf_with_an_int8_state(zero_point=0):
    """One unit with a memory of 2, whose weights and scales are all 1."""
    x, y = (tensor(name, (1, 1), "int8", (1, 0)) for name in "xy")
    weights = [constant(values, "int8", (1, 0)) for values in ([[1]], [[1, 1]])]
    state = tensor("state", (1, 2), "int8", (1, zero_point), variable=True)
    inputs = [x, *weights, constant([0], "int32", (1, 0)), state]
    return model("SVDF", inputs, y, {"rank": 1, "fused_activation_function": "RELU"})
