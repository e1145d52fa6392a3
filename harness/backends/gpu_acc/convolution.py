"""The launches of convolutions and matrix products. convolution.cuh has their kernels."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from harness.backends.convolution import OPS, TYPES, scaling
from harness.backends.convolution.layout import ConvolutionLayout, kernel_of
from harness.backends.gpu_acc.backend import CudaBackend, declare, instantiate
from harness.backends.gpu_acc.folding import part_count
from harness.backends.gpu_acc.kernels import activation_constants
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, FUSABLE
from harness.model import Operation
from harness.ops.shared.product_operands import PRODUCTS

_UNIT = "convolution"
_F32 = np.dtype(np.float32)

instantiate("CONVOLVE_FLOATS", "CONVOLVE", FLOATS, _UNIT)
for _macro in ("CONVOLVE_CODES", "PARTIAL_RANGES", "UNIT_STEPS", "UNIT_CODES"):
    declare(f"DYNAMIC_{_macro}", f"{_macro}(DYNAMIC_{_macro})", _UNIT)
for _dtypes in (  # of the input, the weights and the output
    ("int8", "int8", "int8"),
    ("int8", "int8", "int32"),
    ("uint8", "uint8", "uint8"),
    ("uint8", "uint8", "int16"),
    ("int16", "int8", "int16"),
    ("int16", "int16", "int16"),
):
    _name = "_".join(["CONVOLVE", *_dtypes])
    declare(_name, f"CONVOLVE_INTEGERS({_name}, {', '.join(_dtypes)})", _UNIT)


def _quantized(backend: CudaBackend, x: Any, units: int, asymmetric: bool) -> tuple[Any, Any]:
    """Codes less their zero point, and the `Step` of each of the equal parts."""
    length = x.size // units
    parts = part_count(length)
    ranges, steps = backend.empty((units, parts, 2), _F32), backend.empty((units, 3), _F32)
    backend.run_over("DYNAMIC_PARTIAL_RANGES", (x,), ranges, parts, length)
    backend.run_over("DYNAMIC_UNIT_STEPS", (ranges,), steps, parts, asymmetric)
    codes = backend.empty(x.shape, np.dtype(np.int16))
    return backend.run_over("DYNAMIC_UNIT_CODES", (x, steps), codes, length), steps


def _constants(backend: CudaBackend, node: Operation, channels: int) -> tuple[Any, ...]:
    """The kernel's last arguments."""
    if node.output.dtype.kind == "f":
        scales = (
            [np.resize(scaling.weight_scales(node), channels).astype(_F32)]
            if scaling.quantizes_input(node)
            else []
        )
        return tuple(map(backend.to_device, (*scales, activation_constants(node))))
    k = scaling.scaling(node)
    per_channel = np.resize(np.stack([k.multipliers, k.shifts], 1), 2 * channels)
    head = np.array([k.method, k.zero_point, k.low, k.high], np.int64)
    arrays = np.concatenate([head, per_channel]), np.resize(k.factors, channels), k.table
    return (*map(backend.to_device, arrays), k.table.size)


@CudaBackend.prepare(OPS, TYPES, fuses=FUSABLE, weight_formats=True)
def _convolution(backend: CudaBackend, node: Operation) -> Kernel:
    dtype, zero_points = node.output.dtype, scaling.zero_points(node)
    constants = lru_cache(maxsize=1)(partial(_constants, backend, node))

    @lru_cache(maxsize=1)
    def geometry(layout: ConvolutionLayout) -> tuple[Any, Any]:
        fields = [*layout.table.ravel(), layout.groups, layout.depth, layout.channels, *zero_points]
        return backend.to_device(np.array(fields, np.int64)), backend.to_device(layout.pairs)

    def run(layout: ConvolutionLayout, x: Any, weights: Any, bias: Any) -> Any:
        name, rest = f"CONVOLVE_{dtype}", constants(layout.channels)
        if scaling.quantizes_input(node):
            per_image = layout.pixels if node.op in PRODUCTS else 1
            x, steps = _quantized(
                backend, x, len(x) * per_image, scaling.quantizes_asymmetrically(node, layout.groups)
            )
            name, rest = "DYNAMIC_CONVOLVE_CODES", (steps, per_image, *rest)
        elif dtype.kind != "f":
            name = f"CONVOLVE_{x.dtype}_{weights.dtype}_{dtype}"
        operands = x, weights, x if bias is None else bias  # then it is not read
        bias_bytes = 0 if bias is None else bias.dtype.itemsize
        return backend.run_over(
            name, operands, backend.empty(layout.output, dtype), bias_bytes, *geometry(layout), *rest
        )

    return kernel_of(node, lambda _, weights: backend.xp.ascontiguousarray(weights), run, backend.xp)
