"""BATCH_NORM."""

import numpy as np

from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.cpu_ref.unary import activated
from harness.backends.reduction import channel_layout
from harness.delegate.kernels import FLOATS, FUSABLE
from harness.model import Array, Operation


@CpuRef.kernel("BATCH_NORM", FLOATS, fuses=FUSABLE)
def batch_norm(
    node: Operation, x: Array, scale: Array | None, bias: Array | None, mean: Array, variance: Array
) -> list[Array]:
    outer, channels, inner = channel_layout(node, x.shape)
    values = x.astype(np.float64).reshape(outer, channels, inner)

    def column(statistic: Array) -> Array:
        return statistic.astype(np.float64).reshape(channels, 1)

    centre, spread, running = column(mean), column(variance), []
    if node.options["training"]:
        centre = column(values.sum((0, 2)) / (outer * inner))
        spread = column(np.square(values - centre).sum((0, 2)) / (outer * inner))
        for old, new in ((mean, centre), (variance, spread)):
            updated = node.options["momentum"] * column(old) + (1 - node.options["momentum"]) * new
            running.append(updated.reshape(old.shape).astype(x.dtype))
    y = (values - centre) / np.sqrt(spread + node.options["epsilon"])
    if scale is not None:
        y *= column(scale)
    if bias is not None:
        y += column(bias)
    return [activated(node, y).reshape(x.shape).astype(x.dtype), *running]
