"""The cases of QUANTIZE from one quantized type to another."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, integers, quantization, shapes
from harness.cases.building import RESIZED, build_node, draw, draw_runs, named_case
from harness.cases.quantization import nearest_scales
from harness.cases.shared.elementwise import resize_sequence
from harness.model import Array, Quantization, Shape
from harness.model.graph import dtype_of
from harness.model.limits import limits_of
from harness.ops.quantize import TARGETS

_FACTORS = {"calibrated": 1, "saturating": 0.29, "coarse_output": 9.3}
_MORE_FACTORS = {"fine_output": 0.0037}
_NEAR_MISSES = {"near_scales": "near_scales", "same_scale_shifted": "same_scale"}
_EXTREMES = {"finest_output": 2.0**-20, "coarsest_output": 2.0**20}


def requantize_cases() -> Iterator[Case]:
    for source, targets in TARGETS.items():
        case = partial(named_case, "QUANTIZE", source)
        for target in targets:
            topics = [*_FACTORS, "same_scale", "ties"]
            if source == target:
                topics += [*_MORE_FACTORS, *_EXTREMES, *quantization.SHIFTS]
            if "16" not in source + target and "32" not in source:
                topics += ["highest_zero_point", "same_scale_shifted", "nearest_scales", "tiny_scales"]
            topics += ["near_scales"] * (dtype_of(source).itemsize == dtype_of(target).itemsize)
            yield case(f"to_{target}-{resize_sequence.TOPIC}", partial(_resize_sequence, source, target))
            for topic in topics + ["finest_output"] * (target == "qint32"):
                yield case(f"to_{target}-{topic}", partial(_values, source, target, topic))
    case = partial(named_case, "QUANTIZE", "qint8")
    for shape in shapes.SHAPES:
        yield case(f"to_qint8-shape_{shapes.label(shape)}", partial(_layout, [shape], ()))
    yield case("to_qint8-resize", partial(_layout, RESIZED, ()))
    yield case("to_qint8-constant", partial(_layout, [shapes.CONSTANT], ("x",)))


def _covering(type_name: str, low: float, high: float) -> Quantization:
    if type_name == "qint32":  # as an accumulator, it leaves its top bits free
        return Quantization.per_tensor(max(-low, high) / 2**20)
    return quantization.covering((low, high), dtype_of(type_name))


def _scheme(source: str, target: str, topic: str) -> tuple[Quantization, Quantization]:
    at = Quantization.per_tensor
    given, wanted = _covering(source, -7.1, 8.3), _covering(target, -8.9, 8.5)
    if topic in _NEAR_MISSES:
        same = _scheme(source, target, "same_scale")[1]
        return given, quantization.near_misses(same, dtype_of(target))[_NEAR_MISSES[topic]]
    if topic == "same_scale":  # between int8 and uint8 only the top bit changes
        zero_point = given.zero_point - 128 * (source == "quint8") + 128 * (target == "quint8")
        return given, at(given.scale, zero_point * (dtype_of(target).itemsize == 1))
    if topic == "nearest_scales":
        return nearest_scales(dtype_of(source), dtype_of(target))
    if topic == "tiny_scales":  # which are equal within any absolute tolerance
        same = _scheme(source, target, "same_scale")[1]
        return at(given.scale * 2.0**-20, given.zero_point), at(same.scale * 1.3 * 2.0**-20, same.zero_point)
    if topic == "ties":
        return at(2**-6, given.zero_point), at(2**-4, wanted.zero_point)
    if topic == "highest_zero_point":  # the difference from it needs nine bits
        ends = limits_of(dtype_of(source)).max, limits_of(dtype_of(target)).max
        return at(given.scale, ends[0]), at(wanted.scale, ends[1])
    scale = given.scale * _EXTREMES[topic] if topic in _EXTREMES else wanted.scale
    return given, at(
        scale * (_FACTORS | _MORE_FACTORS | quantization.SHIFTS).get(topic, 1), wanted.zero_point
    )


def _build(
    target: str,
    runs: Sequence[Array],
    scheme: tuple[Quantization, Quantization],
    constant: Sequence[str],
    profile: Profile,
) -> BuiltCase:
    return build_node(
        "QUANTIZE",
        [{"x": x} for x in runs],
        profile,
        constant=constant,
        quantization=dict(zip("xy", scheme, strict=True)),
        output_dtype=dtype_of(target),
    )


def _values(source: str, target: str, topic: str, rng: Rng, profile: Profile) -> BuiltCase:
    """Every 8-bit value. Of a wider type the ends, and samples of every size and of the usual range."""
    dtype = dtype_of(source)
    pool = integers.every(np.dtype(np.int8) if dtype.itemsize > 1 else dtype)
    if dtype.itemsize > 1:
        limits = limits_of(dtype)
        anywhere = rng.randint(limits.min, limits.max, 2000, np.int64) >> rng.randint(limits.bits, size=2000)
        reach = min(limits.max, 2**20)
        pool = np.concatenate([pool, [limits.min, limits.max], anywhere, rng.randint(-reach, reach, 2000)])
    # Some come twice, so that a vector kernel has a tail.
    runs = [np.resize(rng.permutation(pool), pool.size + 31).astype(dtype) for _ in range(2)]
    return _build(target, runs, _scheme(source, target, topic), (), profile)


def _resize_sequence(source: str, target: str, rng: Rng, profile: Profile) -> BuiltCase:
    pool = draw(rng, profile, source, (1024,)) >> 11 * (source == "qint32")
    scheme, usual = _scheme(source, target, "calibrated"), source == target == "qint8"
    steps = resize_sequence.steps(source if usual else "", 1, (), *[resize_sequence.LONG] * (not usual))
    return resize_sequence.build(rng, steps, [pool], lambda feed: _build(target, feed, scheme, (), profile))


def _layout(sizes: Sequence[Shape], constant: Sequence[str], rng: Rng, profile: Profile) -> BuiltCase:
    runs = [x for shape in sizes for x in draw_runs(rng, profile, "qint8", shape)]
    return _build("qint8", runs, _scheme("qint8", "qint8", "calibrated"), constant, profile)
