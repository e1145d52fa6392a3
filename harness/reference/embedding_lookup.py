"""Says what EMBEDDING_LOOKUP must give."""

from collections.abc import Sequence

import numpy as np

from harness.accuracy import FLOAT16, FLOAT32, Expected, Profile
from harness.model import Array, Operation, Tensor
from harness.ops.embedding_lookup import EMBEDDING_LOOKUP
from harness.reference.gather import gathered
from harness.reference.registry import reference
from harness.reference.shared.conversions import parameters
from harness.reference.shared.results import exact, within


def _scaled(q: Array, scale: Array, lowest: int, output: Tensor, profile: Profile) -> Expected:
    """Without a zero point. A float16 output is rounded twice. Outside strict it is as DEQUANTIZE."""
    fmt, real = profile.precision(output.dtype), np.asarray(q * scale, np.float64)
    width = (fmt.ulp(real) + (FLOAT32.ulp(real) if fmt == FLOAT16 else 0)) / 2
    size = scale * (np.abs(np.asarray(q, np.float64) - lowest) - lowest)
    return within(real, width if profile.strict else 2 * fmt.eps * fmt.magnitude(size), output, profile)


@reference(EMBEDDING_LOOKUP, monotonic=True)
def expect_embedding_lookup(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    (ids, table), source = inputs, node.inputs[1]
    rows = gathered(table, ids, 0, 0)
    if not EMBEDDING_LOOKUP.dequantizes(node):
        return exact(rows, node.output, profile)
    scale, _ = parameters(source, table.ndim)
    signed = np.where(rows > 127, rows.astype(np.int64) - 256, rows)
    scales = scale[ids] if scale.ndim else scale
    return _scaled(signed, scales, -8 if source.int4 else -128, node.output, profile)
