"""The cases of QUANTIZE and DEQUANTIZE."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.accuracy.formats import FLOAT16, limits_of
from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial, floats, integers, quantization, shapes
from harness.cases.shapes import label
from harness.model import Array, Quantization, Shape, Tensor
from harness.model.graph import dtype_of
from harness.ops.conversions.expectation import parameters
from harness.ops.conversions.weights import draw_weights, per_channel, then_added
from harness.ops.elementwise import ladder
from harness.ops.trials import RESIZED, NamedFeed, draw, draw_runs, named_case, node_trial

CODES = ("qint8", "quint8", "qint16")
_CHANNELS: tuple[tuple[Shape, int], ...] = (((4, 4, 4), 1), ((5, 3, 2, 19), 3))
_MORE_CHANNELS: tuple[tuple[Shape, int], ...] = (
    ((7, 3, 3, 5), 0),
    ((4, 4, 4), 0),
    ((4, 4, 4), 2),
    ((37,), 0),
    ((2, 1, 3, 2, 2, 1, 3), 2),
    ((3, 24001), 0),
    ((2, 0, 3), 2),
    ((1031, 3), 0),  # more scales than a small buffer holds
    ((3, 1031), 1),
    ((2, 3, 3, 16), 3),
)


def _calibrated(type_name: str) -> Quantization:
    if type_name == "qint4":
        return Quantization.per_tensor(1.07, -1)
    return quantization.covering((-7.1, 8.3), dtype_of(type_name))


def _other_parameters(type_name: str) -> dict[str, Quantization]:
    usual, limits, at = _calibrated(type_name), limits_of(dtype_of(type_name)), Quantization.per_tensor
    scales = {"scale_1": 1, "fine_scale": usual.scale / 37, "coarse_scale": usual.scale * 430}
    points = {"lowest_zero_point": limits.min, "highest_zero_point": limits.max}
    points |= {"zero_point_0": 0} if limits.min else {}
    found = {topic: at(scale, usual.zero_point) for topic, scale in scales.items()}
    if type_name == "qint16":  # half precision would not hold its finer scale, or its coarser range
        return {"scale_1": found["scale_1"]}
    return found | {topic: at(0.043, point) for topic, point in points.items()}


def _layouts(type_name: str) -> Sequence[Shape]:
    return shapes.SHAPES if type_name == "qint8" else [(2, 3, 5, 7)]


def _channel_layouts(type_name: str) -> Iterator[tuple[str, Shape, int]]:
    for shape, axis in _CHANNELS + _MORE_CHANNELS * (type_name == "qint8"):
        yield f"per_channel-shape_{label(shape)}-axis_{axis}", shape, axis


def quantize_cases() -> Iterator[Case]:
    case = partial(named_case, "QUANTIZE", "float32")
    for target in CODES:
        for topic in ("values", "ties", "large", "huge", "inf"):
            yield case(f"to_{target}-{topic}", partial(_real_values, "float32", target, topic))
        for shape in _layouts(target):
            yield case(f"to_{target}-shape_{label(shape)}", partial(_real_layout, target, [shape]))
        yield case(f"to_{target}-{ladder.TOPIC}", partial(_real_ladder, target))
        for topic in _other_parameters(target):
            yield case(f"to_{target}-{topic}", partial(_real_values, "float32", target, topic))
        for topic, shape, axis in _channel_layouts(target):
            yield case(f"to_{target}-{topic}", partial(_to_channels, target, shape, axis))
        for topic in ("values", "ties"):
            recipe = partial(_real_values, "float16", target, topic)
            yield named_case("QUANTIZE", "float16", f"to_{target}-{topic}", recipe)
    yield case("to_qint8-per_channel-large", partial(_to_channels, "qint8", (4, 5, 19), 1, reach=2**20))
    yield case("to_qint8-constant", _real_constant)
    yield case("to_qint8-resize", partial(_real_layout, "qint8", RESIZED))


def _quantize(source: str, target: str, runs: list[Array], output: Quantization, profile: Profile) -> Trial:
    fmt = profile.precision(np.dtype(source))
    feeds: list[NamedFeed] = [{"x": fmt.round(x).astype(source)} for x in runs]
    return node_trial("QUANTIZE", feeds, profile, quantization={"y": output}, output_dtype=dtype_of(target))


def _real_values(source: str, target: str, topic: str, rng: Rng, profile: Profile) -> Trial:
    output, fmt = _calibrated(target), profile.precision(np.dtype(source))
    if topic == "values":  # past both ends of the range
        return _quantize(source, target, [rng.uniform(-10, 10, 4099) for _ in range(2)], output, profile)
    if given := _other_parameters(target).get(topic):
        limits = limits_of(dtype_of(target))
        codes = rng.uniform(limits.min - 9, limits.max + 9, (2, 4099))
        return _quantize(source, target, list((codes - given.zero_point) * given.scale), given, profile)
    if topic == "large":  # in every binade from the type's range to that of int32
        steps = np.ldexp(rng.uniform(1, 2, (23, 4)), np.arange(7, 30, dtype=np.intc)[:, None]).ravel()
        sizes = np.minimum(steps * output.scale, fmt.max)
        special = np.concatenate([sizes, -sizes])
    elif topic == "ties":
        output = Quantization.per_tensor(1 / 16, output.zero_point)
        special = (np.arange(-8, 8) + 0.5) / 16
    else:  # beyond what a 32-bit integer holds
        sizes = np.geomspace(1000, fmt.max / 2, 40) if topic == "huge" else np.array([np.inf])
        special = np.concatenate([sizes, -sizes])
    filler = (floats.typical(rng, (256,), fmt),)
    runs = [floats.scatter(rng, (special,), filler, run)[0] for run in (0, 1)]
    return _quantize(source, target, runs, output, profile)


def _real_layout(target: str, sizes: Sequence[Shape], rng: Rng, profile: Profile) -> Trial:
    runs = [x for shape in sizes for x in draw_runs(rng, profile, "float32", shape)]
    return _quantize("float32", target, runs, _calibrated(target), profile)


def _real_ladder(target: str, rng: Rng, profile: Profile) -> Trial:
    pool, output = draw(rng, profile, "float32", (1024,)), _calibrated(target)
    steps = ladder.steps(target, 1, (), *[ladder.LONG] * (target != "qint8"))
    return ladder.climb(rng, steps, [pool], lambda feed: _quantize("float32", target, feed, output, profile))


def _real_constant(rng: Rng, profile: Profile) -> Trial:
    feed: NamedFeed = {"x": draw(rng, profile, "float32", shapes.CONSTANT)}
    given, dtype = {"y": _calibrated("qint8")}, dtype_of("qint8")
    return node_trial("QUANTIZE", [feed] * 2, profile, constant=["x"], quantization=given, output_dtype=dtype)


def _to_channels(target: str, shape: Shape, axis: int, rng: Rng, profile: Profile, reach: int = 1) -> Trial:
    """Half of the values go up to `reach` times as far as the type's range."""
    output, limits = per_channel(rng, target, shape[axis], axis), limits_of(dtype_of(target))
    scale, zero_point = parameters(Tensor("y", dtype_of(target), shape, output), len(shape))
    runs = [(rng.uniform(limits.min - 9, limits.max + 9, shape) - zero_point) * scale for _ in range(2)]
    if reach > 1:
        top = profile.precision(np.dtype(np.float32)).max
        runs = [
            np.ldexp(x, rng.randint(-20, reach.bit_length(), shape).clip(0).astype(np.intc)) for x in runs
        ]
        runs = [x.clip(-top, top) for x in runs]
    return _quantize("float32", target, runs, output, profile)


