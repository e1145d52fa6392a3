"""Lists the cases of RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR.

`sizes_5x7_10x14` is the input's height and width, and then the output's.

- `ratios`: one image is resized to ten fed sizes.
- `mode_both`: both `align_corners` and `half_pixel_centers` are set.
- `smooth`: pixels are within 15 codes of each other, so that the bound stays near 1 LSB at an odd ratio, and
  truncation shows.
- `long_up`, `long_down`, `wide`: an axis is so long that a scale with too few bits drifts, or an index needs
  more than 16 bits.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import Case, Draw, Fill, Rng, Sample, Tag, fed, fixed, named, one_node, table, tensor
from harness.cases.block_boundaries import FEW_LENGTHS
from harness.cases.extras import constant, not_finite, resized
from harness.cases.fills import magnitudes, ordinary, scattered, times
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import Factor, cases_for, sampler
from harness.cases.shapes import MAIN_TYPES
from harness.model import Array, Shape
from harness.model.graph import is_quantized
from harness.ops.resize import RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR
from harness.ops.shared.layers import Layer

_MODES = ("plain", "align_corners", "half_pixel_centers")
_NEAREST_MODES = (*_MODES, "both")
# The height and width of the input, then of the output.
_FEW_SIZES = (
    ((5, 7), (10, 14)),  # kernels have shortcuts for 2 and 8 times
    ((3, 4), (24, 32)),
    ((7, 13), (18, 6)),  # up and down at once, by no whole ratio
)
_MORE_SIZES = (
    ((5, 3), (9, 9)),  # powers of two with align_corners, so there are exact ties
    ((12, 15), (6, 5)),
    ((17, 11), (7, 8)),
    ((6, 5), (1, 5)),
    ((1, 4), (5, 11)),
)
_MANY: Factors = {"sizes": _FEW_SIZES + _MORE_SIZES, "mode": _MODES, "batch": (1, 2), "channels": (8, 1, 19)}
# Four times, a half, as many pixels in another shape, one pixel from many, and many from one.
_SHORTCUTS: Factors = {
    "sizes": (((3, 2), (12, 8)), ((8, 12), (4, 6)), ((4, 6), (6, 4)), ((5, 6), (1, 1)), ((1, 1), (3, 4)))
}
# The same and more for every type, as sizes that are fed in turn for an input of 4 by 12 pixels.
_RATIOS = ((8, 24), (12, 36), (16, 48), (2, 6), (12, 4), (4, 12), (4, 24), (8, 48), (7, 23), (1, 3))
_FEW: Factors = {"sizes": _FEW_SIZES, "mode": _MODES, "batch": (2,), "channels": (8, 3)}
_PLAIN: Factors = {"sizes": _FEW_SIZES[2:], "mode": _MODES, "batch": (2,), "channels": (3,)}
_IMAGE: Shape = (2, 6, 7, 3)
_FED_SIZES = fed([(15, 10), (10, 15), (4, 21)])  # two have as many elements, so a stale shape fits the buffer


def _smooth(draw: Draw) -> Array:
    """Pixels are so alike that a coordinate's error moves no result, which leaves the rounding to be seen."""
    codes = ordinary(draw)
    return np.asarray(codes[:, :1, :1] & ~np.array(15, codes.dtype) | codes & 15)


def _huge(draw: Draw) -> Array:
    """Each channel has one sign, as a difference of two pixels may overflow honestly."""
    return np.array([1, -1, 1]) * draw.format.max * draw.rng.uniform(0.3, 0.95, draw.shape)


_MAGNITUDES = times(ordinary, lambda draw: magnitudes((draw.shape[0], 1, 1, draw.shape[3]), draw.format))


def _any_size(rng: Rng, row: Row) -> Shape:
    """Draws the input's own size, twice that, or any small one."""
    height, width = row["shape"][1:3]
    small = tuple(rng.randint(1, 13, 2).tolist())
    return ((height, width), (2 * height, 2 * width), small, small)[rng.randint(4)]


_SAMPLED: dict[str, Factor] = {"shape": (_IMAGE, (1, 5, 4, 8), (1, 1, 3, 19)), "size": _any_size}


