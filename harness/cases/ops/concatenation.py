"""Lists the cases of CONCATENATION and PACK."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.building import HAZARDS, NamedFeed, build_node, named_case
from harness.cases.quantization import Scheme, binary_schemes, fused_schemes
from harness.cases.shared.movement.building import build_movement
from harness.cases.shared.movement.cases import register_suite
from harness.cases.shared.movement.suite import (
    COMMON,
    Layout,
    Suite,
    about,
    any_axis,
    at,
    numbers,
    resized,
    scaled,
)
from harness.model import Quantization, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.ops.concatenation import CONCATENATION, PACK
from harness.ops.shared.movement import DataMovement

_UINT8 = np.dtype(np.uint8)
_ACTIVATIONS = {
    "float32": ("RELU", "RELU6", "RELU_N1_TO_1", "TANH"),
    "qint8": ("RELU", "RELU6", "RELU_N1_TO_1"),
    **dict.fromkeys(("float16", "quint8", "qint16"), ("RELU6",)),
}


def computing_cases(op: DataMovement) -> Iterator[Case]:
    for type_name, activations in _ACTIVATIONS.items():
        shared = (
            fused_schemes(dtype_of(type_name))["same_parameters"].output if is_quantized(type_name) else None
        )
        for name in activations:
            layout = at((2, 5, 7, 3), (2, 5, 7, 6), axis=3, fused_activation_function=name)
            build = partial(
                build_movement, op, type_name, [layout], quantization=dict.fromkeys(("x0", "x1", "y"), shared)
            )
            yield named_case(op.name, type_name, f"fused_{name}-values", build)
            for hazard in HAZARDS if (type_name, name) == ("float32", "RELU") else ():
                yield named_case(op.name, type_name, f"fused_{name}-{hazard}", partial(build, hazard=hazard))
    for type_name, axis in (("float32", 0), ("float32", 1), ("qint8", 1)):
        layout = at((2, 5, 7), (2, 5, 7), axis=axis, fused_activation_function="RELU6")
        build = partial(build_movement, op, type_name, [layout])
        yield named_case(op.name, type_name, f"fused_RELU6-axis_{axis}", build)
    schemes = binary_schemes(np.add, _UINT8)
    a, b = schemes.pop("same_parameters").output, schemes["calibrated"].inputs[1]
    schemes["second_only"] = Scheme((a, b), a)
    schemes["zero_point_only"] = Scheme(schemes["ties"].inputs, schemes["ties"].inputs[0])
    for topic, ratio in (("scale_only", 0.4), ("close_scales", 1.02)):
        schemes[topic] = Scheme((a, Quantization.per_tensor(a.scale * ratio, a.zero_point)), a)
    for topic, scheme in schemes.items():
        yield named_case(op.name, "quint8", f"rescaled-{topic}", partial(_rescaled, scheme, "NONE"))
    build = partial(_rescaled, fused_schemes(_UINT8)["limits_inside"], "RELU6")
    yield named_case(op.name, "quint8", "fused_RELU6-rescaled-limits_inside", build)


def _rescaled(scheme: Scheme, activation: str, rng: Rng, profile: Profile) -> BuiltCase:
    """Each input has every value."""
    shapes = {"x0": (3, 9, 10), "x1": (3, 13, 10)}
    feeds: list[NamedFeed] = [
        {
            name: rng.permutation(np.prod(shape)).astype(_UINT8).reshape(shape)
            for name, shape in shapes.items()
        }
        for _ in range(2)
    ]
    parameters = dict(zip((*shapes, "y"), (*scheme.inputs, scheme.output), strict=True))
    options = {"axis": 1, "fused_activation_function": activation}
    return build_node("CONCATENATION", feeds, profile, options, quantization=parameters)


def _concatenations(rng: Rng, shape: Shape) -> Iterator[Layout]:
    axis = any_axis(rng, len(shape))
    yield at(
        *(scaled(shape, axis, factor) for factor in numbers(rng.randint(1, 4, rng.randint(2, 6)))), axis=axis
    )


_SUITE_CONCATENATION = Suite(
    (*COMMON, "bool", "uint32"),
    [
        at((2, 3, 5, 3), (2, 3, 5, 6), (2, 3, 5, 3), axis=3),  # channels that fill no texel
        at((2, 3, 5), (2, 4, 5), axis=1),
        at((1, 4, 6, 8), (1, 4, 6, 4), axis=-1),
        at((1, 2, 5, 3), (1, 4, 5, 3), axis=1),
        at((1, 4, 2, 3), (1, 4, 5, 3), axis=2),
        at((1, 4, 5, 3), (2, 4, 5, 3), axis=0),
        at((4, 4, 4), (4, 4, 4), axis=-2),
        at((2, 3, 1), (2, 3, 17), axis=2),
        at((7,), (1,), (33,), axis=0),
        at(*[(2, 3, 2)] * 6, axis=2),
        at(*[(3, 2)] * 17, axis=1),
        about("one_empty", (2, 3, 5), (2, 0, 5), (2, 1, 5), axis=1),
    ],
    [
        at((2, 3, 5), axis=1),
        at(*[(1, 3, 2, 5)] * 4, axis=3),
        at(*[(1, 3, 4)] * 5, axis=-3),
        about("one_empty", (0, 5), (3, 5), axis=0),
        about("empty", (2, 0, 3), (2, 0, 4), axis=2),
        about("large", (2, 70001), (2, 3), axis=1),
    ],
    [at((2, 3, 5), (2, 4, 5), axis=1), at((3, 7, 6), (3, 1, 6), axis=1), at((1, 1, 2), (1, 5, 2), axis=1)],
    _concatenations,
)
register_suite(CONCATENATION, _SUITE_CONCATENATION, computing_cases)


def _packed(shape: Shape, count: int, axis: int, topic: str = "") -> Layout:
    return about(topic, *[shape] * count, values_count=count, axis=axis)


def _packs(rng: Rng, shape: Shape) -> Iterator[Layout]:
    yield _packed(shape, int(rng.randint(2, 5)), any_axis(rng, len(shape) + 1))


register_suite(
    PACK,
    Suite(
        (*COMMON, "uint32"),
        [
            _packed((2, 5, 7), 3, 1),
            _packed((), 4, 0),
            _packed((3, 5, 7), 2, 0),
            _packed((3, 5, 7), 2, 3),
            _packed((3, 3), 3, -1),
            _packed((17,), 2, -2),
            _packed((2, 3), 17, 1),
        ],
        [_packed((2, 3, 5), 1, 2), _packed((2, 0), 2, 1, "empty"), _packed((70001,), 2, 1, "large")],
        resized(_packed((2, 3), 2, 1), (5, 7), (1, 2)),
        _packs,
        (2, 3, 4, 5, 6),
    ),
)
