"""Convolutions and matrix products."""

from dataclasses import dataclass, replace

import numpy as np
from product_models import model_of, ones

from harness.model import Quantization, Tensor, write_model
from harness.ops.builder import GraphBuilder
from litert_faults.fault import Fault

i8, f16, f32 = np.int8, np.float16, np.float32
DYNAMIC = [None, (1, 0), None]


@dataclass(frozen=True)
class SecondRun(Fault):
    """It shows after a run on zero weights."""

    def run(self, backend):
        session = backend.load(self.model)
        session.run([self.inputs[0], np.zeros_like(self.inputs[1])])
        return session.run(self.inputs)[0]


def fault(title, right, op, x, w, *bias, kind=Fault, error="", **keywords):
    inputs = [x, w][: 1 + keywords.get("fed", False)]
    return kind(title, op, inputs, right, model=model_of(op, x, w, *bias, **keywords), error=error)


def nan_in(*shape):
    return np.where(np.arange(np.prod(shape)), 1, np.nan).astype(f32).reshape(shape)


def squared_after_transpose():
    builder, x = GraphBuilder(), Tensor("x", np.dtype(f32), (2, 1, 2))
    r = builder.call("TRANSPOSE", x, builder.constant([1, 0, 2], np.int32))
    return write_model(builder.graph(builder.call("BATCH_MATMUL", r, r)))


BATCHES = f32([127, 254, 508, 1016]).reshape(2, 2, 1, 1)
FAULTS = [
    fault(
        "Row sums of fed weights are stale",
        255,
        "FULLY_CONNECTED",
        f32([[255]]),
        i8([[1]]),
        kind=SecondRun,
        fed=True,
        scales=DYNAMIC,
        asymmetric_quantize_inputs=True,
    ),
    fault(
        "Dynamic-range BATCH_MATMUL mixes up its batches",
        BATCHES,
        "BATCH_MATMUL",
        BATCHES,
        ones(2, 2, 1, 1, dtype=i8),
        scales=DYNAMIC,
    ),
    fault(
        "Quantized BATCH_MATMUL drops per-channel scales",
        [[1, 2]],
        "BATCH_MATMUL",
        i8([[1]]),
        i8([[1, 1]]),
        scales=[(1, 0), Quantization((1, 2), (0, 0), 1), (1, 0)],
    ),
    fault(
        "FULLY_CONNECTED of no terms omits the bias", 5, "FULLY_CONNECTED", ones(1, 0), ones(1, 0), f32([5])
    ),
    fault("Optimized convolutions lose NaN", np.nan, "CONV_3D", nan_in(1, 1, 1, 1, 1), ones(1, 1, 1, 1, 1)),
    fault(
        "DEPTHWISE_CONV_2D without a bias crashes",
        1,
        "DEPTHWISE_CONV_2D",
        ones(1, 1, 1, 1),
        ones(1, 1, 1, 1),
        error="SIGSEGV",
    ),
    replace(
        fault(
            "DEPTHWISE_CONV_2D hangs on many channels",
            1,
            "DEPTHWISE_CONV_2D",
            ones(1, 1, 1, 4833),
            ones(1, 1, 1, 4833),
            np.zeros(4833, f32),
            depth_multiplier=1,
        ),
        may_hang=True,
    ),
    fault(
        "DEPTHWISE_CONV_2D spreads NaN",
        f32([6, 6, np.nan]).reshape(1, 1, 3, 1),
        "DEPTHWISE_CONV_2D",
        np.flip(nan_in(1, 2, 5, 1)).copy(),
        ones(1, 2, 3, 1),
        f32([0]),
        padding="VALID",
        depth_multiplier=1,
    ),
    fault("Half-precision sums lose NaN", np.nan, "FULLY_CONNECTED", f16([[np.nan]]), f16([[1]])),
    fault(
        "Dynamic-range BATCH_MATMUL of fed weights is 0",
        127,
        "BATCH_MATMUL",
        f32([[127]]),
        i8([[1]]),
        fed=True,
        scales=DYNAMIC,
    ),
    fault(
        "A large multiplier fails the delegate",
        127,
        "FULLY_CONNECTED",
        i8([[1]]),
        i8([[1]]),
        scales=[(1, 0), (1, 0), (2**-8, 0)],
    ),
    fault("FULLY_CONNECTED of rank 7 fails the delegate", 1, "FULLY_CONNECTED", ones(*[1] * 7), ones(1, 1)),
    fault("An empty BATCH_MATMUL fails the delegate", ones(0, 1), "BATCH_MATMUL", ones(0, 1), ones(1, 1)),
    fault("Half precision fails the delegate on some constants", 1, "BATCH_MATMUL", ones(1, 1), ones(1, 1)),
    Fault(
        "BATCH_MATMUL of a transposed tensor with itself is wrong",
        "BATCH_MATMUL",
        [f32([[[1, 2]], [[3, 4]]])],
        f32([[[7, 10], [15, 22]]]),
        model=squared_after_transpose(),
    ),
]

DECLINED = {
    "CONV_2D-*-no_bias": "has_bias",
    "*CONV_2D-*-omitted_bias": "was optional but was expected",
    "CONV_2D-float32-dynamic_per_tensor-groups_*": "affine_quantization->scale->size",
    "FULLY_CONNECTED-float32-fused_TANH-*": "params->activation",
    "FULLY_CONNECTED-float32-*blockwise_int4*": "only supports blockwise quantized int4 filters that",
    "EMBEDDING_LOOKUP-qint4-blockwise-graph_tied_weights": "only supports blockwise quantized int4 filters",
}
