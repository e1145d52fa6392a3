"""Lines quantization parameters up with the elements of their tensor."""

import numpy as np

from harness.model import Array, Quantization, Tensor


def parameters(tensor: Tensor, rank: int) -> tuple[Array, Array]:
    """Scales and zero points that broadcast to the tensor."""
    given = tensor.quantization or Quantization.per_tensor(1)
    along = (-1, *(1,) * (rank - given.axis - 1)) if len(given.scales) > 1 else ()
    return np.reshape(given.scales, along), np.reshape(given.zero_points, along)
