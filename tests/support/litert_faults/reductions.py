"""The operators that work along axes."""

from dataclasses import replace

import numpy as np
from models import f32, tensor

from harness.model import Quantization, write_model
from harness.ops.builder import GraphBuilder, outputs_for
from litert_faults.fault import Fault


def along(op, x, second, source=None, target=None, **options):
    """A model with constant axes, or a constant k. `source` and `target` are (scale, zero point)."""
    second = np.array(second, np.int32)
    inputs = [tensor("x", x.shape, x.dtype, source), tensor("second", second.shape, "int32", data=second)]
    y, *rest = outputs_for(op, inputs, options, ["y", "indices"])
    builder, y = GraphBuilder(), replace(y, quantization=target and Quantization.per_tensor(*target))
    builder.add(op, inputs, [y, *rest], options)
    return write_model(builder.graph(y, *rest))


def fault(title, op, x, axes, right, *parameters, **options):
    return Fault(title, op, [x], right, model=along(op, x, axes, *parameters, **options))


ONE = (1, 0)
FAULTS = [
    fault("Quantized sums wrap at 32 bits", "MEAN", np.full(65539, 32767, np.int16), [0], 32767, ONE, ONE),
    fault("Long int8 sums wrap", "MEAN", np.full(8320, 127, np.int8), [0], 127, ONE, ONE),
    fault("Quantized products wrap at 32 bits", "REDUCE_PROD", np.int16([2048] * 3), [0], 32767, ONE, ONE),
    fault("Quantized reductions of no elements are wrong", "SUM", np.int8([]), [0], 3, ONE, (1, 3)),
    fault("A maximum starts from a finite value", "REDUCE_MAX", f32([-np.inf], [-np.inf]), [1], -np.inf),
    fault("A NaN restarts a maximum", "REDUCE_MAX", f32([9, 9], [np.nan, np.nan], [2, 2]), [0], np.nan),
    fault(
        "A quantized product over no axes is not rescaled", "REDUCE_PROD", np.int8([8]), [], 4, ONE, (2, 0)
    ),
    fault(
        "Global pooling rounds the zero point on its own",
        "MEAN",
        np.int8([8]).reshape(1, 1, 1, 1),
        [1, 2],
        4,
        (0.7, 2),
        ONE,
        keep_dims=True,
    ),
    fault("Reductions of rank 7 fail", "SUM", np.ones((1,) * 6 + (2,), np.float32), [6], 2),
]
