"""Mutants of the pools and the resizes."""

import numpy as np

from harness.backends import sampling
from harness.backends.cpu_ref.unary import activated
from mutation.entries import Kind, misread, mutant, right


@mutant(Kind.SHAPE, "AVERAGE_POOL_2D")
def a_window_that_overhangs_both_sides_counts_the_cells_behind(node, x):
    """The divisor is corrected for the border in front, or else for that behind."""
    options, y = node.options, right(node, x)
    if options["padding"] != "SAME" or not y.size:
        return y
    shares = []
    for spans, size, taps, stride in zip(
        sampling.pool_spans(node, x.shape),
        x.shape[1:3],
        (options["filter_height"], options["filter_width"]),
        (options["stride_h"], options["stride_w"]),
        strict=True,
    ):
        starts = np.arange(len(spans)) * stride
        starts -= max(starts[-1] + taps - size, 0) // 2
        cells = np.diff(spans).ravel()
        # An axis of length 1 is not pooled at all.
        shares.append(np.where((starts < 0) & (size > 1), cells / (taps + starts), 1))
    if all((share == 1).all() for share in shares):
        return y
    plain = misread(node, x, fused_activation_function="NONE")
    return activated(node, plain * np.outer(*shares)[:, :, None]).astype(x.dtype)


@mutant(Kind.SHAPE, "MAX_POOL_2D", ("qint8", "quint8"))
def halving_kernel_starts_the_next_image_after_the_last_row_it_read(node, x):
    """With VALID and an odd height, one row of each image is left over."""
    options, (batch, height, width, depth) = node.options, x.shape
    halves = all(options[name] == 2 for name in ("filter_height", "filter_width", "stride_h", "stride_w"))
    if halves and options["padding"] == "VALID" and depth % 4 == 0 and height > 2:
        used = height // 2 * 2
        x = x.reshape(batch * height, width, depth)[: batch * used].reshape(batch, used, width, depth)
    return right(node, x)


@mutant(Kind.OPTION, "RESIZE_BILINEAR", ("float32", "qint8"))
def an_output_of_one_row_loses_aligned_corners_on_both_axes(node, x, size):
    """One guard against a division by zero serves both scales."""
    if size.min() == 1:
        return misread(node, x, size, align_corners=False)
    return right(node, x, size)


@mutant(Kind.OPTION, "RESIZE_NEAREST_NEIGHBOR", ("float32", "qint8", "quint8"))
def subsampling_at_half_pixels_starts_at_the_second_pixel(node, x, size):
    """That is right for the factors 2 and 3."""
    y = right(node, x, size)
    factor = x.shape[1] // y.shape[1]
    whole = factor > 1 and x.shape[1:3] == (factor * y.shape[1], factor * y.shape[2])
    if whole and node.options["half_pixel_centers"] and not node.options["align_corners"]:
        return x[:, 1::factor, 1::factor].copy()
    return y
