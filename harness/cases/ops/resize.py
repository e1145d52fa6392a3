"""Lists the cases of RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.block_boundaries import FEW_LENGTHS
from harness.cases.building import NamedFeed, build_node, draw, named_case, one_scale
from harness.cases.combined import combined_cases
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for
from harness.cases.shared.layer_data import MAIN_TYPES, magnitudes, sprinkle, stored
from harness.model import Array, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.ops.resize import RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR
from harness.ops.shared.layers import Layer

_MODES = ("plain", "align_corners", "half_pixel_centers")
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
_USUAL: Row = {"sizes": ((6, 7), (15, 10)), "mode": "half_pixel_centers", "batch": 2, "channels": 3}
_TOPICS: dict[str, Row] = {
    "fed_size": {},
    "resize": {},
    "many_channels": {"sizes": ((2, 3), (4, 6)), "batch": 1, "channels": 261},
    "depths": {"sizes": ((2, 2), (3, 3)), "shapes": [(9 - n, 2, 2, d) for n, d in enumerate(FEW_LENGTHS)]},
    "large_image": {"sizes": ((259, 261), (40, 7)), "batch": 1, "channels": 1},  # over 65,536 pixels
    "tall": {"sizes": ((131, 2), (262, 4)), "batch": 1},
}
_THIN: Row = {"mode": "plain", "batch": 1, "channels": 1}
# A scale with too few bits drifts along these.
_LONG_TOPICS: dict[str, Row] = {
    "long_up": {**_THIN, "sizes": ((3, 7), (4, 300))},
    "long_down": {**_THIN, "sizes": ((2, 3000), (3, 2251))},
    # Not along these: they have the other modes, with a scale of 1/4 or 4.
    "long-mode_align_corners": {**_THIN, "sizes": ((2, 301), (3, 1201)), "mode": "align_corners"},
    "long-mode_half_pixel_centers": {**_THIN, "sizes": ((2, 2400), (4, 600)), "mode": "half_pixel_centers"},
}
_MAIN_TOPICS: dict[str, Row] = {
    "empty": {"batch": 0},
    "constant": {},
    "constant-fed_size": {"mode": "align_corners"},
    "same_size": {"sizes": ((5, 4), (5, 4))},
    "wide": {**_THIN, "sizes": ((1, 8750), (1, 70000))},
}


def resize_cases(op: str, type_name: str) -> Iterator[Case]:
    main, build = type_name in MAIN_TYPES, partial(_build, op, type_name)
    modes = (*_MODES, "both") if op == "RESIZE_NEAREST_NEIGHBOR" else _MODES
    plain = type_name.startswith(("int", "uint"))
    for mode in modes[-1:] if plain else modes:
        row = {"sizes": ((4, 12), _RATIOS[0]), "mode": mode, "batch": 2, "channels": 8 if main else 2}
        yield named_case(op, type_name, f"ratios-mode_{mode}", partial(build, "ratios", row))
    if plain:
        yield from combined_cases(op, type_name, partial(build, ""), _PLAIN)
        yield named_case(op, type_name, "tall", partial(build, "", {**_USUAL, **_TOPICS["tall"]}))
        return
    yield from combined_cases(op, type_name, partial(build, ""), *((_MANY, _SHORTCUTS) if main else [_FEW]))
    if is_quantized(type_name) and op == "RESIZE_BILINEAR":
        for mode in modes:
            row = {**_USUAL, "mode": mode, "channels": 11}
            yield named_case(op, type_name, f"smooth-mode_{mode}", partial(build, "smooth", row))
    topics = _TOPICS | (_LONG_TOPICS if type_name != "float16" else {}) | (_MAIN_TOPICS if main else {})
    if not is_quantized(type_name):
        topics |= dict.fromkeys(("nan", "inf", "huge", "magnitudes"), _USUAL)
    for topic, changes in topics.items():
        yield named_case(op, type_name, topic, partial(build, topic, {**_USUAL, **changes}))


def _smooth(codes: Array) -> Array:
    """Pixels so alike that a coordinate's error moves no result, which leaves the rounding to be seen."""
    return np.asarray(codes[:, :1, :1] & ~np.array(15, codes.dtype) | codes & 15)


def _build(op: str, type_name: str, topic: str, row: Row, rng: Rng, profile: Profile) -> BuiltCase:
    source, size = row["sizes"]
    shape: Shape = (row["batch"], *source, row["channels"])
    shapes = [shape, (3, 19, 9, 5), (1, 2, 3, 2), shape] if topic == "resize" else [shape] * 2
    shapes, fed = row.get("shapes", shapes), topic.endswith(("fed_size", "ratios"))
    # The second has as many elements as the first, so that a stale shape fits the buffer.
    sizes = [size, size[::-1], (4, 21)] if fed else [size] * len(shapes)
    sizes = list(_RATIOS) if topic == "ratios" else sizes
    runs = [draw(rng, profile, type_name, each) for each in ([shape] * len(sizes) if fed else shapes)]
    if topic == "smooth":
        runs = [_smooth(x) for x in runs]
    if topic == "magnitudes":
        gains = magnitudes((shape[0], 1, 1, shape[3]), profile.precision(dtype_of(type_name)))
        runs = [stored(x * gains, type_name, profile) for x in runs]
    if topic in ("nan", "inf"):
        sprinkle(rng, runs, topic, 0.04)
    if topic == "huge":  # one sign in each channel, as a difference of two pixels may overflow honestly
        top = np.array([1, -1, 1]) * profile.precision(dtype_of(type_name)).max
        runs = [stored(top * rng.uniform(0.3, 0.95, shape), type_name, profile) for _ in runs]
    feeds: list[NamedFeed] = [
        {"x": x, "size": np.array(to, np.int32)} for x, to in zip(runs, sizes, strict=True)
    ]
    return build_node(
        op,
        feeds,
        profile,
        {name: row["mode"] in (name, "both") for name in _MODES[1:]},
        constant=["x"] * topic.startswith("constant"),
        quantization=one_scale(type_name, "x", "y"),
        fed=["size"] * fed,
    )


@cases_for(RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR)
def _every_type(op: Layer) -> Iterator[Case]:
    for type_name in op.versions:
        yield from resize_cases(op.name, type_name)
