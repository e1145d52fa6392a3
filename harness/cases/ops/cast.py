"""Lists the cases of CAST and BITCAST."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from harness.accuracy.formats import FLOAT32, FloatFormat
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, Run, floats, shapes
from harness.cases.building import (
    HAZARDS,
    RESIZED,
    build_node,
    draw,
    draw_runs,
    named_case,
    with_options_table,
)
from harness.cases.registry import cases_for
from harness.cases.shared.elementwise import resize_sequence
from harness.cases.shared.weights import draw_weights
from harness.model import Array, Shape, Tensor
from harness.model.limits import limits_of
from harness.ops.builder import GraphBuilder
from harness.ops.cast import BITCAST, CAST, CAST_TYPES, FLOATS, INTEGERS
from harness.ops.record import Operator
from harness.reference.cast import format_of, reinterpreted
from harness.reference.registry import expect_node

_HAZARD_TARGETS = {
    "float32": ("bool", "int32", "uint8", "float16", "float64"),
    "float16": ("bool", "int32", "float32"),
    "float64": ("bool", "int64", "float32"),
}
# Each width to a wider and a narrower one, since the loops differ by that.
_LADDERS = (
    *(("float32", target) for target in ("int32", "float16")),
    *((source, "float32") for source in ("int32", "int64", "float16", "int16", "uint8", "bool")),
    *(("int32", target) for target in ("int64", "int8", "bool")),
    ("int64", "int32"),
)


def _largest(name: str) -> float:
    return float(np.finfo(name).max) if name in FLOATS else 1 if name == "bool" else limits_of(name).max


def _overflows(source: str, target: str) -> bool:
    negative = source[0] in "if" and target[0] == "u"
    return target != "bool" and (negative or _largest(source) > _largest(target))


@cases_for(CAST)
def cast_cases(_: Operator) -> Iterator[Case]:
    for source, target in product(CAST_TYPES, repeat=2):
        topics = ["values"]
        # For the rarer sources, one narrow target of each kind stands for the rest.
        usual = source in ("float32", "int32", "int64") or target in ("int8", "uint8", "float16", "float32")
        topics += ["overflow"] * (usual and _overflows(source, target))
        if target in _HAZARD_TARGETS.get(source, ()):
            topics += [*HAZARDS, *["zero", "subnormal"] * (target not in INTEGERS)]
        topics += ["underflow"] * (target in FLOATS and source in FLOATS and _overflows(source, target))
        for topic in topics:
            yield named_case("CAST", source, f"to_{target}-{topic}", partial(_values, source, target, topic))
    for source, target in (("float32", "int32"), ("uint8", "float32")):
        case, layout = partial(named_case, "CAST", source), partial(_layout, source, target)
        for shape in shapes.SHAPES:
            yield case(f"to_{target}-shape_{shapes.label(shape)}", partial(layout, [shape], False))
        yield case(f"to_{target}-resize", partial(layout, RESIZED, False))
        yield case(f"to_{target}-constant", partial(layout, [shapes.CONSTANT], True))
    yield named_case("CAST", "int32", "to_float32-with_options", _with_options)
    for source, target in _LADDERS:
        yield named_case(
            "CAST", source, f"to_{target}-{resize_sequence.TOPIC}", partial(_resize_sequence, source, target)
        )
    yield named_case(
        "CAST", "int4", "to_float32-constant", partial(_layout, "int4", "float32", [(3, 7, 10)], True)
    )


def _build(source: str, target: str, runs: Sequence[Array], constant: bool, profile: Profile) -> BuiltCase:
    options = {"out_data_type": target.upper()}
    names = ["x"] * constant, ["x"] * (source == "int4")
    return build_node("CAST", [{"x": x} for x in runs], profile, options, constant=names[0], int4=names[1])


def _with_options(rng: Rng, profile: Profile) -> BuiltCase:
    built = _layout("int32", "float32", [(2, 3, 5)], False, rng, profile)
    return with_options_table(built, {"in_data_type": "INT32", "out_data_type": "FLOAT32"})


def _layout(
    source: str, target: str, sizes: Sequence[Shape], constant: bool, rng: Rng, profile: Profile
) -> BuiltCase:
    if constant:
        return _build(source, target, [draw_weights(rng, profile, source, sizes[0])] * 2, True, profile)
    return _build(
        source, target, [x for each in sizes for x in draw_runs(rng, profile, source, each)], False, profile
    )


def _resize_sequence(source: str, target: str, rng: Rng, profile: Profile) -> BuiltCase:
    values = draw(rng, profile, source, (256,))
    if source in INTEGERS:  # as large as the target holds, and for bool often 0
        bits = 1 if target == "bool" else 15 if profile.half else 63
        bits = min(bits, limits_of(target).bits - 1) if target in INTEGERS else bits
        values = values >> max(limits_of(source).bits - bits, 0)
    steps = resize_sequence.steps(source, 1, (), resize_sequence.LONG)
    return resize_sequence.build(
        rng, steps, [values], lambda feed: _build(source, target, feed, False, profile)
    )


def _integer_pool(rng: Rng, source: str) -> Array:
    """Every size, the ends of every type, and the neighbours of ties between floats."""
    limits = limits_of(source)
    powers = [2**bits for bits in range(64)]
    ties = [power + odd * (power >> bits) for power in powers for bits in (11, 24, 53) for odd in (1, 3)]
    marks = {
        sign * mark + step
        for mark in (*powers, *ties, 65504, 65520)
        for sign in (1, -1)
        for step in (-1, 0, 1)
    }
    anywhere = rng.randint(limits.min, limits.max, 600, np.int64) >> rng.randint(limits.bits, size=600)
    return np.append(np.array(sorted(m for m in marks if limits.min <= m <= limits.max), np.int64), anywhere)


def _float_pool(rng: Rng, fmt: FloatFormat) -> Array:
    """Normal numbers: of every size, around whole numbers, and around ties between narrower floats."""
    lowest, highest = np.frexp([fmt.tiny, min(fmt.max, 2.0**140)])[1]
    anywhere = np.ldexp(rng.uniform(0.5, 1, 500), rng.randint(max(lowest, -160), highest, 500))
    ties = (1 + np.array([1, 3, 5]) * 2.0**-bits for bits in (11, 24))
    marks = [2.0 ** np.arange(66), np.arange(1, 9) / 2, *ties, [65504, 65520, FLOAT32.max, FLOAT32.overflow]]
    near = np.concatenate([floats.neighbours(np.concatenate(marks), fmt, 1), 2.0 ** np.arange(33) - 0.5])
    pool = fmt.round(np.concatenate([near, anywhere, rng.uniform(0.01, 300, 300)]))
    return np.concatenate([pool := pool[np.isfinite(pool)], -pool])


def _values(source: str, target: str, topic: str, rng: Rng, profile: Profile) -> BuiltCase:
    if source == "bool":
        return _build(source, target, draw_runs(rng, profile, source, (131,)), False, profile)
    fmt = format_of(np.dtype(source), profile)
    pool = _float_pool(rng, fmt) if source in FLOATS else _integer_pool(rng, source)
    small, beyond = np.zeros((2, pool.size), bool)
    if target in FLOATS:
        result = format_of(np.dtype(target), profile)
        small, beyond = result.is_subnormal(pool.astype(np.float64)), np.abs(pool * 1.0) >= result.overflow
    elif target != "bool":
        low, high = limits_of(target).min, limits_of(target).max
        whole = np.trunc(pool) if source in FLOATS else pool
        beyond = (whole < low) | (whole >= float(high + 1) if source in FLOATS else whole > high)
    harmless = np.append(pool[~small & ~beyond], np.zeros(40 * (target == "bool"), pool.dtype))
    step = fmt.tiny * fmt.eps
    special = {
        "values": harmless,
        "overflow": pool[beyond],
        "underflow": pool[small],
        "zero": np.array([0.0, -0.0]),
        "subnormal": np.array([step, -step, fmt.tiny / 2, step - fmt.tiny]),
        **{name: np.array(values) for name, values in HAZARDS.items()},
    }[topic]
    # Inputs in half precision do not reach every hazard.
    special = special if special.size else harmless
    runs = [floats.scatter(rng, (special,), (harmless,), run)[0].astype(source) for run in (0, 1)]
    return _build(source, target, runs, False, profile)


@cases_for(BITCAST)
def bitcast_cases(_: Operator) -> Iterator[Case]:
    pairs = [("float32", other) for other in ("int32", "uint32", "int16", "uint8", "int64")]
    pairs += [("float16", "int16"), ("float16", "int8"), ("float64", "int64"), ("float64", "uint32")]
    pairs += [("int8", "uint8"), ("int32", "uint32"), ("int32", "uint16"), ("uint64", "int8")]
    for source, target in (*pairs, *(pair[::-1] for pair in pairs)):
        usual = (source, target) in (("float32", "uint8"), ("uint8", "float32"))
        case, built = partial(named_case, "BITCAST", source), partial(_bitcast, source, target)
        for shape in [(2, 3, 5), *[(), (4, 4), (2, 0, 3), (2, 1, 3, 2, 2, 3), (17501,)] * usual]:
            yield case(f"to_{target}-shape_{shapes.label(shape)}", partial(built, [shape]))
        if usual:
            yield case(f"to_{target}-resize", partial(built, RESIZED))


def _bitcast(source: str, target: str, sizes: Sequence[Shape], rng: Rng, profile: Profile) -> BuiltCase:
    """`sizes` are those of the wider side. The float side is the one that is drawn, so it has no hazards."""
    old, new = np.dtype(source), np.dtype(target)
    drawn = new if new.kind == "f" else old
    parts = (max(old.itemsize, new.itemsize) // drawn.itemsize,)
    values = [x for each in sizes for x in draw_runs(rng, profile, drawn.name, each + parts * (parts > (1,)))]
    inputs = [reinterpreted(x, drawn, old) for x in values]
    x, y = (
        Tensor(name, first.dtype, first.shape, signature=(-1,) * first.ndim if len(sizes) > 1 else None)
        for name, first in (("x", inputs[0]), ("y", reinterpreted(inputs[0], old, new)))
    )
    builder = GraphBuilder()
    node = builder.add("BITCAST", [x], y)
    runs = (Run((each,), expect_node(node, [each], profile)) for each in inputs)
    return BuiltCase(builder.graph(y), tuple(runs))
