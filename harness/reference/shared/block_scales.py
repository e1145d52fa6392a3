"""Bounds what it costs a matrix product to keep the scales of its blocks as bfloat16.

int2 weights have the bounds of int8 weights. A blockwise FULLY_CONNECTED has the bound of dynamic range
around the exact product with the real weights, with three changes:

- The step is always max|x|/127 of the row, because LiteRT's kernels do not read `asymmetric_quantize_inputs`
  here. An asymmetric step, or that of one block, is never coarser.
- With B blocks in a row, an input may move by 128(B + 1)·2^-23 steps more. A kernel sums the blocks in
  float32, once for the codes and once for their zero point, and the two sums cancel.
- Outside `strict`, a scale may become either of its neighbours in bfloat16, because XNNPACK packs scales so.
  That moves its block's sum by the same share, which is below 2^-7. The limit on each result adds these moves
  up, and that on the root mean square takes the larger of their norm and their signed sum. The quantizer now
  rounds scales to 8 bits, so only older files get this allowance.
"""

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
