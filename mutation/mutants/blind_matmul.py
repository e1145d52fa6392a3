"""Mutants of FULLY_CONNECTED and BATCH_MATMUL."""

import numpy as np

from harness.backends.cpu_ref.unary import activated
from mutation.entries import Kind
from mutation.shared.layers import DENSE, FUSED, MATMUL, slip


@slip(Kind.QUANTIZATION, DENSE, dynamic=True)
def batched_correction_for_the_inputs_zero_point_has_the_first_scale(c):
    """The kernel for four rows or more subtracts the zero point's share after it has scaled the sums."""
    if c.options["asymmetric_quantize_inputs"] and len(c.scales) > 1 and c.rows >= 4:
        rows = c.x.reshape(c.rows, -1).astype(np.float64)
        low, high = rows.min(1, initial=0), rows.max(1, initial=0)
        offsets = -128 * (high - low) / 255 - low
        error = np.outer(offsets, c.w.sum(1) * (c.scales - c.scales[0]))
        y = c.run(**{FUSED: "NONE"})
        return activated(c.node, y + error.reshape(y.shape)).astype(y.dtype)


@slip(Kind.ROUNDING, DENSE, "qint8")
def weights_beyond_the_local_memory_are_summed_through_the_output(c):
    """Above 64 KiB of weights the depth is cut in two, and the first half is stored as output codes."""
    if c.w.size > 1 << 16 and c.out.dtype == np.int8:
        w = c.centred[1].copy()
        w[:, c.terms // 2 :] = 0
        first = c.sums(w=w)
        zero = c.out.zero_point
        stored = np.rint((first + c.bias) * c.factors).clip(-128 - zero, 127 - zero)
        return c.codes(stored + np.rint((c.sums() - first) * c.factors))


@slip(Kind.SHAPE, MATMUL, ("float32", "qint8"))
def heads_of_one_row_that_share_a_matrix_use_that_of_the_first_batch(c):
    """A decoding step of multi-query attention is flattened into one product."""
    if c.x.ndim == c.w.ndim == 4 and c.layout.output[2] == 1 and c.w.shape[1] == 1 < c.x.shape[1]:
        return c.run(w=np.broadcast_to(c.w[:1], c.w.shape).copy())
