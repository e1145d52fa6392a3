"""Says what QUANTIZE must give.

QUANTIZE is within 1 LSB, or half an LSB plus 2e of the result where that is more, because the scale, a
product and a sum are each rounded. It is more only for a float16 input, under `fp16` or `bf16`, and outside
`strict` for requantized int32 results above 2^21.

A tie may go either way, but equal inputs must get equal codes at every position of a tensor. That is not
asked per channel, nor of requantizing unless the ratio of the scales is a power of two.
"""

from collections.abc import Sequence

import numpy as np

from harness.accuracy import FLOAT32, Expected, Interval, Profile, QuantizedRules
from harness.model import Array, Operation
from harness.model.limits import limits_of
from harness.ops.quantize import QUANTIZE
from harness.reference.registry import reference
from harness.reference.shared.conversions import parameters


@reference(QUANTIZE, monotonic=True)
def quantize(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    (x,), (source,), output = inputs, node.inputs, node.output
    real, (scale, zero_point) = x.astype(np.float64), parameters(output, x.ndim)
    if source.dtype.kind == "f":
        eps = profile.precision(source.dtype).eps
    else:
        real, eps = (real - source.zero_point) * source.scale, 0 if profile.strict else FLOAT32.eps
    limits, codes = limits_of(output.dtype), np.asarray(real / scale + zero_point)
    codes = np.where(np.isinf(codes), codes.clip(limits.min, limits.max), codes)
    # The scale or its reciprocal, the product and the sum are each rounded. The usual 1 LSB has half an
    # LSB to spare for that, which is too little only in half precision, and for int32 results above 2^21.
    width = np.maximum(1, 0.5 + 2 * eps * (np.abs(codes) + np.abs(zero_point)))
    # Equal codes in two channels come from different quotients, which may round differently. In fixed point
    # a vector body and its tail may honestly differ near a tie, so only a power of two is held to one answer.
    repeatable = scale.size == 1 and (source.dtype.kind == "f" or np.frexp(source.scale / scale)[0] == 0.5)
    rules = QuantizedRules(int(zero_point.flat[0]), repeatable=bool(repeatable))
    return Expected(output.dtype, Interval.around(codes, width), rules)
