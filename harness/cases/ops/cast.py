"""Lists the cases of CAST and BITCAST.

- `values`: what the output type holds, with every size, the ends of every type, and the neighbours of ties.
- `overflow`: what it does not hold. Under `fp16`, this and `underflow` have ordinary values where no half
  reaches the hazard.
- `shape_2x3x5`: in BITCAST, the shape on the side of the wider type.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from harness.accuracy.formats import BFLOAT16, FLOAT16, FLOAT32, FloatFormat
from harness.accuracy.profiles import Profile
from harness.cases import (
    Case,
    Draw,
    Rng,
    Sample,
    case_of,
    cases_for,
    floats,
    named,
    one_node,
    sampler,
    tensor,
)
from harness.cases.extras import INF, NAN, constant, with_options_table
from harness.cases.fills import ordinary
from harness.cases.hazards import ORDINARY, tags_for
from harness.cases.pairwise import Row
from harness.cases.sample import ANY_LENGTH
from harness.cases.shapes import EVERY_RANK, MAIN_TYPES, label
from harness.cases.shared.conversions import RESIZED_TWICE, every_layout
from harness.cases.size_sequences import EVERY_SIZE, LONG, every_size, through_sizes
from harness.cases.tags import UNUSUAL_ENCODING, Tag
from harness.model import Array, Shape
from harness.model.limits import limits_of
from harness.ops.cast import BITCAST, CAST, CAST_TYPES, FLOATS, INTEGERS
from harness.ops.record import Operator
from harness.reference.cast import format_of

_HAZARD_TARGETS = {
    "float32": ("bool", "int32", "uint8", "float16", "float64"),
    "float16": ("bool", "int32", "float32"),
    "float64": ("bool", "int64", "float32"),
}
# Each width to a wider and a narrower one, since the loops differ by that.
_AT_EVERY_SIZE = (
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


def _holds_ordinary_values(row: Row) -> bool:
    return row["target"][0] != "u" if row["type"] in FLOATS else not _overflows(row["type"], row["target"])


def _fitting(target: str, draw: Draw) -> Array:
    """Draws integers as large as the target holds, which for bool are often 0."""
    bits = 1 if target == "bool" else 15 if draw.profile.narrow == FLOAT16 else 63
    bits = min(bits, limits_of(target).bits - 1) if target in INTEGERS else bits
    return ordinary(draw) >> max(limits_of(draw.dtype).bits - bits, 0)


@sampler(CAST, CAST_TYPES, {"target": CAST_TYPES, "shape": EVERY_RANK}, _holds_ordinary_values)
def cast(op: Operator, source: str, target: str, shape: Shape = ANY_LENGTH) -> Sample:
    x = tensor(source, shape, fill=partial(_fitting, target) if source in INTEGERS else ordinary)
    return one_node(op, {"x": x}, {"out_data_type": target.upper()})


@cases_for(CAST)
def cast_cases(op: Operator) -> Iterator[Case]:
    for source, target in product(CAST_TYPES, repeat=2):
        yield from named(_value_samples(op, source, target), f"to_{target}")
    for source, target in (("float32", "int32"), ("uint8", "float32")):
        yield from named(every_layout(cast(op, source, target)), f"to_{target}")
    for source, target in _AT_EVERY_SIZE:
        steps = every_size(source in MAIN_TYPES, 1, (), LONG)
        yield case_of(f"to_{target}-{EVERY_SIZE}", through_sizes(cast(op, source, target), steps, 256))
    for source, shape in (("int4", (3, 7, 10)), ("uint4", (3, 7, 11)), ("int2", (3, 7, 11))):
        yield case_of("to_float32-constant", constant(cast(op, source, "float32", shape)))
    unusual = replace(
        cast(op, "int32", "float32", (2, 3, 5)), unusual=UNUSUAL_ENCODING + "an options table on CAST"
    )
    options = {"in_data_type": "INT32", "out_data_type": "FLOAT32"}
    yield case_of("to_float32-with_options", with_options_table(unusual, options))


def _value_samples(op: Operator, source: str, target: str) -> dict[str, Sample]:
    if source == "bool":
        return {ORDINARY: cast(op, source, target, (131,))}
    kinds = [ORDINARY]
    if _overflows(source, target):
        # For the rarer sources, one narrow target of each kind stands for the rest.
        if source in ("float32", "int32", "int64") or target in ("int8", "uint8", "float16", "float32"):
            kinds.append(Tag.OVERFLOW)
        if source in FLOATS and target in FLOATS:
            kinds.append(Tag.UNDERFLOW)
    if target in _HAZARD_TARGETS.get(source, ()):
        kinds += [Tag.NAN, Tag.INF] if target in INTEGERS else [Tag.NAN, Tag.INF, Tag.ZERO, Tag.SUBNORMAL]
    plain = cast(op, source, target)
    return {
        kind: replace(plain, joint_fill=partial(_of_kind, target, kind)).tagged(*tags_for(kind))
        for kind in kinds
    }


def _integer_pool(rng: Rng, source: str, profile: Profile) -> Array:
    """Draws integers of every size, the ends of every type, and the neighbours of ties between floats."""
    limits = limits_of(source)
    powers = [2**bits for bits in range(64)]
    precisions = (8, 11, 24, 53) if profile.narrow == BFLOAT16 else (11, 24, 53)
    ties = [power + odd * (power >> bits) for power in powers for bits in precisions for odd in (1, 3)]
    marks = {
        sign * mark + step
        for mark in (*powers, *ties, 65504, 65520)
        for sign in (1, -1)
        for step in (-1, 0, 1)
    }
    anywhere = rng.randint(limits.min, limits.max, 600, np.int64) >> rng.randint(limits.bits, size=600)
    return np.append(np.array(sorted(m for m in marks if limits.min <= m <= limits.max), np.int64), anywhere)


def _float_pool(rng: Rng, fmt: FloatFormat) -> Array:
    """Draws normal numbers of every size, around whole numbers, and around ties of narrower floats."""
    lowest, highest = np.frexp([fmt.tiny, min(fmt.max, 2.0**140)])[1]
    anywhere = np.ldexp(rng.uniform(0.5, 1, 500), rng.randint(max(lowest, -160), highest, 500))
    ties = (1 + np.array([1, 3, 5]) * 2.0**-bits for bits in (11, 24))
    marks = [2.0 ** np.arange(66), np.arange(1, 9) / 2, *ties, [65504, 65520, FLOAT32.max, FLOAT32.overflow]]
    near = np.concatenate([floats.neighbours(np.concatenate(marks), fmt, 1), 2.0 ** np.arange(33) - 0.5])
    pool = fmt.round(np.concatenate([near, anywhere, rng.uniform(0.01, 300, 300)]))
    return np.concatenate([pool := pool[np.isfinite(pool)], -pool])


def _of_kind(target: str, kind: str, sample: Sample, rng: Rng, profile: Profile) -> list[dict[str, Array]]:
    """Both runs take from one pool, because what is drawn for it decides the tensor's length."""
    source = sample.type
    fmt = format_of(np.dtype(source), profile)
    pool = _float_pool(rng, fmt) if source in FLOATS else _integer_pool(rng, source, profile)
    small, beyond = np.zeros((2, pool.size), bool)
    if target in FLOATS:
        result = format_of(np.dtype(target), profile)
        small, beyond = result.is_subnormal(pool.astype(np.float64)), np.abs(pool * 1.0) >= result.overflow
    elif target != "bool":
        low, high = limits_of(target).min, limits_of(target).max
        whole = np.trunc(pool) if source in FLOATS else pool
        beyond = (whole < low) | (whole >= float(high + 1) if source in FLOATS else whole > high)
    harmless = np.append(pool[~small & ~beyond], np.zeros(40 if target == "bool" else 0, pool.dtype))
    step = fmt.tiny * fmt.eps
    pools: dict[str, Array] = {
        ORDINARY: harmless,
        Tag.OVERFLOW: pool[beyond],
        Tag.UNDERFLOW: pool[small],
        Tag.ZERO: np.array([0.0, -0.0]),
        Tag.SUBNORMAL: np.array([step, -step, fmt.tiny / 2, step - fmt.tiny]),
        **{each.tag: np.array(each.values(fmt)) for each in (NAN, INF)},
    }
    # Inputs in a narrow format do not reach every hazard.
    special = pools[kind] if pools[kind].size else harmless
    return [{"x": floats.scatter(rng, (special,), (harmless,), run)[0]} for run in (0, 1)]


