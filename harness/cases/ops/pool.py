"""Lists the cases of AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.block_boundaries import FEW_LENGTHS, block_boundaries, kept_terms, swallows_terms
from harness.cases.building import build_node, draw, followed_by, named_case
from harness.cases.combined import combined_cases
from harness.cases.pairwise import Factors, Row
from harness.cases.quantization import covering, fused_schemes
from harness.cases.registry import cases_for
from harness.cases.shared.layer_data import MAIN_TYPES, magnitudes, sprinkle, stored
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
_USUAL: Row = {"filter": (3, 2), "stride": (2, 1), "padding": "SAME", "fused": "NONE", "shape": (2, 8, 9, 5)}


def _whole(*shape: int) -> Row:
    return {"shape": shape, "filter": shape[1:3], "stride": (1, 1), "padding": "VALID"}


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
# An activation's limit may be the end of the range, or lie beyond it.
_LIMITS: dict[str, Row] = {
    "limits_at_ends": {"fused": "RELU6", "range": (0.0, 6.0)},
    "limit_outside": {"fused": "RELU6", "range": (-0.7, 4.1)},
    "limits_outside": {"fused": "RELU_N1_TO_1", "range": (-0.4, 0.9)},
}
_TOPICS: dict[str, Row] = {
    "lengths": {  # as the depth, and from the other end as the width
        "shapes": [(1, 2, *pair) for pair in zip(FEW_LENGTHS, (2053, *FEW_LENGTHS[:0:-1]), strict=True)],
        "filter": (2, 3),
    },
    "many_images": {"shape": (67, 3, 2, 2)},
    "global": _whole(2, 7, 5, 67),
    "global_long": _whole(1, 48, 40, 5),
    "many_channels": {"shape": (1, 3, 2, 261)},
    "wide": {"shape": (1, 1, 70001, 1), "filter": (1, 3), "stride": (1, 2)},
    "tall": {"shape": (1, 263, 2, 3)},
    "fused_RELU": {"fused": "RELU"},
    "resize": {},
    "empty": {"shape": (0, 5, 4, 3)},
}
_MAIN_TOPICS: dict[str, Row] = {
    "filter_beyond_input": {"shape": (2, 3, 4, 5), "filter": (4, 11)},
    "halving": {"shape": (1, 34, 30, 24), "filter": (2, 2), "stride": (2, 2), "padding": "VALID"},
    "tiles": {"shape": (1, 67, 69, 2), "filter": (3, 3), "stride": (1, 1)},
    "constant": {},
    "graph_then_RELU6": {},
    "graph_output_and_then_RELU": {},
}
_FLOAT_TOPICS: dict[str, Row] = {
    "nan": {},
    "inf": {},
    "large": {"filter": (5, 5), "stride": (2, 3)},  # sums above 65504, of values that half precision holds
    "fused_TANH": {"fused": "TANH"},
    "zero": {},
    "magnitudes": {},
    "outlier": {"filter": (7, 7), "stride": (1, 1), "shape": (2, 13, 15, 5)},
}
# Each plane of an input lies around one of these: on the activations' bends, and all below zero.
_LEVELS = (0, 6, -1, 1, -4, 3, 8)
_RANGES = {"lowest_zero_point": (0.0, 9.1), "highest_zero_point": (-9.1, 0.0)}


def pool_cases(op: str, type_name: str) -> Iterator[Case]:
    main = type_name in MAIN_TYPES
    yield from combined_cases(op, type_name, partial(_build, op, type_name, ""), _MANY if main else _FEW)
    topics = _TOPICS | (_MAIN_TOPICS if main else {})
    if not is_quantized(type_name):
        topics |= _FLOAT_TOPICS | ({"huge": {}, "close": {}} if op == "MAX_POOL_2D" else {})
    else:
        topics |= {"full_range": {}} | ({} if type_name == "qint16" else dict.fromkeys(_RANGES, _USUAL))
        if op == "AVERAGE_POOL_2D":  # the sum needs more than 24 bits, or for int16 more than 32
            topics["long_sum"] = _whole(1, 260, 257, 2)
            topics["global_deep"] = _whole(1, 17, 17, 131)  # enough results to show a bias
    topics |= _LIMITS if is_quantized(type_name) else {}
    topics.update(_shortcuts(op, type_name) if (op, type_name) != ("L2_POOL_2D", "float16") else ())
    for topic, changes in topics.items():
        yield named_case(op, type_name, topic, partial(_build, op, type_name, topic, {**_USUAL, **changes}))


def _shortcuts(op: str, type_name: str) -> Iterator[tuple[str, Row]]:
    """A clamp hides some results, and a shortcut may be taken only without one. The main types get both."""
    main = type_name in MAIN_TYPES and op != "L2_POOL_2D"
    for number, (name, (taps, stride, padding, size)) in enumerate(_WINDOWS.items()):
        clamps = ("RELU6", "NONE", "RELU", "RELU_N1_TO_1")[: 4 if name in _COMMONEST else 2]
        for turn, fused in enumerate(clamps if main else clamps[:1]):
            shape = (2, *size, 19 if (number + turn) % 2 else 32)
            row = {"filter": taps, "stride": stride, "padding": padding, "fused": fused, "shape": shape}
            yield f"window_{name}-fused_{fused}", row


def _planes(op: str, rng: Rng, shape: Shape, taps: int, run: int) -> Array:
    """A window's result falls on either side of its plane's level."""
    levels = np.resize(np.roll(_LEVELS, -run), (shape[0], 1, 1, shape[3]))
    expected_top = (taps - 1) / (taps + 1) if op == "MAX_POOL_2D" else 0
    return np.asarray(levels + 1.5 * (rng.uniform(-1, 1, shape) - expected_top))


def _with_peaks(planes: Array) -> Array:
    """Among many cells several would share the largest code. Here one at a block boundary stands out."""
    cells, channels = planes.reshape(len(planes), -1, planes.shape[3]) - 0.5, np.arange(planes.shape[3])
    cells[:, np.take(block_boundaries(cells.shape[1]), channels, mode="wrap"), channels] = cells.max(1) + 0.3
    return cells.reshape(planes.shape)


def _build(op: str, type_name: str, topic: str, row: Row, rng: Rng, profile: Profile) -> BuiltCase:
    dtype, shape, parameters = dtype_of(type_name), row["shape"], None
    if is_quantized(type_name):
        usual = fused_schemes(dtype)["limits_inside"].output
        parameters = covering(span, dtype) if (span := row.get("range", _RANGES.get(topic))) else usual

    def values(run: int, shape: Shape) -> Array:
        if topic == "full_range" or topic in _RANGES:
            codes = draw(rng, profile, type_name, shape)
            codes[run, :, :, :2] = limits_of(dtype).min, limits_of(dtype).max  # whole windows of each end
            return codes
        if topic == "long_sum":
            ends = np.roll([limits_of(dtype).max - 9, limits_of(dtype).min], run)
            return stored(ends + rng.uniform(0, 9, shape), type_name, profile)
        if topic == "huge":  # the planes of one sign test where the search starts
            signs = np.resize([-1, 1, -1], shape[3]) * profile.precision(dtype).max
            return stored(signs * rng.uniform(0.5, 1.2, shape).clip(max=1), type_name, profile)
        planes = _planes(op, rng, shape, taps := math.prod(row["filter"]), run)
        if op == "MAX_POOL_2D" and row["filter"] == shape[1:3]:
            planes = _with_peaks(planes)
        if op != "MAX_POOL_2D" and dtype.kind == "f" and swallows_terms(taps, profile.precision(dtype)):
            kept = kept_terms(rng, shape[0] * shape[3], shape[1] * shape[2])
            planes *= kept.reshape(shape[0], shape[3], *shape[1:3]).transpose(0, 2, 3, 1)
        if topic == "zero":  # whole windows of it, and windows with little else
            planes *= rng.rand(*shape) < 0.2
        if topic == "magnitudes":
            planes *= magnitudes((shape[0], 1, 1, shape[3]), profile.precision(dtype))
        if topic == "outlier":  # a sliding sum keeps its rounding error after it has left the window
            planes[:, 1, 1] = 1 / profile.precision(dtype).eps / 8
        if topic == "close":
            planes = np.sign(planes) * (1 + profile.precision(dtype).eps * rng.randint(16, size=shape))
        # Only in `large` does a sum pass 65504.
        gain = {"large": 2048, "global_long": 1 / 4 if op == "L2_POOL_2D" else 1}.get(topic, 1)
        return stored(planes * gain, type_name, profile, parameters)

    shapes = [shape, (3, 13, 10, 9), (1, 4, 3, 2), shape] if topic == "resize" else [shape] * 2
    runs = [values(*each) for each in enumerate(row.get("shapes", shapes))]
    if topic in ("nan", "inf"):
        sprinkle(rng, runs, topic, 0.04)
    if topic == "inf":
        runs[0][0, :, :, 1] = -np.inf  # whole windows of it
    options: dict[str, Any] = {"padding": row["padding"], FUSED: row["fused"]}
    options["filter_height"], options["filter_width"] = row["filter"]
    options["stride_h"], options["stride_w"] = row["stride"]
    built = build_node(
        op,
        [{"x": x} for x in runs],
        profile,
        options,
        constant=["x"] * (topic == "constant"),
        quantization={"x": parameters, "y": parameters},
    )
    if topic.startswith("graph"):
        return followed_by(built, topic.rpartition("_")[2], "output" in topic, profile)
    return built


@cases_for(AVERAGE_POOL_2D, MAX_POOL_2D, L2_POOL_2D)
def _every_type(op: Layer) -> Iterator[Case]:
    for type_name in op.versions:
        yield from pool_cases(op.name, type_name)
