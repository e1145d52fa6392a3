"""One-node models of the convolutions and matrix products."""

from dataclasses import replace

import numpy as np

from harness.model import Quantization, Tensor, write_model
from harness.ops.builder import GraphBuilder, outputs_for
from harness.ops.shared.product_operands import CONVOLUTIONS, TRANSPOSED

OPS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL", "TRANSPOSE_CONV", "CONV_3D")


def _parameters(given):
    return Quantization.per_tensor(*given) if isinstance(given, tuple) else given


def graph_of(op, x, w, bias=None, *, scales=(None,) * 3, fed=False, shape=None, dtype=None, **options):
    """`scales` is for the input, the weights and the output. `fed` is about the weights."""
    x_scale, w_scale, y_scale = map(_parameters, scales)
    inputs = [
        Tensor("x", x.dtype, x.shape, x_scale),
        Tensor("w", w.dtype, w.shape, w_scale, None if fed else w),
    ]
    if op in TRANSPOSED:
        inputs = [Tensor("shape", np.dtype("int32"), (len(shape),), data=np.int32(shape)), *inputs[::-1]]
    if bias is not None:
        bias_scale = x_scale and Quantization.per_tensor(x_scale.scale * w_scale.scales[0])
        inputs.append(Tensor("bias", bias.dtype, bias.shape, bias_scale, bias))
    if op in CONVOLUTIONS:
        options = {f"stride_{axis}": 1 for axis in "dhw"[not op.startswith("CONV_3D") :]} | options
    (y,) = outputs_for(op, inputs, options, ["y"])
    y = replace(y, quantization=y_scale, dtype=np.dtype(dtype or y.dtype))
    builder = GraphBuilder(
        [each for each in sorted(inputs, key=lambda t: t.name != "x") if each.data is None]
    )
    builder.add(op, inputs, y, options)
    return builder.graph(y)


def model_of(*arguments, **keywords):
    return write_model(graph_of(*arguments, **keywords))


def run(backend, op, x, w, *arguments, **keywords):
    return backend.load(model_of(op, x, w, *arguments, **keywords)).run([x, w][: 1 + keywords.get("fed", 0)])[
        0
    ]


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)