def dequantize_cases() -> Iterator[Case]:
    for source in CODES:
        case = partial(named_case, "DEQUANTIZE", source)
        yield case("calibrated", partial(_codes, source, _calibrated(source)))
        for shape in _layouts(source):
            yield case(f"shape_{label(shape)}", partial(_layout, source, [shape], False, None))
        for topic, given in _other_parameters(source).items():
            yield case(topic, partial(_codes, source, given))
    for source in (*CODES, "float16"):
        yield named_case("DEQUANTIZE", source, ladder.TOPIC, partial(_ladder, source))
    for source in ("qint8", "quint8", "qint4"):
        for topic, shape, axis in _channel_layouts(source):
            recipe = partial(_layout, source, [shape], source == "qint4", axis)
            yield named_case("DEQUANTIZE", source, topic + "-constant" * (source == "qint4"), recipe)
    for source in (*CODES, "qint4", "float16"):
        case = partial(named_case, "DEQUANTIZE", source)
        yield case("constant", partial(_layout, source, [shapes.CONSTANT], True, None))
        yield case("constant-graph_then_ADD", partial(_weights, source, None))
    yield named_case("DEQUANTIZE", "qint8", "per_channel-trained_scales", _trained_scales)
    for source in ("qint8", "qint4"):
        recipe = partial(_weights, source, 0)
        yield named_case("DEQUANTIZE", source, "per_channel-constant-graph_then_ADD", recipe)
    for source in ("qint8", "float16"):
        yield named_case("DEQUANTIZE", source, "resize", partial(_layout, source, RESIZED, False, None))
    case = partial(named_case, "DEQUANTIZE", "float16")
    for shape in shapes.SHAPES:
        yield case(f"shape_{label(shape)}", partial(_layout, "float16", [shape], False, None))
    for topic in ("values", "zero", "subnormal", "inf", "nan"):
        yield case(topic, partial(_halves, topic))


