"""Builds the cases of the operators whose results each depend on a whole row."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.block_boundaries import FEW_LENGTHS, LENGTHS
from harness.cases.building import build_node, named_case, option_label, successive
from harness.cases.combined import combined_cases
from harness.cases.pairwise import Factors, Row
from harness.cases.shared import row_data
from harness.cases.shared.layer_data import MAIN_TYPES, sprinkle, stored
from harness.model import Array, Quantization, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.model.limits import limits_of
from harness.ops.shared.layers import FIXED_OUTPUTS

_FEW_SHAPES: tuple[Shape, ...] = ((127,), (9, 10), (2, 3, 5), (2, 3, 5, 7))
_MANY_SHAPES = (
    *_FEW_SHAPES,
    (33, 2),
    (5, 1),
    (4, 4, 4),
    (1, 4, 6, 16),
    (2, 3, 1, 4, 5),
    (2, 2, 3, 1, 2, 2, 3),
)
_USUAL_SHAPE = (40, 19)
_SHAPES: dict[str, Shape] = {
    "empty": (0, 5),
    "long": (4, 1001),
    "very_long": (1, 70001),
    "many_rows": (8200, 3),
    "flat_500": (3, 500),
    "flat_600": (3, 600),
    "flat_5000": (3, 5000),
    **dict.fromkeys(("nan", "inf", "minus_inf"), (40, 67)),  # whole vectors and a tail
    "large": (108, 19),
    "lengths": (6, 1),
    "seams": (7, 2053),
    "far_seam": (1, 65541),
    "steep": (21, 1031),
    "full_range": (3, 1100),
    "several_rows": (263, 5),
}
# The scale of an 8-bit input. An int16 one has the same range.
_SCALES = {
    "narrow_input": 0.0047,
    "wide_input": 0.83,
    "power_of_two": 2.0**-3,
    "unit_input": 1.13,
    "coarse_input": 5.9,
    "finest_input": 2.0**-30,
    "coarsest_input": 1000.0,
}
_ZERO_POINTS = {"lowest_zero_point": 0, "highest_zero_point": 255}  # counted from the type's lowest value


def _topics(op: str, type_name: str) -> list[str]:
    topics, is_norm = ["resize", "empty", "long", "lengths", "seams"], op == "L2_NORMALIZATION"
    topics += (
        ["constant", "very_long", "many_rows", "far_seam"] if type_name in MAIN_TYPES else ["several_rows"]
    )
    if not is_quantized(type_name):
        hazards = (
            ["zero", "tiny", "magnitudes"]
            if is_norm
            else ["minus_inf", "huge", "underflow", "flat_600", "steep"]
        )
        return [*topics, "nan", "inf", "large", *hazards]
    if is_norm:
        return [*topics, "zero", "sparse", "flat_5000", "full_range", *_ZERO_POINTS]
    extremes = ["flat_500", *_SCALES] if type_name != "quint8" else list(_SCALES)[:-2]
    return [*topics, "flat_600", "flat_5000", *extremes, *(_ZERO_POINTS if type_name != "qint16" else ())]


def row_cases(op: str, type_name: str) -> Iterator[Case]:
    build, main = partial(build_rows, op, type_name, type_name), type_name in MAIN_TYPES
    table: Factors = {"shape": _MANY_SHAPES if main else _FEW_SHAPES}
    if op == "SOFTMAX":
        table = {**table, "beta": (1.0, 0.3, 2.5) if type_name == "float32" else (1.0, 0.3)}
    yield from combined_cases(op, type_name, partial(build, ""), table)
    usual: Row = {"beta": 1.0} if op == "SOFTMAX" else {}
    for topic in _topics(op, type_name):
        yield named_case(op, type_name, topic, partial(build, topic, usual))
    if op == "SOFTMAX" and type_name == "float32":
        yield named_case(op, type_name, "negative_beta", partial(build, "", {"beta": -0.7}))
    if op == "SOFTMAX":
        # Whichever element beta makes the largest must be taken off. A quantized beta scales a table.
        quantized = (("lengths", 0.3), ("", 2.5), ("", 0.02), ("narrow_input", 11.0))
        floating = (("lengths", 0.3), ("", 0.0), ("underflow", -0.7), ("large", 2.5), ("minus_inf", 0.3))
        for topic, beta in quantized if is_quantized(type_name) else floating:
            name = f"{topic or 'values'}-{option_label('beta', beta)}"
            yield named_case(op, type_name, name, partial(build, topic, {"beta": beta}))
    if op == "SOFTMAX" and type_name in ("qint8", "quint8"):
        build = partial(build_rows, op, type_name, "qint16")
        table = {"shape": ((33, 2), (2, 3, 19)), "beta": (1.0, 0.3)}
        yield from combined_cases(op, type_name, partial(build, ""), table, topic="to_qint16")
        for topic in ("lengths", "long", "flat_600", "wide_input") if main else ("lengths",):
            yield named_case(op, type_name, f"to_qint16-{topic}", partial(build, topic, usual))


def build_rows(
    op: str, type_name: str, result: str, topic: str, row: Row, rng: Rng, profile: Profile
) -> BuiltCase:
    dtype, shape = dtype_of(type_name), row.get("shape", _SHAPES.get(topic, _USUAL_SHAPE))
    zero, parameters = 0 if topic == "full_range" else _ZERO_POINTS.get(topic, 141), {}
    if is_quantized(type_name):
        lowest, steps = limits_of(dtype).min, 256 if type_name == "qint16" else 1
        scale = _SCALES.get(topic, 0.093)
        source = Quantization.per_tensor(scale / steps, 0 if steps > 1 else lowest + zero)
        parameters = {"x": source, "y": FIXED_OUTPUTS[op][type_name, result]}

    def values(shape: Shape) -> Array:
        if parameters:
            return stored(row_data.codes(op, rng, topic, shape, zero) * steps + lowest, type_name, profile)
        make = row_data.logits if "SOFTMAX" in op else row_data.vectors
        return stored(make(rng, topic, shape, profile.precision(dtype)), type_name, profile)

    runs = successive(partial(values, shape), 2)
    if topic == "resize":
        runs[1:1] = [values((*(size + 2 for size in shape[:-1]), 37)), values((*shape[:-2], 2, 3))]
    if topic == "lengths":
        lengths = LENGTHS if result in MAIN_TYPES and row.get("beta") != 0.3 else FEW_LENGTHS
        runs = [values((*shape[:-1], length)) for length in lengths]
    if topic in ("nan", "inf"):
        sprinkle(rng, runs, "plus_inf" if topic == "inf" and "SOFTMAX" in op else topic, 0.6 / shape[-1])
    if topic == "inf" and "SOFTMAX" in op:
        runs[0][1] = -np.inf
    if topic == "minus_inf":
        sprinkle(rng, [x[::3] for x in runs], topic, 0.4)
        for x in runs:
            row_data.mask(rng, x)
    return build_node(
        op,
        [{"x": x} for x in runs],
        profile,
        {name: value for name, value in row.items() if name != "shape"},
        constant=["x"] * (topic == "constant"),
        quantization=parameters,
        output_dtype=dtype_of(result),
    )
