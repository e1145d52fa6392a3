"""Says what EMBEDDING_LOOKUP must give."""

from collections.abc import Sequence

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation
from harness.ops.embedding_lookup import EMBEDDING_LOOKUP
from harness.reference.dequantize import scaled
from harness.reference.gather import gathered
from harness.reference.registry import reference
from harness.reference.shared.conversions import parameters
from harness.reference.shared.results import exact


@reference(EMBEDDING_LOOKUP)
def expect_embedding_lookup(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    (ids, table), source = inputs, node.inputs[1]
    rows = gathered(table, ids, 0, 0)
    if not EMBEDDING_LOOKUP.dequantizes(node):
        return exact(rows, node.output, profile)
    scale, _ = parameters(source, table.ndim)
    signed = np.where(rows > 127, rows.astype(np.int64) - 256, rows)
    scales = scale[ids] if scale.ndim else scale
    return scaled(signed, scales, -8 if source.int4 else -128, node.output, profile)