def _bits_of(target: str, draw: Draw) -> Array:
    """Draws the bits of ordinary floats, so that the results have no hazards."""
    count = draw.size * draw.dtype.itemsize // np.dtype(target).itemsize
    return ordinary(replace(draw, type=target, shape=(count,))).view(draw.dtype)


def _bitcast(op: Operator, source: str, target: str, *sizes: Shape) -> Sample:
    """`sizes` are the shapes on the side of the wider type."""

    def shapes(own: str, other: str) -> list[Shape]:
        parts = np.dtype(other).itemsize // np.dtype(own).itemsize
        return [(*shape, parts) if parts > 1 else shape for shape in sizes]

    fill = partial(_bits_of, target) if target in FLOATS else ordinary
    x, y = tensor(source, *shapes(source, target), fill=fill), tensor(target, *shapes(target, source))
    return one_node(op, {"x": x}, outputs={"y": y})


def _no_wider(row: Row) -> bool:
    return bool(np.dtype(row["target"]).itemsize <= np.dtype(row["type"]).itemsize)


@sampler(BITCAST, BITCAST.dtypes, {"target": INTEGERS, "shape": EVERY_RANK}, _no_wider)
def bitcast(op: Operator, source: str, target: str, shape: Shape) -> Sample:
    """The target is an integer type, because the bits of an arbitrary tensor may be those of NaN."""
    return _bitcast(op, source, target, shape)


@cases_for(BITCAST)
def bitcast_cases(op: Operator) -> Iterator[Case]:
    pairs = [("float32", other) for other in ("int32", "uint32", "int16", "uint8", "int64")]
    pairs += [("float16", "int16"), ("float16", "int8"), ("float64", "int64"), ("float64", "uint32")]
    pairs += [("int8", "uint8"), ("int32", "uint32"), ("int32", "uint16"), ("uint64", "int8")]
    for source, target in (*pairs, *(pair[::-1] for pair in pairs)):
        sample = partial(_bitcast, op, source, target)
        yield case_of(f"to_{target}-shape_2x3x5", sample((2, 3, 5)))
        if {source, target} == {"float32", "uint8"}:
            for shape in ((), (4, 4), (2, 0, 3), (2, 1, 3, 2, 2, 3), (17501,)):
                yield case_of(f"to_{target}-shape_{label(shape)}", sample(shape))
            yield case_of(f"to_{target}-resize", sample(*RESIZED_TWICE))
