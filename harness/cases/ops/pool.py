"""Lists the cases of AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D.

`filter_2x5` and `stride_1x3` give the height first.

- `global`, `global_long`, `long_sum`: there is one window of 35, 1,920 or 66,820 cells.
- `window_`: a window that kernels have a shortcut for, or a near miss of one. `2x3_by_2` has the stride 2.
- `limits_at_ends`, `limit_outside`, `limits_outside`: an activation's limits are at the ends of a quantized
  range, or beyond them.
- `outlier`: one pixel of 2^20 (128 in half precision) lies under overlapping windows. A sliding sum keeps its
  rounding error after it has left the window.
- `magnitudes`, `close`: planes are scaled by 2^-50 to 2^50, or hold neighbouring floats.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from harness.cases import Case, Draw, Fill, Sample, Tag, case_of, named, one_node, table, tensor
from harness.cases.block_boundaries import FEW_LENGTHS, block_boundaries, kept_terms, swallows_terms
from harness.cases.extras import Special, constant, followed_by, not_finite, resized, with_special
from harness.cases.fast_paths import FAST_PATH
from harness.cases.fills import magnitudes, ordinary, scattered, times
from harness.cases.pairwise import Factors, Row
from harness.cases.quantization import Range, covering, past_the_limits
from harness.cases.registry import cases_for, sampler
from harness.cases.shapes import IMAGE_FACTORS, MAIN_TYPES
from harness.cases.shared.index_width import (
    BEYOND_16_BITS,
)
from harness.model import Array, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.model.limits import limits_of
from harness.ops.pool import AVERAGE_POOL_2D, CLAMPS, L2_POOL_2D, MAX_POOL_2D
from harness.ops.record import FUSED
from harness.ops.shared.layers import Layer

_MANY: Factors = {
    "filter": ((3, 3), (2, 2), (1, 1), (2, 5), (7, 4)),
    "stride": ((1, 1), (2, 2), (1, 3), (5, 4)),
    "padding": ("SAME", "VALID"),
    "fused": CLAMPS,
    "shape": ((1, 8, 8, 4), (2, 9, 13, 3), (3, 12, 7, 1), (1, 11, 10, 35)),
}
_FEW: Factors = {
    "filter": ((3, 3), (2, 5)),
    "stride": ((2, 2), (1, 3)),
    "padding": ("SAME", "VALID"),
    "fused": ("NONE", "RELU6", "RELU_N1_TO_1"),
    "shape": ((2, 9, 13, 3), (1, 8, 10, 19)),
}
# The values on which kernels choose their code.
_PATHS: Factors = {
    "filter": ((2, 2), (3, 3), (1, 2)),
    "depth": (1, 3, 4, 8, 16, 17),
    "stride": ((1, 1), (2, 2)),
    "padding": ("SAME", "VALID"),
    **IMAGE_FACTORS,
    "fused": ("NONE", "RELU6"),
}
_FEWER_PATHS: Factors = {**_PATHS, "filter": ((2, 2), (3, 3)), "depth": (3, 8, 16)}
_IMAGE: Shape = (2, 8, 9, 5)
_FILTER: Shape = (3, 2)
# Windows for which kernels have code of their own, and near misses of those: the filter, the stride, the
# padding, and the input's height and width.
_WINDOWS = {
    "1x1": ((1, 1), (1, 1), "VALID", (4, 5)),
    "1x1_by_2": ((1, 1), (2, 2), "SAME", (6, 5)),
    "2x2": ((2, 2), (1, 1), "SAME", (4, 5)),
    "2x2_by_2": ((2, 2), (2, 2), "VALID", (6, 8)),
    "2x2_by_2_padded": ((2, 2), (2, 2), "SAME", (5, 7)),
    "2x3_by_2": ((2, 3), (2, 2), "SAME", (6, 7)),
    "3x2_by_2": ((3, 2), (2, 2), "VALID", (8, 7)),
    "3x3": ((3, 3), (1, 1), "SAME", (4, 5)),
    "3x3_by_2": ((3, 3), (2, 2), "VALID", (7, 8)),
    "3x3_by_2_padded": ((3, 3), (2, 2), "SAME", (6, 6)),
    "4x4_by_4": ((4, 4), (4, 4), "VALID", (8, 9)),
    "one_row": ((1, 6), (1, 1), "VALID", (5, 6)),
    "one_column": ((5, 1), (2, 1), "SAME", (9, 1)),
    "global": ((7, 7), (7, 7), "VALID", (7, 7)),
    "almost_global": ((4, 3), (4, 3), "VALID", (6, 5)),
    "global_padded": ((4, 5), (1, 1), "SAME", (4, 5)),
    "9x11": ((9, 11), (3, 4), "SAME", (10, 13)),
}
_COMMONEST = ("2x2_by_2", "3x3_by_2_padded", "global")
# Each plane of an input lies around one of these: on the activations' bends, and all below zero.
_LEVELS = (0, 6, -1, 1, -4, 3, 8)


def _planes(op: Layer, window: Shape, draw: Draw) -> Array:
    """A window's result falls on either side of its plane's level."""
    (batch, height, width, depth), taps, parameters = draw.shape, math.prod(window), draw.quantization
    expected_top = (taps - 1) / (taps + 1) if op is MAX_POOL_2D else 0
    levels = np.resize(np.roll(_LEVELS, -draw.run), (batch, 1, 1, depth))
    planes: Array = levels + 1.5 * (draw.rng.uniform(-1, 1, draw.shape) - expected_top)
    if op is MAX_POOL_2D and window == (height, width):
        planes = _with_peaks(planes)
    if op is not MAX_POOL_2D and not parameters and swallows_terms(taps, draw.format):
        kept = kept_terms(draw, batch * depth, height * width)
        planes *= kept.reshape(batch, depth, height, width).transpose(0, 2, 3, 1)
    return planes / parameters.scale + parameters.zero_point if parameters else planes


def _with_peaks(planes: Array) -> Array:
    """Among many cells several would share the largest code. Here one at a block boundary stands out."""
    cells, channels = planes.reshape(len(planes), -1, planes.shape[3]) - 0.5, np.arange(planes.shape[3])
    cells[:, np.take(block_boundaries(cells.shape[1]), channels, mode="wrap"), channels] = cells.max(1) + 0.3
    return cells.reshape(planes.shape)


def _with_outlier(planes: Fill, draw: Draw) -> Array:
    """A sliding sum keeps its rounding error after the outlier has left the window."""
    x = planes(draw)
    x[:, 1, 1] = 1 / draw.format.eps / 8
    return x


def _close(planes: Fill, draw: Draw) -> Array:
    return np.asarray(np.sign(planes(draw)) * (1 + draw.format.eps * draw.rng.randint(16, size=draw.shape)))


def _huge(draw: Draw) -> Array:
    """The planes of one sign test where the search starts."""
    signs = np.resize([-1, 1, -1], draw.shape[3])
    return np.asarray(signs * draw.format.max * draw.rng.uniform(0.5, 1.2, draw.shape).clip(max=1))


def _one_plane(draw: Draw) -> Array:
    """Chooses whole windows, in the first run."""
    return np.arange(1, 0 if draw.run else math.prod(draw.shape[1:]), draw.shape[3])


def _all_codes(draw: Draw) -> Array:
    """There are whole windows of each end of the range."""
    codes = ordinary(draw)
    codes[draw.run, :, :, :2] = limits_of(draw.dtype).min, limits_of(draw.dtype).max
    return codes


def _end_codes(draw: Draw) -> Array:
    low, high, *_ = limits_of(draw.dtype)
    return np.roll([high - 9, low], draw.run) + draw.rng.uniform(0, 9, draw.shape)


def _has_a_window(row: Row) -> bool:
    return row["padding"] == "SAME" or all(np.less_equal(row["filter"], row["shape"][1:3]))


@sampler(AVERAGE_POOL_2D, AVERAGE_POOL_2D.versions, _MANY, _has_a_window)
@sampler(MAX_POOL_2D, MAX_POOL_2D.versions, _MANY, _has_a_window)
@sampler(L2_POOL_2D, L2_POOL_2D.versions, _MANY, _has_a_window)
def pool(
    op: Layer,
    type_name: str,
    shape: Shape = _IMAGE,
    filter: Shape = _FILTER,
    stride: Shape = (2, 1),
    padding: str = "SAME",
    fused: str = "NONE",
    fill: Fill | None = None,
    span: Range | None = None,
) -> Sample:
    """`span` is the range of a quantized type. By default it reaches past the activations' limits."""
    dtype, parameters = dtype_of(type_name), None
    if is_quantized(type_name):
        parameters = covering(span, dtype) if span else past_the_limits(dtype)
    x = tensor(type_name, shape, fill=fill or partial(_planes, op, filter), quantization=parameters)
    sizes = zip(("filter_height", "filter_width", "stride_h", "stride_w"), filter + stride, strict=True)
    return one_node(op, {"x": x}, {"padding": padding, FUSED: fused, **dict(sizes)})


