"""The cases of SOFTMAX, LOG_SOFTMAX and the two norms."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.accuracy.formats import FLOAT16, FloatFormat
from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial, floats
from harness.cases.pairwise import Factors, Row
from harness.model import Array, Quantization, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.ops.combined import combined_cases
from harness.ops.pooling.data import MAIN_TYPES, sprinkle, stored
from harness.ops.pooling.rules import FIXED_OUTPUTS
from harness.ops.trials import named_case, node_trial, successive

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
}
# The scale of an 8-bit input. An int16 one has the same range.
_SCALES = {
    "narrow_input": 0.0047,
    "wide_input": 0.83,
    "power_of_two": 2.0**-3,
    "finest_input": 2.0**-30,
    "coarsest_input": 1000.0,
}
_ZERO_POINTS = {"lowest_zero_point": 0, "highest_zero_point": 255}  # counted from the type's lowest value
_LOCAL_RESPONSE: Factors = {
    "radius": (2, 0, 1, 5),
    "bias": (1.0, 0.25, 9.0),
    "alpha": (0.3, 1.0, 0.02),
    "beta": (0.75, 0.5, 1.0, 1.7),  # kernels have shortcuts for the first three
    "shape": ((2, 3, 5, 7), (1, 2, 3, 35), (3, 4, 1, 4)),
}


def _topics(op: str, type_name: str) -> list[str]:
    topics, is_norm = ["resize", "empty", "long"], op == "L2_NORMALIZATION"
    if type_name in MAIN_TYPES:
        topics += ["constant", "very_long", "many_rows"]
    if not is_quantized(type_name):
        hazards = ["zero", "tiny"] if is_norm else ["minus_inf", "huge", "underflow", "flat_600"]
        return [*topics, "nan", "inf", "large", *hazards]
    if is_norm:
        return [*topics, "zero", "sparse", "flat_5000", *_ZERO_POINTS]
    extremes = ["flat_500", *_SCALES] if type_name != "quint8" else ["wide_input", "power_of_two"]
    return [*topics, "flat_600", "flat_5000", *extremes]


def row_cases(op: str, type_name: str) -> Iterator[Case]:
    main = type_name in MAIN_TYPES
    table: Factors = {"shape": _MANY_SHAPES if main else _FEW_SHAPES}
    if op == "SOFTMAX":
        table = {**table, "beta": (1.0, 0.3, 2.5) if type_name == "float32" else (1.0, 0.3)}
    yield from combined_cases(op, type_name, partial(_trial, op, type_name, type_name, ""), table)
    usual: Row = {"beta": 1.0} if op == "SOFTMAX" else {}
    for topic in _topics(op, type_name):
        yield named_case(op, type_name, topic, partial(_trial, op, type_name, type_name, topic, usual))
    if op == "SOFTMAX" and type_name == "float32":
        yield named_case(
            op, type_name, "negative_beta", partial(_trial, op, type_name, type_name, "", {"beta": -0.7})
        )
    if op == "SOFTMAX" and type_name in ("qint8", "quint8"):
        recipe = partial(_trial, op, type_name, "qint16")
        table = {"shape": ((33, 2), (2, 3, 19)), "beta": (1.0, 0.3)}
        yield from combined_cases(op, type_name, partial(recipe, ""), table, topic="to_qint16")
        for topic in ("long", "flat_600", "wide_input") if main else ():
            yield named_case(op, type_name, f"to_qint16-{topic}", partial(recipe, topic, usual))


def local_response_cases(op: str, type_name: str) -> Iterator[Case]:
    recipe, main = partial(_trial, op, type_name, type_name), type_name in MAIN_TYPES
    table = {name: values if main else values[:2] for name, values in _LOCAL_RESPONSE.items()}
    yield from combined_cases(op, type_name, partial(recipe, ""), table)
    usual: Row = {name: values[0] for name, values in _LOCAL_RESPONSE.items()} | {"shape": (2, 4, 5, 19)}
    topics: dict[str, Row] = dict.fromkeys(("nan", "inf", "large", "zero", "resize"), usual)
    if main:
        topics |= {
            "constant": usual,
            "empty": {"shape": (0, 2, 3, 5)},
            "radius_beyond_input": {"radius": 40},
            "small_alpha": {"shape": (1, 9, 8, 96), "alpha": 1e-4, "bias": 2.0},  # as in AlexNet
        }
    for topic, changes in topics.items():
        yield named_case(op, type_name, topic, partial(recipe, topic, {**usual, **changes}))


def _by_row(values: tuple[float, ...] | Array, shape: Shape) -> Array:
    return np.resize(values, (*shape[:-1], 1))


def _logits(rng: Rng, topic: str, shape: Shape, fmt: FloatFormat) -> Array:
    """Rows differ in their centre and their spread."""
    noise, centres = rng.uniform(-1, 1, shape), rng.uniform(-4, 4, (*shape[:-1], 1))
    if topic == "huge":  # even a difference overflows
        return noise * fmt.max
    if topic == "underflow":
        return noise * -math.frexp(fmt.tiny)[1]
    if topic.startswith("flat"):
        return centres + noise * _by_row((0, 0.1, 0.5), shape)
    # Without the maximum taken off, exp overflows in some rows and is 0 throughout others.
    centres += _by_row((200, -200, 95, -110, 1000), shape) if topic == "large" else 0
    return centres + noise * _by_row((3, 0.5, 4.5) if fmt == FLOAT16 else (3, 0.5, 8, 20), shape)


def _vectors(rng: Rng, topic: str, shape: Shape, fmt: FloatFormat) -> Array:
    """Rows differ in their length. Only in `large` does a sum of squares pass 65504."""
    x = floats.typical(rng, shape, fmt) * _by_row((1, 0.25, 1.5), shape)
    if topic == "tiny":  # norms on both sides of the floor, unless the format has no such squares
        return x * _by_row(2.0 ** -np.arange(20, 28) if fmt != FLOAT16 else (1 / 16,), shape)
    if topic == "zero":
        return x * _by_row((0, 1, 1), shape) * (rng.rand(*shape) < 0.7)
    return x * {"large": 2048, "very_long": 1 / 8}.get(topic, 1)


def _codes(op: str, rng: Rng, topic: str, shape: Shape, zero: int) -> Array:
    """As uint8 values, but not rounded."""
    noise = rng.uniform(-1, 1, shape)
    if topic == "zero":
        return zero + 100 * noise * _by_row((0, 1, 0.01), shape)
    if topic == "sparse":
        return zero + 100 * noise * (rng.rand(*shape) < 0.1)
    centres = rng.uniform(40, 215, (*shape[:-1], 1))
    if topic.startswith("flat"):
        return centres + noise * _by_row((0, 1, 5), shape)
    if op == "L2_NORMALIZATION":
        return zero + noise * _by_row((100, 255, 9, 30), shape)
    return centres + noise * _by_row((30, 70) if topic == "long" else (30, 127, 6, 70), shape)


def _trial(op: str, type_name: str, result: str, topic: str, row: Row, rng: Rng, profile: Profile) -> Trial:
    dtype, shape = dtype_of(type_name), row.get("shape", _SHAPES.get(topic, _USUAL_SHAPE))
    zero, parameters = _ZERO_POINTS.get(topic, 141), {}
    if is_quantized(type_name):
        lowest, steps = np.iinfo(dtype).min, 256 if type_name == "qint16" else 1
        source = Quantization.per_tensor(_SCALES.get(topic, 0.093) / steps, 0 if steps > 1 else lowest + zero)
        parameters = {"x": source, "y": FIXED_OUTPUTS[op][type_name, result]}

    def values(shape: Shape) -> Array:
        if parameters:
            return stored(_codes(op, rng, topic, shape, zero) * steps + lowest, type_name, profile)
        make = _logits if "SOFTMAX" in op else _vectors
        return stored(make(rng, topic, shape, profile.precision(dtype)), type_name, profile)

    runs = successive(partial(values, shape), 2)
    if topic == "resize":
        runs[1:1] = [values((*(size + 2 for size in shape[:-1]), 37)), values((*shape[:-2], 2, 3))]
    if topic in ("nan", "inf"):
        sprinkle(rng, runs, "plus_inf" if topic == "inf" and "SOFTMAX" in op else topic, 0.03)
    if topic == "inf" and "SOFTMAX" in op:
        runs[0][1] = -np.inf
    if topic == "minus_inf":  # a mask, which leaves something in every row
        sprinkle(rng, runs, topic, 0.4)
        for x in runs:
            x[:, 7] = 1
    return node_trial(
        op,
        [{"x": x} for x in runs],
        profile,
        {name: value for name, value in row.items() if name != "shape"},
        constant=["x"] * (topic == "constant"),
        quantization=parameters,
        output_dtype=dtype_of(result),
    )
