"""Says what EMBEDDING_LOOKUP must give.

EMBEDDING_LOOKUP is exact where it copies rows. Where it dequantizes them, `strict` allows 0.5 ULP, for
float16 after a rounding to float32. The other profiles allow DEQUANTIZE's bound, because a kernel may count
from the type's lowest value, as WebGPU's does.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import FLOAT16, FLOAT32, Expected, Profile
from harness.model import Array, Operation, Tensor
from harness.model.blocks import take_rows
from harness.ops.embedding_lookup import EMBEDDING_LOOKUP
from harness.reference.gather import gathered
from harness.reference.registry import reference
from harness.reference.shared.conversions import parameters
from harness.reference.shared.results import exact, within


def _scaled(q: Array, source: Tensor, output: Tensor, profile: Profile) -> Expected:
    """A float16 output is rounded twice. Outside strict it is as DEQUANTIZE."""
    (scale, zero_point), lowest = parameters(source, q.ndim), -(1 << (source.bits or 8) - 1)
    fmt, real = profile.precision(output.dtype), np.asarray((q - zero_point) * scale, np.float64)
    width = (fmt.ulp(real) + (FLOAT32.ulp(real) if fmt == FLOAT16 else 0)) / 2
    size = abs(scale) * (np.abs(q - lowest) + np.abs(zero_point - lowest))
    return within(real, width if profile.strict else 2 * fmt.eps * fmt.magnitude(size), output, profile)


@reference(EMBEDDING_LOOKUP, monotonic=True)
def expect_embedding_lookup(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    (ids, table), source = inputs, node.inputs[1]
    rows = gathered(table, ids, 0, 0)
    if not EMBEDDING_LOOKUP.dequantizes(node):
        return exact(rows, node.output, profile)
    q = np.where((rows > 127) & (not source.blocks), rows.astype(np.float64) - 256, rows)
    return _scaled(q, take_rows(replace(source, shape=table.shape), ids), node.output, profile)
