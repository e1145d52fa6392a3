"""The cases of the three pools."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial
from harness.cases.pairwise import Factors, Row
from harness.cases.quantization import covering, fused_schemes
from harness.model import Array, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.ops.combined import combined_cases
from harness.ops.elementwise.definition import FUSED
from harness.ops.pooling.data import MAIN_TYPES, sprinkle, stored
from harness.ops.pooling.rules import CLAMPS
from harness.ops.trials import draw, followed_by, named_case, node_trial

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


_TOPICS: dict[str, Row] = {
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
    "constant": {},
    "graph_then_RELU6": {},
    "graph_output_and_then_RELU": {},
}
_FLOAT_TOPICS: dict[str, Row] = {
    "nan": {},
    "inf": {},
    "large": {"filter": (5, 5), "stride": (2, 3)},  # sums above 65504, of values that half precision holds
    "fused_TANH": {"fused": "TANH"},
}
# Each plane of an input lies around one of these: on the activations' bends, and all below zero.
_LEVELS = (0, 6, -1, 1, -4, 3, 8)
_RANGES = {"lowest_zero_point": (0.0, 9.1), "highest_zero_point": (-9.1, 0.0)}


def pool_cases(op: str, type_name: str) -> Iterator[Case]:
    main = type_name in MAIN_TYPES
    yield from combined_cases(op, type_name, partial(_trial, op, type_name, ""), _MANY if main else _FEW)
    topics = _TOPICS | (_MAIN_TOPICS if main else {})
    if not is_quantized(type_name):
        topics |= _FLOAT_TOPICS | ({"huge": {}} if op == "MAX_POOL_2D" else {})
    else:
        topics |= {"full_range": {}} | ({} if type_name == "qint16" else dict.fromkeys(_RANGES, _USUAL))
        if op == "AVERAGE_POOL_2D":  # the sum needs more than 24 bits, or for int16 more than 32
            topics["long_sum"] = _whole(1, 260, 257, 2)
    for topic, changes in topics.items():
        yield named_case(op, type_name, topic, partial(_trial, op, type_name, topic, {**_USUAL, **changes}))


def _planes(op: str, rng: Rng, shape: Shape, taps: int, run: int) -> Array:
    """A window's result falls on either side of its plane's level."""
    levels = np.resize(np.roll(_LEVELS, -run), (shape[0], 1, 1, shape[3]))
    expected_top = (taps - 1) / (taps + 1) if op == "MAX_POOL_2D" else 0
    return np.asarray(levels + 1.5 * (rng.uniform(-1, 1, shape) - expected_top))


def _trial(op: str, type_name: str, topic: str, row: Row, rng: Rng, profile: Profile) -> Trial:
    dtype, shape, parameters = dtype_of(type_name), row["shape"], None
    if is_quantized(type_name):
        usual = fused_schemes(dtype)["limits_inside"].output
        parameters = covering(_RANGES[topic], dtype) if topic in _RANGES else usual

    def values(run: int, shape: Shape) -> Array:
        if topic == "full_range" or topic in _RANGES:
            return draw(rng, profile, type_name, shape)
        if topic == "long_sum":
            ends = np.roll([np.iinfo(dtype).max - 9, np.iinfo(dtype).min], run)
            return stored(ends + rng.uniform(0, 9, shape), type_name, profile)
        if topic == "huge":  # the planes of one sign test where the search starts
            signs = np.resize([-1, 1, -1], shape[3]) * profile.precision(dtype).max
            return stored(signs * rng.uniform(0.5, 1.2, shape).clip(max=1), type_name, profile)
        planes = _planes(op, rng, shape, math.prod(row["filter"]), run)
        # Only in `large` does a sum pass 65504.
        gain = {"large": 2048, "global_long": 1 / 4 if op == "L2_POOL_2D" else 1}.get(topic, 1)
        return stored(planes * gain, type_name, profile, parameters)

    shapes = [shape, (3, 13, 10, 9), (1, 4, 3, 2), shape] if topic == "resize" else [shape] * 2
    runs = [values(*each) for each in enumerate(shapes)]
    if topic in ("nan", "inf"):
        sprinkle(rng, runs, topic, 0.04)
    if topic == "inf":
        runs[0][0, :, :, 1] = -np.inf  # whole windows of it
    options: dict[str, Any] = {"padding": row["padding"], FUSED: row["fused"]}
    options["filter_height"], options["filter_width"] = row["filter"]
    options["stride_h"], options["stride_w"] = row["stride"]
    trial = node_trial(
        op,
        [{"x": x} for x in runs],
        profile,
        options,
        constant=["x"] * (topic == "constant"),
        quantization={"x": parameters, "y": parameters},
    )
    if topic.startswith("graph"):
        return followed_by(trial, topic.rpartition("_")[2], "output" in topic, profile)
    return trial
