"""One-node models of pools, row functions and resizes."""

import numpy as np
from models import tensor

from harness.model import Graph, Node, write_model
from harness.ops import OPERATORS
from harness.ops.builder import operation, outputs_for
from harness.ops.shared.layers import FIXED_OUTPUTS


def window(taps, stride=(1, 1), padding="VALID", fused="NONE"):
    sizes = zip(("filter_height", "filter_width", "stride_h", "stride_w"), (*taps, *stride), strict=True)
    return {**dict(sizes), "padding": padding, "fused_activation_function": fused}


def image(values, dtype=np.float32):
    """A row of pixels, or a list of rows, with one channel."""
    return np.atleast_2d(np.array(values, dtype))[None, :, :, None]


def node_model(op, inputs, output, options):
    """Whether or not it is valid."""
    count, version = len(inputs), OPERATORS[op].version(operation(op, inputs, [output], options))
    node = Node(op, tuple(range(count)), (count,), options, version)
    fed = tuple(i for i, each in enumerate(inputs) if each.data is None)
    return write_model(Graph((*inputs, output), (node,), fed, (count,)))


def layer(op, x, size=None, scale=1.0, zero_point=0, result=None, **options):
    """A model for this input, which is quantized if it has integers."""
    parameters = (scale, zero_point) if x.dtype.kind != "f" else None
    inputs = [tensor("x", x.shape, x.dtype, parameters)]
    inputs += [tensor("size", (2,), "int32", data=np.int32(size))] if size else []
    result = np.dtype(result or x.dtype)
    if fixed := FIXED_OUTPUTS.get(op, {}).get((inputs[0].type, f"q{result}")):
        parameters = fixed.scale, fixed.zero_point
    shape = outputs_for(op, inputs, options, ["y"])[0].shape
    return node_model(op, inputs, tensor("y", shape, result, parameters), options)


def run_layer(backend, op, x, **keywords):
    return backend.load(layer(op, x, **keywords)).run([x])[0]
