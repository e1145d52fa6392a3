"""Lists the cases of DEQUANTIZE."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.accuracy.formats import FLOAT16
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, floats, integers, shapes
from harness.cases.building import RESIZED, NamedFeed, build_node, draw, draw_runs, named_case
from harness.cases.registry import cases_for
from harness.cases.shapes import label
from harness.cases.shared.elementwise import resize_sequence
from harness.cases.shared.quantization_layouts import (
    calibrated_parameters,
    channel_layouts,
    other_parameters,
    tensor_layouts,
)
from harness.cases.shared.weights import draw_weights, per_channel, then_added
from harness.model import Quantization, Shape, Tensor
from harness.model.graph import dtype_of
from harness.ops.dequantize import DEQUANTIZE
from harness.ops.record import Operator
from harness.ops.shared.quantization import CODES


@cases_for(DEQUANTIZE)
def dequantize_cases(_: Operator) -> Iterator[Case]:
    for source in CODES:
        case = partial(named_case, "DEQUANTIZE", source)
        yield case("calibrated", partial(_codes, source, calibrated_parameters(source)))
        for shape in tensor_layouts(source):
            yield case(f"shape_{label(shape)}", partial(_layout, source, [shape], False, None))
        for topic, given in other_parameters(source).items():
            yield case(topic, partial(_codes, source, given))
    for source in (*CODES, "float16"):
        yield named_case("DEQUANTIZE", source, resize_sequence.TOPIC, partial(_resize_sequence, source))
    for source in ("qint8", "quint8", "qint4"):
        for topic, shape, axis in channel_layouts(source):
            build = partial(_layout, source, [shape], source == "qint4", axis)
            yield named_case("DEQUANTIZE", source, topic + "-constant" * (source == "qint4"), build)
    for source in (*CODES, "qint4", "float16"):
        case = partial(named_case, "DEQUANTIZE", source)
        yield case("constant", partial(_layout, source, [shapes.CONSTANT], True, None))
        yield case("constant-graph_then_ADD", partial(_weights, source, None))
    yield named_case("DEQUANTIZE", "qint8", "per_channel-trained_scales", _trained_scales)
    for source in ("qint8", "qint4"):
        build = partial(_weights, source, 0)
        yield named_case("DEQUANTIZE", source, "per_channel-constant-graph_then_ADD", build)
    for source in ("qint8", "float16"):
        yield named_case("DEQUANTIZE", source, "resize", partial(_layout, source, RESIZED, False, None))
    case = partial(named_case, "DEQUANTIZE", "float16")
    for shape in shapes.SHAPES:
        yield case(f"shape_{label(shape)}", partial(_layout, "float16", [shape], False, None))
    for topic in ("values", "zero", "subnormal", "inf", "nan"):
        yield case(topic, partial(_halves, topic))


def _codes(source: str, given: Quantization, rng: Rng, profile: Profile) -> BuiltCase:
    """Every value of the type."""
    dtype = dtype_of(source)
    feeds: list[NamedFeed] = [{"x": rng.permutation(integers.every(dtype)).astype(dtype)} for _ in range(2)]
    return build_node("DEQUANTIZE", feeds, profile, quantization={"x": given})


def _parameters(rng: Rng, source: str, shape: Shape, axis: int | None) -> Quantization | None:
    if source == "float16":
        return None
    return calibrated_parameters(source) if axis is None else per_channel(rng, source, shape[axis], axis)


def _layout(
    source: str, sizes: Sequence[Shape], constant: bool, axis: int | None, rng: Rng, profile: Profile
) -> BuiltCase:
    if source == "qint4":
        runs = [draw_weights(rng, profile, source, sizes[0])] * 2
    else:
        runs = [x for shape in sizes for x in draw_runs(rng, profile, source, shape)]
    return build_node(
        "DEQUANTIZE",
        [{"x": x} for x in runs],
        profile,
        constant=["x"] * constant,
        quantization={"x": _parameters(rng, source, sizes[0], axis)},
        int4=["x"] * (source == "qint4"),
    )


def _resize_sequence(source: str, rng: Rng, profile: Profile) -> BuiltCase:
    given = {"x": _parameters(rng, source, (), None)}
    return resize_sequence.build(
        rng,
        resize_sequence.steps(source, 1, (), *[resize_sequence.LONG] * (source in CODES[1:])),
        [draw(rng, profile, source, (256,))],
        lambda feed: build_node("DEQUANTIZE", [{"x": feed[0]}], profile, quantization=given),
    )


def _trained_scales(rng: Rng, profile: Profile) -> BuiltCase:
    """As in real weights: neighbours that are equal, the ends too, and dead channels with tiny scales."""
    exponents = np.arange(0, 32, 2, dtype=np.intc) % (12 if profile.half else 32)
    scales = np.ldexp(rng.uniform(1, 2, exponents.size), -exponents)
    scales = np.concatenate([scales[:1], scales, scales[:1]]).astype(np.float32)
    given = Quantization(tuple(scales.tolist()), (0,) * scales.size)
    feeds: list[NamedFeed] = [{"x": x} for x in draw_runs(rng, profile, "qint8", (scales.size, 19))]
    return build_node("DEQUANTIZE", feeds, profile, quantization={"x": given})


def _weights(source: str, axis: int | None, rng: Rng, profile: Profile) -> BuiltCase:
    data = draw_weights(rng, profile, source, (5, 3, 2, 7))
    given = _parameters(rng, source, data.shape, axis)
    weights = Tensor("weights", data.dtype, data.shape, given, data, bits=4 if source == "qint4" else None)
    return then_added(weights, ["DEQUANTIZE"], rng, profile)


def _halves(topic: str, rng: Rng, profile: Profile) -> BuiltCase:
    """Among them, the topics have every half-precision value."""
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    kinds = {"zero": every == 0, "subnormal": FLOAT16.is_subnormal(every), "inf": np.isinf(every)}
    kinds["nan"] = np.isnan(every)
    if topic == "values":
        runs = [rng.permutation(every[~np.any(list(kinds.values()), 0)]) for _ in range(2)]
    else:
        filler = (floats.typical(rng, (256,), FLOAT16).astype(np.float16),)
        runs = [floats.scatter(rng, (every[kinds[topic]],), filler, run)[0] for run in (0, 1)]
    return build_node("DEQUANTIZE", [{"x": x} for x in runs], profile)
