"""The launches of BATCH_NORM. statistics.cuh has its kernels."""

import math
from typing import Any

import numpy as np

from harness.backends.gpu_acc.backend import CudaBackend, instantiate
from harness.backends.gpu_acc.folding import axis_rows, part_count
from harness.backends.gpu_acc.kernels import activation_constants
from harness.backends.reduction import channel_layout, reduced_axes
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, FUSABLE
from harness.model import Operation

_WIDE = np.dtype(np.float64)

for _macro in ("PARTIAL_SUMS", "RUNNING", "GIVEN_COEFFICIENTS", "BATCH_COEFFICIENTS", "NORMALIZE"):
    instantiate(_macro, _macro, FLOATS, "statistics")
instantiate("MEAN_OF_PARTS", "MEAN_OF_PARTS", (_WIDE.name,), "statistics")


def _moment(backend: CudaBackend, node: Operation, x: Any, out: Any, around: Any = None) -> Any:
    """Fills `out` with the means; or with `around`, the mean squared distances from that."""
    axes = axis_rows(backend, node, x.shape)
    terms = math.prod(x.shape[axis] for axis in reduced_axes(node, len(x.shape)))
    parts = part_count(terms)
    sums = backend.empty((out.size, parts), _WIDE)
    inputs = x, sums if around is None else around
    backend.run_over(f"PARTIAL_SUMS_{x.dtype}", inputs, sums, parts, terms, around is not None, *axes)
    return backend.run_over(f"MEAN_OF_PARTS_{out.dtype}", (sums,), out, parts, terms)


@CudaBackend.prepare("BATCH_NORM", FLOATS, fuses=FUSABLE)
def _batch_norm(backend: CudaBackend, node: Operation) -> Kernel:
    k = backend.to_device(np.array([node.options["epsilon"], node.options["momentum"]]))
    activation, training = backend.to_device(activation_constants(node)), node.options["training"]

    def launch(name: str, inputs: tuple[Any, ...], out: Any, *rest: Any) -> Any:
        return backend.run_over(f"{name}_{node.type}", inputs, out, *rest)

    def kernel(x: Any, scale: Any, bias: Any, mean: Any, variance: Any) -> list[Any]:
        _, channels, inner = channel_layout(node, x.shape)
        running = []
        if training:
            centre = _moment(backend, node, x, backend.empty(mean.shape, _WIDE))
            spread = _moment(backend, node, x, backend.empty(mean.shape, _WIDE), centre)
            for pair in ((mean, centre), (variance, spread)):
                running.append(launch("RUNNING", pair, backend.empty(mean.shape, x.dtype), k))
            mean, variance = centre, spread
        coefficients = launch(
            "BATCH_COEFFICIENTS" if training else "GIVEN_COEFFICIENTS",
            (x if scale is None else scale, x if bias is None else bias, mean, variance),  # x is not read
            backend.empty((channels, 3), _WIDE),
            (scale is not None) + 2 * (bias is not None),
            k,
        )
        y = backend.empty(x.shape, x.dtype)
        return [launch("NORMALIZE", (x, coefficients), y, channels, inner, activation), *running]

    return kernel