def _codes(source: str, given: Quantization, rng: Rng, profile: Profile) -> Trial:
    """Every value of the type."""
    dtype = dtype_of(source)
    feeds: list[NamedFeed] = [{"x": rng.permutation(integers.every(dtype)).astype(dtype)} for _ in range(2)]
    return node_trial("DEQUANTIZE", feeds, profile, quantization={"x": given})


def _parameters(rng: Rng, source: str, shape: Shape, axis: int | None) -> Quantization | None:
    if source == "float16":
        return None
    return _calibrated(source) if axis is None else per_channel(rng, source, shape[axis], axis)


def _layout(
    source: str, sizes: Sequence[Shape], constant: bool, axis: int | None, rng: Rng, profile: Profile
) -> Trial:
    if source == "qint4":
        runs = [draw_weights(rng, profile, source, sizes[0])] * 2
    else:
        runs = [x for shape in sizes for x in draw_runs(rng, profile, source, shape)]
    return node_trial(
        "DEQUANTIZE",
        [{"x": x} for x in runs],
        profile,
        constant=["x"] * constant,
        quantization={"x": _parameters(rng, source, sizes[0], axis)},
        int4=["x"] * (source == "qint4"),
    )


def _ladder(source: str, rng: Rng, profile: Profile) -> Trial:
    given = {"x": _parameters(rng, source, (), None)}
    return ladder.climb(
        rng,
        ladder.steps(source, 1, (), *[ladder.LONG] * (source in CODES[1:])),
        [draw(rng, profile, source, (256,))],
        lambda feed: node_trial("DEQUANTIZE", [{"x": feed[0]}], profile, quantization=given),
    )


def _trained_scales(rng: Rng, profile: Profile) -> Trial:
    """As in real weights: neighbours that are equal, the ends too, and dead channels with tiny scales."""
    exponents = np.arange(0, 32, 2, dtype=np.intc) % (12 if profile.half else 32)
    scales = np.ldexp(rng.uniform(1, 2, exponents.size), -exponents)
    scales = np.concatenate([scales[:1], scales, scales[:1]]).astype(np.float32)
    given = Quantization(tuple(scales.tolist()), (0,) * scales.size)
    feeds: list[NamedFeed] = [{"x": x} for x in draw_runs(rng, profile, "qint8", (scales.size, 19))]
    return node_trial("DEQUANTIZE", feeds, profile, quantization={"x": given})


def _weights(source: str, axis: int | None, rng: Rng, profile: Profile) -> Trial:
    data = draw_weights(rng, profile, source, (5, 3, 2, 7))
    given = _parameters(rng, source, data.shape, axis)
    weights = Tensor("weights", data.dtype, data.shape, given, data, bits=4 if source == "qint4" else None)
    return then_added(weights, ["DEQUANTIZE"], rng, profile)


def _halves(topic: str, rng: Rng, profile: Profile) -> Trial:
    """Among them, the topics have every half-precision value."""
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    kinds = {"zero": every == 0, "subnormal": FLOAT16.is_subnormal(every), "inf": np.isinf(every)}
    kinds["nan"] = np.isnan(every)
    if topic == "values":
        runs = [rng.permutation(every[~np.any(list(kinds.values()), 0)]) for _ in range(2)]
    else:
        filler = (floats.typical(rng, (256,), FLOAT16).astype(np.float16),)
        runs = [floats.scatter(rng, (every[kinds[topic]],), filler, run)[0] for run in (0, 1)]
    return node_trial("DEQUANTIZE", [{"x": x} for x in runs], profile)
