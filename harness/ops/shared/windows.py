"""Where a sliding window stands, for output shapes and for kernels. Expectations use `sliding` instead."""

from typing import NamedTuple

from harness.errors import InvalidModel


class Slide(NamedTuple):
    """Along one axis, tap t of output o reads the input at o * stride + t * dilation - before."""

    size: int  # of the input
    taps: int
    stride: int
    dilation: int
    before: int
    outputs: int


def slide(padding: str, size: int, taps: int, stride: int, dilation: int = 1) -> Slide:
    """SAME puts the odd cell of padding behind."""
    if min(taps, stride, dilation) < 1:
        raise InvalidModel(
            f"the filter size {taps}, stride {stride} and dilation {dilation} must all be at least 1"
        )
    reach = (taps - 1) * dilation + 1
    outputs = max((size + stride - (1 if padding == "SAME" else reach)) // stride, 0)
    return Slide(size, taps, stride, dilation, max((outputs - 1) * stride + reach - size, 0) // 2, outputs)