def _whole(op: Layer, type_name: str, shape: Shape, fill: Fill | None = None) -> Sample:
    return pool(op, type_name, shape, shape[1:3], (1, 1), "VALID", fill=fill)


@cases_for(AVERAGE_POOL_2D, MAX_POOL_2D, L2_POOL_2D)
def pool_cases(op: Layer) -> Iterator[Case]:
    for type_name in op.versions:
        yield from table(op, type_name, pool, _MANY if type_name in MAIN_TYPES else _FEW)
        yield from named(_layouts(op, type_name))
        yield from named(_quantized(op, type_name) if is_quantized(type_name) else _floats(op, type_name))
        if op is not L2_POOL_2D or type_name != "float16":
            yield from _shortcuts(op, type_name)
        if type_name in MAIN_TYPES and op is not L2_POOL_2D:
            yield from table(op, type_name, _on_images, _PATHS, prefix=FAST_PATH, strength=4)
        elif type_name != "float16":
            yield from table(op, type_name, _on_images, _FEWER_PATHS, prefix=FAST_PATH, strength=3)


def _on_images(
    op: Layer, type_name: str, batch: int, height: int, width: int, depth: int, **row: Any
) -> Sample:
    return pool(op, type_name, (batch, height, width, depth), **row)


def _layouts(op: Layer, type_name: str) -> dict[str, Sample]:
    sample, usual = partial(pool, op, type_name), pool(op, type_name)
    # Each length is the depth, and from the other end the width.
    lengths = [(1, 2, *pair) for pair in zip(FEW_LENGTHS, (2053, *FEW_LENGTHS[:0:-1]), strict=True)]
    # Only in `large` does a sum pass 65504.
    small = times(partial(_planes, op, (48, 40)), 1 / 4) if op is L2_POOL_2D else None
    samples = {
        "lengths": resized(sample(filter=(2, 3)), x=lengths),
        "many_images": sample((67, 3, 2, 2)),
        "global": _whole(op, type_name, (2, 7, 5, 67)),
        "global_long": _whole(op, type_name, (1, 48, 40, 5), small),
        "many_channels": sample((1, 3, 2, 261)),
        "wide": sample((1, 1, 70001, 1), (1, 3), (1, 2)),
        "tall": sample((1, 263, 2, 3)),
        "fused_RELU": sample(fused="RELU"),
        "resize": resized(usual, x=[_IMAGE, (3, 13, 10, 9), (1, 4, 3, 2), _IMAGE]),
        "empty": sample((0, 5, 4, 3)),
    }
    if type_name not in MAIN_TYPES:
        return samples
    return samples | {
        "filter_beyond_input": sample((2, 3, 4, 5), (4, 11)),
        "halving": sample((1, 34, 30, 24), (2, 2), (2, 2), "VALID"),
        BEYOND_16_BITS: sample((2, 67, 69, 15), (3, 3), (4, 4)),
        "tiles": sample((1, 67, 69, 2), (3, 3), (1, 1)),
        "constant": constant(usual),
        "graph_then_RELU6": followed_by(usual, "RELU6"),
        "graph_output_and_then_RELU": followed_by(usual, "RELU", tapped=True),
    }


