"""Lists the cases of CONCATENATION and PACK."""

from collections.abc import Iterator

import numpy as np

from harness.cases import Case, Rng, Sample, case_of, named
from harness.cases.extras import not_finite
from harness.cases.quantization import Scheme, binary_schemes, fused_schemes, past_the_limits, rescaled
from harness.cases.shapes import EVERY_RANK
from harness.cases.shared.calls import (
    COMMON,
    CallTable,
    MovementCall,
    any_axis,
    at,
    images,
    numbers,
    scaled,
    without_elements,
)
from harness.cases.shared.index_width import (
    PLANE_16,
)
from harness.model import Shape
from harness.model.graph import dtype_of, is_quantized
from harness.ops.concatenation import CONCATENATION, PACK
from harness.ops.shared.movement_operands import with_length

_UINT8 = np.dtype(np.uint8)
_ACTIVATIONS = {
    "float32": ("RELU", "RELU6", "RELU_N1_TO_1", "TANH"),
    "qint8": ("RELU", "RELU6", "RELU_N1_TO_1"),
    **dict.fromkeys(("float16", "quint8", "qint16"), ("RELU6",)),
}


def _fused_cases(calls: CallTable) -> Iterator[Case]:
    def sample(type_name: str, name: str) -> Sample:
        call = at((2, 5, 7, 3), (2, 5, 7, 6), axis=3, fused_activation_function=name)
        shared = past_the_limits(dtype_of(type_name)) if is_quantized(type_name) else None
        return calls.sample(type_name, call).change("x0", "x1", quantization=shared)

    for type_name, activations in _ACTIVATIONS.items():
        yield from named({f"fused_{name}-values": sample(type_name, name) for name in activations})
    yield from named(not_finite(sample("float32", "RELU"), "x0", "x1"), "fused_RELU")
    for type_name, axis in (("float32", 0), ("float32", 1), ("qint8", 1)):
        call = at((2, 5, 7), (2, 5, 7), axis=axis, fused_activation_function="RELU6")
        yield case_of(f"fused_RELU6-axis_{axis}", calls.sample(type_name, call))


def _rescaled_cases(calls: CallTable) -> Iterator[Case]:
    def sample(scheme: Scheme, activation: str = "NONE") -> Sample:
        """Each input has every value."""
        made = calls.sample(
            "quint8", at((3, 9, 10), (3, 13, 10), axis=1, fused_activation_function=activation)
        )
        for name, parameters in zip(("x0", "x1", "y"), (*scheme.inputs, scheme.output), strict=True):
            made = made.change(name, quantization=parameters)
        return made.change("x0", "x1", fill=lambda draw: draw.rng.permutation(draw.size) % 256)

    schemes = binary_schemes(np.add, _UINT8)
    a, b = schemes.pop("same_parameters").output, schemes["calibrated"].inputs[1]
    schemes["second_only"] = Scheme((a, b), a)
    schemes["zero_point_only"] = Scheme(schemes["ties"].inputs, schemes["ties"].inputs[0])
    schemes["scale_only"] = Scheme((a, rescaled(a, 0.4)), a)
    schemes["close_scales"] = Scheme((a, rescaled(a, 1.02)), a)
    yield from named({name: sample(scheme) for name, scheme in schemes.items()}, "rescaled")
    yield case_of(
        "fused_RELU6-rescaled-limits_inside", sample(fused_schemes(_UINT8)["limits_inside"], "RELU6")
    )


def _concatenations(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    axis = any_axis(rng, len(shape))
    factors = numbers(rng.randint(1, 4, rng.randint(2, 6)))
    yield at(*(scaled(shape, axis, factor) for factor in factors), axis=axis)


def _any_concatenation(rng: Rng, shape: Shape) -> MovementCall:
    axis = any_axis(rng, len(shape))
    lengths = numbers(rng.choice([1, 2, 3, shape[axis]], rng.choice([0, 1, 1, 1, 2, 3])))
    return at(shape, *(with_length(shape, axis % len(shape), length) for length in lengths), axis=axis)


CallTable(
    CONCATENATION,
    (*COMMON, "bool", "uint32"),
    usual=[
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
        at((2, 3, 5), (2, 0, 5), (2, 1, 5), axis=1).about("one_empty"),
    ],
    more=[
        at((2, 3, 5), axis=1),
        at(*[(1, 3, 2, 5)] * 4, axis=3),
        at(*[(1, 3, 4)] * 5, axis=-3),
        at((0, 5), (3, 5), axis=0).about("one_empty"),
        at((2, 0, 3), (2, 0, 4), axis=2).empty(),
    ],
    large=at((2, 70001), (2, 3), axis=1),
    far=[at(PLANE_16, (3, 271), axis=0), at((33001,), (33002,), (19,), axis=0)],
    farthest=at((17_000_001,), (1031,), axis=0),
    resizes=[at((n, a, c), (n, b, c), axis=1) for n, a, b, c in ((2, 3, 4, 5), (3, 7, 1, 6), (1, 1, 5, 2))],
    draws=_concatenations,
    fast_paths=[at((2, 3, 2, 8), (2, 3, 2, 16), (2, 3, 2, 4), axis=3)],
    corners=[at(*[(3, 1)] * 33, axis=1), at((2, 2, 3, 1, 2), (2, 2, 3, 4, 2), axis=3)],
    sessions=[images(*((1, 1, k) for k in depths), axis=3) for depths in ((1, 1), (2, 1, 1), (1, 2, 1, 3))],
    unusual=without_elements,
    any_call=_any_concatenation,
).register(_fused_cases, _rescaled_cases)


def _packed(shape: Shape, count: int, axis: int) -> MovementCall:
    return at(*[shape] * count, values_count=count, axis=axis)


def _packs(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    yield _packed(shape, int(rng.randint(2, 5)), any_axis(rng, len(shape) + 1))


CallTable(
    PACK,
    (*COMMON, "uint32"),
    usual=[
        _packed((2, 5, 7), 3, 1),
        _packed((), 4, 0),
        _packed((3, 5, 7), 2, 0),
        _packed((3, 5, 7), 2, 3),
        _packed((3, 3), 3, -1),
        _packed((17,), 2, -2),
        _packed((2, 3), 17, 1),
    ],
    more=[_packed((2, 3, 5), 1, 2), _packed((2, 0), 2, 1).empty()],
    large=_packed((70001,), 2, 1),
    far=[_packed((33001,), 3, 0)],
    resizes=_packed((2, 3), 2, 1).resized_to((5, 7), (1, 2)),
    draws=_packs,
    ranks=(2, 3, 4, 5, 6),
    fast_paths=[_packed((2, 19), 4, 2), _packed((2, 3, 4), 2, -3)],
    sampler_shapes=EVERY_RANK,
).register()
