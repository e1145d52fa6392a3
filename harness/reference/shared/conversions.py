"""Lines quantization parameters up with the elements of their tensor."""

import numpy as np

from harness.model import Array, Quantization, Tensor
from harness.model.blocks import block_length, per_block


def parameters(tensor: Tensor, rank: int) -> tuple[Array, Array]:
    """Scales and zero points that broadcast to the tensor."""
    if blocks := tensor.blocks:
        scales, zero_points = (
            per_block(each, tensor).astype(np.float64).repeat(block_length(tensor), -1)
            if each
            else np.zeros(())
            for each in (blocks.scales, blocks.zero_points)
        )
        return scales, zero_points
    given = tensor.quantization or Quantization.per_tensor(1)
    along = (-1, *(1,) * (rank - given.axis - 1)) if len(given.scales) > 1 else ()
    return np.reshape(given.scales, along), np.reshape(given.zero_points, along)
