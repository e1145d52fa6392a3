"""Casts and conversions as processors and C++ do them."""

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.delegate.kernels import QUANTIZED
from mutation.entries import right, variant
from mutation.shared.pointwise import f16, f32, f64, stored
from mutation.shared.textbook import flush


@variant()
class AsInC(CpuRef):
    """Casts flush and round twice; a float32 ratio requantizes; a shift takes its count modulo 32."""


@AsInC.kernel("QUANTIZE", QUANTIZED)
def _by_a_float32_ratio(node, x):
    (source,) = node.inputs
    steps = (x.astype(f32) - f32(source.zero_point)) * f32(source.scale / node.output.scale)
    return stored(node, np.rint(steps).astype(f64))


AsInC.kernel("DEQUANTIZE", "float16")(lambda node, x: right(node, flush(x)))
AsInC.kernel("CAST", "float32")(lambda node, x: flush(x).astype(node.output.dtype))
AsInC.kernel("RIGHT_SHIFT", ("int32", "uint8"))(
    lambda node, a, b: np.asarray(a.astype(np.int64) >> (b % 32)).astype(a.dtype)
)


@AsInC.kernel("CAST", ("float64", "int64"))
def _through_the_next_wider_format(node, x):
    between = {("float64", "float16"): f32, ("int64", "float32"): f64}.get((node.type, node.output.type))
    return x.astype(between).astype(node.output.dtype) if between else right(node, x)


@variant(profile="fp16")
class CastsToHalves(CpuRef):
    """A float32 result is stored in half precision."""


@CastsToHalves.kernel(
    "CAST", ("float64", "float16", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")
)
def _to_a_half(node, x):
    return x.astype(f16).astype(f32) if node.output.dtype == f32 else right(node, x)
