"""Lists the cases of QUANTIZE."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, floats, shapes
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
from harness.cases.shared.requantizing import requantize_cases
from harness.cases.shared.weights import per_channel
from harness.model import Array, Quantization, Shape, Tensor
from harness.model.graph import dtype_of
from harness.model.limits import limits_of
from harness.ops.quantize import QUANTIZE
from harness.ops.record import Operator
from harness.ops.shared.quantization import CODES
from harness.reference.shared.conversions import parameters


def quantize_cases() -> Iterator[Case]:
    case = partial(named_case, "QUANTIZE", "float32")
    for target in CODES:
        for topic in ("values", "ties", "large", "huge", "inf"):
            yield case(f"to_{target}-{topic}", partial(_real_values, "float32", target, topic))
        for shape in tensor_layouts(target):
            yield case(f"to_{target}-shape_{label(shape)}", partial(_real_layout, target, [shape]))
        yield case(f"to_{target}-{resize_sequence.TOPIC}", partial(_real_resize_sequence, target))
        for topic in other_parameters(target):
            yield case(f"to_{target}-{topic}", partial(_real_values, "float32", target, topic))
        for topic, shape, axis in channel_layouts(target):
            yield case(f"to_{target}-{topic}", partial(_to_channels, target, shape, axis))
        for topic in ("values", "ties"):
            build = partial(_real_values, "float16", target, topic)
            yield named_case("QUANTIZE", "float16", f"to_{target}-{topic}", build)
    yield case("to_qint8-per_channel-large", partial(_to_channels, "qint8", (4, 5, 19), 1, reach=2**20))
    yield case("to_qint8-constant", _real_constant)
    yield case("to_qint8-resize", partial(_real_layout, "qint8", RESIZED))


def _quantize(
    source: str, target: str, runs: list[Array], output: Quantization, profile: Profile
) -> BuiltCase:
    fmt = profile.precision(np.dtype(source))
    feeds: list[NamedFeed] = [{"x": fmt.round(x).astype(source)} for x in runs]
    return build_node("QUANTIZE", feeds, profile, quantization={"y": output}, output_dtype=dtype_of(target))


def _real_values(source: str, target: str, topic: str, rng: Rng, profile: Profile) -> BuiltCase:
    output, fmt = calibrated_parameters(target), profile.precision(np.dtype(source))
    if topic == "values":  # past both ends of the range
        return _quantize(source, target, [rng.uniform(-10, 10, 4099) for _ in range(2)], output, profile)
    if given := other_parameters(target).get(topic):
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


def _real_layout(target: str, sizes: Sequence[Shape], rng: Rng, profile: Profile) -> BuiltCase:
    runs = [x for shape in sizes for x in draw_runs(rng, profile, "float32", shape)]
    return _quantize("float32", target, runs, calibrated_parameters(target), profile)


def _real_resize_sequence(target: str, rng: Rng, profile: Profile) -> BuiltCase:
    pool, output = draw(rng, profile, "float32", (1024,)), calibrated_parameters(target)
    steps = resize_sequence.steps(target, 1, (), *[resize_sequence.LONG] * (target != "qint8"))
    return resize_sequence.build(
        rng, steps, [pool], lambda feed: _quantize("float32", target, feed, output, profile)
    )


def _real_constant(rng: Rng, profile: Profile) -> BuiltCase:
    feed: NamedFeed = {"x": draw(rng, profile, "float32", shapes.CONSTANT)}
    given, dtype = {"y": calibrated_parameters("qint8")}, dtype_of("qint8")
    return build_node("QUANTIZE", [feed] * 2, profile, constant=["x"], quantization=given, output_dtype=dtype)


def _to_channels(
    target: str, shape: Shape, axis: int, rng: Rng, profile: Profile, reach: int = 1
) -> BuiltCase:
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


@cases_for(QUANTIZE)
def _every_case(_: Operator) -> Iterator[Case]:
    yield from quantize_cases()
    yield from requantize_cases()
