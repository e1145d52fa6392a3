"""The cases of QUANTIZE and DEQUANTIZE."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.accuracy.formats import FLOAT16
from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial, floats, integers, quantization, shapes
from harness.cases.shapes import label
from harness.model import Array, Quantization, Shape, Tensor
from harness.model.graph import dtype_of
from harness.ops.conversions.expectation import parameters
from harness.ops.conversions.weights import draw_weights, per_channel, then_added
from harness.ops.trials import NamedFeed, draw_runs, named_case, node_trial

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
)
RESIZED: tuple[Shape, ...] = ((2, 3, 5), (4, 7, 9), (1, 2, 3), (2, 3, 5))


def _calibrated(type_name: str) -> Quantization:
    if type_name == "qint4":
        return Quantization.per_tensor(1.07, -1)
    return quantization.covering((-7.1, 8.3), dtype_of(type_name))


def _layouts(type_name: str) -> Sequence[Shape]:
    return shapes.SHAPES if type_name == "qint8" else [(2, 3, 5, 7)]


def _channel_layouts(type_name: str) -> Iterator[tuple[str, Shape, int]]:
    for shape, axis in _CHANNELS + _MORE_CHANNELS * (type_name == "qint8"):
        yield f"per_channel-shape_{label(shape)}-axis_{axis}", shape, axis


def quantize_cases() -> Iterator[Case]:
    for target in CODES:
        case = partial(named_case, "QUANTIZE", "float32")
        for topic in ("values", "ties", "huge", "inf"):
            yield case(f"to_{target}-{topic}", partial(_real_values, "float32", target, topic))
        for shape in _layouts(target):
            yield case(f"to_{target}-shape_{label(shape)}", partial(_real_layout, target, [shape]))
        for topic, shape, axis in _channel_layouts(target):
            yield case(f"to_{target}-{topic}", partial(_to_channels, target, shape, axis))
        for topic in ("values", "ties"):
            recipe = partial(_real_values, "float16", target, topic)
            yield named_case("QUANTIZE", "float16", f"to_{target}-{topic}", recipe)
    yield case("to_qint8-resize", partial(_real_layout, "qint8", RESIZED))


def _quantize(source: str, target: str, runs: list[Array], output: Quantization, profile: Profile) -> Trial:
    fmt = profile.precision(np.dtype(source))
    feeds: list[NamedFeed] = [{"x": fmt.round(x).astype(source)} for x in runs]
    return node_trial("QUANTIZE", feeds, profile, quantization={"y": output}, output_dtype=dtype_of(target))


def _real_values(source: str, target: str, topic: str, rng: Rng, profile: Profile) -> Trial:
    output, fmt = _calibrated(target), profile.precision(np.dtype(source))
    if topic == "values":  # past both ends of the range
        return _quantize(source, target, [rng.uniform(-10, 10, 4099) for _ in range(2)], output, profile)
    if topic == "ties":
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


def _to_channels(target: str, shape: Shape, axis: int, rng: Rng, profile: Profile) -> Trial:
    output, limits = per_channel(rng, target, shape[axis], axis), np.iinfo(dtype_of(target))
    scale, zero_point = parameters(Tensor("y", dtype_of(target), shape, output), len(shape))
    runs = [(rng.uniform(limits.min - 9, limits.max + 9, shape) - zero_point) * scale for _ in range(2)]
    return _quantize("float32", target, runs, output, profile)


def dequantize_cases() -> Iterator[Case]:
    for source in CODES:
        case = partial(named_case, "DEQUANTIZE", source)
        yield case("calibrated", partial(_codes, source, _calibrated(source)))
        for shape in _layouts(source):
            yield case(f"shape_{label(shape)}", partial(_layout, source, [shape], False, None))
    for source in ("qint8", "quint8"):
        limits = np.iinfo(dtype_of(source))
        for end, zero_point in (("lowest", limits.min), ("highest", limits.max)):
            recipe = partial(_codes, source, Quantization.per_tensor(0.043, zero_point))
            yield named_case("DEQUANTIZE", source, f"{end}_zero_point", recipe)
    for source in ("qint8", "quint8", "qint4"):
        for topic, shape, axis in _channel_layouts(source):
            recipe = partial(_layout, source, [shape], source == "qint4", axis)
            yield named_case("DEQUANTIZE", source, topic + "-constant" * (source == "qint4"), recipe)
    for source in (*CODES, "qint4", "float16"):
        case = partial(named_case, "DEQUANTIZE", source)
        yield case("constant", partial(_layout, source, [(3, 7, 11)], True, None))
        yield case("constant-graph_then_ADD", partial(_weights, source, None))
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


def _weights(source: str, axis: int | None, rng: Rng, profile: Profile) -> Trial:
    data = draw_weights(rng, profile, source, (5, 3, 2, 7))
    given = _parameters(rng, source, data.shape, axis)
    weights = Tensor("weights", data.dtype, data.shape, given, data, int4=source == "qint4")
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
