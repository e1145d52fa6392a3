"""Says what DEQUANTIZE must give.

DEQUANTIZE of a code q gets 0.5 ULP in `strict`, for one product. The other profiles allow 2e·scale·(|q| +
|zero point|), for a difference of two products. Both q and the zero point may count from the type's lowest
value, as in FakeQuantize. A float16 input is widened exactly, except that a subnormal half may flush, and
`bf16` may round.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import BFLOAT16, FLOAT16, Expected, Interval, Profile
from harness.model import Array, Operation, Tensor
from harness.model.limits import limits_of_type
from harness.ops.dequantize import DEQUANTIZE
from harness.reference.registry import reference
from harness.reference.shared.conversions import parameters
from harness.reference.shared.results import exact, within


def dequantized(q: Array, source: Tensor, output: Tensor, profile: Profile) -> Expected:
    fmt, (scale, zero_point) = profile.precision(output.dtype), parameters(source, q.ndim)
    q = q.astype(np.float64)
    real = np.asarray((q - zero_point) * scale)
    # One product. Outside strict also the difference of two, with the scale and q rounded too. Kernels
    # count q and the zero point from 0, or as FakeQuantize does from the lowest value of the type.
    lowest = limits_of_type(source.type).min
    sizes = (np.abs(q - start) + np.abs(zero_point - start) for start in (0, lowest))
    width = (
        fmt.ulp(real) / 2 if profile.strict else 2 * fmt.eps * fmt.magnitude(abs(scale) * np.maximum(*sizes))
    )
    return within(real, width, output, profile)


def widened(halves: Array, output: Tensor, profile: Profile) -> Expected:
    """Exact, but bfloat16 rounds, and a subnormal half may flush although it is normal in float32."""
    x = np.asarray(halves, np.float64)
    expected, subnormal = exact(x, output, profile), FLOAT16.is_subnormal(x)
    fmt = profile.precision(output.dtype)
    if fmt == BFLOAT16 and (inexact := np.isfinite(x) & (fmt.round(x) != x)).any():
        expected = within(x, np.where(inexact, fmt.ulp(x) / 2, 0), output, profile)
    if profile.strict or not subnormal.any():
        return expected
    return replace(expected, others=(Interval.exactly(np.where(subnormal, 0, x)),))


@reference(DEQUANTIZE, monotonic=True)
def expect_dequantize(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    (source,), (x,) = node.inputs, inputs
    if node.type == "float16":
        return widened(x, node.output, profile)
    return dequantized(x, source, node.output, profile)
