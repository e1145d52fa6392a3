"""Bounds what it costs a matrix product to keep the scales of its blocks as bfloat16."""

import numpy as np

from harness.model import Array, Tensor
from harness.model.blocks import block_length, per_block

_BITS = 8  # significant bits of a bfloat16


def scale_errors(x: Array, input_error: Array, w: Array, weights: Tensor) -> tuple[Array, Array]:
    """Returns the most that each result moves, and a limit for the root mean square of that.

    A scale may become either of its two neighbours in bfloat16, which changes its block's sum by the same
    share. A scale that is a bfloat16 already costs nothing. `w` holds the real weights.
    """
    assert weights.blocks
    size = block_length(weights)
    units = np.ldexp(np.frexp(abs(per_block(weights.blocks.scales, weights)).astype(np.float64))[0], _BITS)
    shares = np.maximum(units - np.floor(units), np.ceil(units) - units) / np.maximum(units, 1)
    if not shares.any():
        return np.zeros(()), np.zeros(())
    worst, leaning, squares = np.zeros((3, *x.shape[:-1], len(w)))
    for block, share in enumerate(shares.T):
        part = slice(block * size, (block + 1) * size)
        moved = x[..., part] @ w[:, part].T * share
        worst += abs(moved) + input_error * (abs(w[:, part]).sum(1) * share)
        leaning += moved
        squares += moved * moved
    # Rounding moves the scales independently, and truncating moves them all one way.
    return worst, np.maximum(np.sqrt(squares), abs(leaning))