def _floats(op: Layer, type_name: str) -> dict[str, Sample]:
    sample, planes = partial(pool, op, type_name), partial(_planes, op, _FILTER)
    # Whole windows are zero, and others have little else.
    zeros = times(planes, lambda draw: draw.rng.rand(*draw.shape) < 0.2)
    outlier = partial(_with_outlier, partial(_planes, op, (7, 7)))
    scaled = times(planes, lambda draw: magnitudes((draw.shape[0], 1, 1, draw.shape[3]), draw.format))
    large = times(partial(_planes, op, (5, 5)), 2048)  # sums above 65504, of values that half precision holds
    samples = not_finite(sample(), "x", places=scattered(0.04))
    samples |= {
        "inf": with_special(samples["inf"], Special(Tag.INF, lambda _: (-np.inf,)), "x", places=_one_plane),
        "large": sample(_IMAGE, (5, 5), (2, 3), fill=large).tagged(Tag.LARGE),
        "fused_TANH": sample(fused="TANH"),
        "zero": sample(fill=zeros).tagged(Tag.ZERO),
        "magnitudes": sample(fill=scaled).tagged(Tag.LARGE, Tag.TINY),
        "outlier": sample((2, 13, 15, 5), (7, 7), (1, 1), fill=outlier).tagged(Tag.LARGE),
    }
    if op is MAX_POOL_2D:
        samples["huge"] = sample(fill=_huge).tagged(Tag.HUGE)
        samples["close"] = sample(fill=partial(_close, planes))
    return samples


