"""The windows that expectations see. They share no geometry with `windows`, which kernels use."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from harness.model import Array


def patches(
    x: Array,
    padding: str,
    taps: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int] | None = None,
    fill: float = 0,
) -> Array:
    """From (batch, *space, channels) to (batch, *outputs, channels, *taps), with `fill` beyond the edges."""
    for axis, (count, stride, dilation) in enumerate(
        zip(taps, strides, dilations or [1] * len(taps), strict=True), 1
    ):
        places = _places(x.shape[axis], padding, count, stride, dilation)
        edge = np.full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), fill, x.dtype)
        taps_last = (*range(axis + 1), *range(axis + 2, x.ndim + 1), axis + 1)
        x = np.concatenate([x, edge], axis).take(places, axis).transpose(taps_last)
    return x


@lru_cache(maxsize=4)  # a node's runs, and the sums for its bound, all have the same
def _places(length: int, padding: str, count: int, stride: int, dilation: int) -> Array:
    """Gives the position of each tap of each window on one axis, or `length` where it is beyond an edge."""
    offsets, starts = np.arange(count) * dilation, np.arange(0, length, stride)
    if padding == "VALID":
        starts = starts[starts + offsets[-1] < length]
    elif length:  # centre the overhang
        starts = starts - max(starts[-1] + offsets[-1] - (length - 1), 0) // 2
    places = starts[:, None] + offsets
    return np.where((places >= 0) & (places < length), places, length)
