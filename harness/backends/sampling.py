"""Which pixels the pools and resizes read, and the kernel of the resize that only copies them."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from harness.delegate import Kernel, KernelBackend
from harness.delegate.kernels import ANY_TYPE
from harness.model import Array, Operation, Shape
from harness.ops import OPERATORS
from harness.ops.pool import pool_slides
from harness.ops.shared.windows import Slide, slide

POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")  # a kernel may go by the position in this
SMALLEST_NORM = float(np.float32(1e-6))
_f32 = np.float32


def filling(node: Operation, empty: Callable[[Shape, Any], Any], fill: Callable[[Any, Any], Any]) -> Kernel:
    """A kernel from `fill(x, out)`. That never sees an empty output, whose other sizes could be anything."""

    def kernel(x: Any, *_: Any) -> Any:
        (shape,) = OPERATORS[node.op].output_shapes(node, [x.shape])
        out = empty(shape, node.output.dtype)
        if out.size:
            fill(x, out)
        return out

    return kernel


@lru_cache(maxsize=32)
def _spans(along: Slide) -> Array:
    starts = np.arange(along.outputs, dtype=np.int64) * along.stride - along.before
    return np.stack([starts, starts + along.taps], 1).clip(0, along.size)


def pool_spans(node: Operation, shape: Shape) -> tuple[Array, Array]:
    """A row (start, stop) within the input for each output row, then the same for the columns."""
    down, across = pool_slides(node, shape)
    return _spans(down), _spans(across)


def channel_spans(node: Operation, channels: int) -> Array:
    """The same for each channel of LOCAL_RESPONSE_NORMALIZATION."""
    return _spans(slide("SAME", channels, 2 * node.options["radius"] + 1, 1))


def _ratio(size: int, outputs: int, aligned: bool) -> tuple[int, int]:
    return (size - 1, outputs - 1) if aligned and outputs > 1 else (size, outputs)


def _in_float32(size: int, outputs: int, aligned: bool, centred: bool) -> Array:
    """Each output's index or centre times the scale, rounded as TFLite does."""
    above, below = _ratio(size, outputs, aligned)
    return np.asarray((np.arange(outputs).astype(_f32) + _f32(centred / 2)) * (_f32(above) / _f32(below)))


@lru_cache(maxsize=32)
def _taps(size: int, outputs: int, aligned: bool, centred: bool, type_name: str) -> tuple[Array, Array]:
    above, below = _ratio(size, outputs, aligned)
    at = (np.arange(outputs) + centred / 2) * above / below - centred / 2
    if type_name == "quint8":
        at = (_in_float32(size, outputs, aligned, centred) - _f32(centred / 2)).astype(np.float64)
    elif type_name in ("qint8", "qint16"):
        # TFLite's scale has 10 bits behind the point. On a long axis that drifts to other pixels altogether.
        step = (1024 * above + below // 2) // below
        coarse = (np.arange(outputs) * step + (step // 2 - 512) * centred) / 1024
        at = coarse if abs(coarse[-1] - at[-1]) < 0.5 else at
    pixels = np.stack([np.floor(at), np.ceil(at)], 1).clip(0, size - 1)
    # Beyond an edge both pixels are the same, and the weight matters only to uint8's rounding.
    weights = at - pixels[:, 0] if type_name == "quint8" else at.clip(0, size - 1) - pixels[:, 0]
    return pixels.astype(np.int64), weights


def bilinear_taps(node: Operation, shape: Shape, resized: Shape) -> tuple[Array, Array, Array, Array]:
    """The two input rows of each output row, and the second one's weight; then the same for the columns."""
    mode = node.options["align_corners"], node.options["half_pixel_centers"], node.type
    return *_taps(shape[1], resized[1], *mode), *_taps(shape[2], resized[2], *mode)


@lru_cache(maxsize=32)
def _closest(size: int, outputs: int, aligned: bool, centred: bool) -> Array:
    at = _in_float32(size, outputs, aligned, centred).astype(np.float64) + aligned / 2
    return np.minimum(at.astype(np.int64), size - 1)


def nearest_taps(node: Operation, shape: Shape, resized: Shape) -> tuple[Array, Array]:
    """The input row of each output row, then the same for the columns."""
    mode = node.options["align_corners"], node.options["half_pixel_centers"]
    return _closest(shape[1], resized[1], *mode), _closest(shape[2], resized[2], *mode)


def _nearest(backend: KernelBackend, node: Operation) -> Kernel:
    @lru_cache(maxsize=1)
    def pixels(shape: Shape, resized: Shape) -> Any:
        rows, columns = nearest_taps(node, shape, resized)
        return backend.to_device(rows[:, None] * shape[2] + columns)

    def kernel(x: Any, _: Any) -> Any:
        (resized,) = OPERATORS[node.op].output_shapes(node, [x.shape])
        if 0 in resized:
            return backend.xp.empty(resized, x.dtype)
        return backend.xp.take(x.reshape(x.shape[0], -1, x.shape[3]), pixels(x.shape, resized), axis=1)

    return kernel


def add_to(backend: type[KernelBackend]) -> None:
    backend.prepare("RESIZE_NEAREST_NEIGHBOR", ANY_TYPE)(_nearest)
