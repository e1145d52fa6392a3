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