def _quantized(op: Layer, type_name: str) -> dict[str, Sample]:
    sample = partial(pool, op, type_name)
    samples = {
        "full_range": sample(fill=_all_codes),
        # An activation's limit may be the end of the range, or lie beyond it.
        "limits_at_ends": sample(fused="RELU6", span=(0.0, 6.0)),
        "limit_outside": sample(fused="RELU6", span=(-0.7, 4.1)),
        "limits_outside": sample(fused="RELU_N1_TO_1", span=(-0.4, 0.9)),
    }
    if type_name != "qint16":
        samples["lowest_zero_point"] = sample(fill=_all_codes, span=(0.0, 9.1))
        samples["highest_zero_point"] = sample(fill=_all_codes, span=(-9.1, 0.0))
    if op is AVERAGE_POOL_2D:  # the sum needs more than 24 bits, or for int16 more than 32
        samples["long_sum"] = _whole(op, type_name, (1, 260, 257, 2), _end_codes)
        samples["global_deep"] = _whole(op, type_name, (1, 17, 17, 131))  # enough results to show a bias
    return samples


def _shortcuts(op: Layer, type_name: str) -> Iterator[Case]:
    """A clamp hides some results, and a shortcut may be taken only without one. The main types get both."""
    main = type_name in MAIN_TYPES and op is not L2_POOL_2D
    for number, (name, (taps, stride, padding, size)) in enumerate(_WINDOWS.items()):
        clamps = ("RELU6", "NONE", "RELU", "RELU_N1_TO_1")[: 4 if name in _COMMONEST else 2]
        for turn, fused in enumerate(clamps if main else clamps[:1]):
            shape = (2, *size, 19 if (number + turn) % 2 else 32)
            sample = pool(op, type_name, shape, taps, stride, padding, fused)
            yield case_of(f"window_{name}-fused_{fused}", sample)