@sampler(RESIZE_BILINEAR, RESIZE_BILINEAR.versions, {**_SAMPLED, "mode": _MODES})
@sampler(RESIZE_NEAREST_NEIGHBOR, RESIZE_NEAREST_NEIGHBOR.versions, {**_SAMPLED, "mode": _NEAREST_MODES})
def resize(
    op: Layer,
    type_name: str,
    shape: Shape = _IMAGE,
    size: Shape = (15, 10),
    mode: str = "half_pixel_centers",
    fill: Fill = ordinary,
) -> Sample:
    options = {name: mode in (name, "both") for name in _MODES[1:]}
    return one_node(op, {"x": tensor(type_name, shape, fill=fill), "size": fixed(size)}, options)


def _of_row(
    op: Layer, type_name: str, sizes: tuple[Shape, Shape], mode: str, batch: int, channels: int
) -> Sample:
    return resize(op, type_name, (batch, *sizes[0], channels), sizes[1], mode)


@cases_for(RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR)
def resize_cases(op: Layer) -> Iterator[Case]:
    modes = _MODES if op is RESIZE_BILINEAR else _NEAREST_MODES
    for type_name in op.versions:
        sample, main = partial(resize, op, type_name), type_name in MAIN_TYPES
        plain = type_name.startswith(("int", "uint"))
        tables = [_PLAIN] if plain else [_MANY, _SHORTCUTS] if main else [_FEW]
        yield from table(op, type_name, _of_row, *tables)
        samples = {"tall": sample((1, 131, 2, 3), (262, 4))} | ({} if plain else _layouts(op, type_name))
        for mode in modes[-1:] if plain else modes:
            ratios = sample((2, 4, 12, 8 if main else 2), mode=mode).with_tensors(size=fed(_RATIOS))
            samples[f"ratios-mode_{mode}"] = ratios
            if is_quantized(type_name) and op is RESIZE_BILINEAR:
                samples[f"smooth-mode_{mode}"] = sample((2, 6, 7, 11), mode=mode, fill=_smooth)
        if type_name.startswith("float"):
            samples |= not_finite(sample(), "x", places=scattered(0.04))
            samples["huge"] = sample(fill=_huge).tagged(Tag.HUGE)
            samples["magnitudes"] = sample(fill=_MAGNITUDES).tagged(Tag.LARGE, Tag.TINY)
        yield from named(samples)


def _layouts(op: Layer, type_name: str) -> dict[str, Sample]:
    sample = partial(resize, op, type_name)
    samples = {
        "fed_size": sample().with_tensors(size=_FED_SIZES),
        "resize": resized(sample(), x=[_IMAGE, (3, 19, 9, 5), (1, 2, 3, 2), _IMAGE]),
        "many_channels": sample((1, 2, 3, 261), (4, 6)),
        "depths": resized(sample(size=(3, 3)), x=[(9 - n, 2, 2, d) for n, d in enumerate(FEW_LENGTHS)]),
        "large_image": sample((1, 259, 261, 1), (40, 7)),  # over 65,536 pixels
    }
    if type_name != "float16":
        samples |= {
            # A scale with too few bits drifts along these.
            "long_up": sample((1, 3, 7, 1), (4, 300), "plain"),
            "long_down": sample((1, 2, 3000, 1), (3, 2251), "plain"),
            # Not along these: they have the other modes, with a scale of 1/4 or 4.
            "long-mode_align_corners": sample((1, 2, 301, 1), (3, 1201), "align_corners"),
            "long-mode_half_pixel_centers": sample((1, 2, 2400, 1), (4, 600), "half_pixel_centers"),
        }
    if type_name not in MAIN_TYPES:
        return samples
    return samples | {
        "empty": sample((0, 6, 7, 3)),
        "constant": constant(sample()),
        "constant-fed_size": constant(sample(mode="align_corners")).with_tensors(size=_FED_SIZES),
        "same_size": sample((2, 5, 4, 3), (5, 4)),
        "wide": sample((1, 1, 8750, 1), (1, 70000), "plain"),
    }
