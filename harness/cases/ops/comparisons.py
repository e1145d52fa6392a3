"""Lists the cases of the six comparisons."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Case, Draw, Sample, cases_for, floats, integers, named, one_node, sampler, tensor
from harness.cases.extras import NAN, read_twice, with_special
from harness.cases.fills import ordinary
from harness.cases.hazards import KINDS, ORDINARY, classify, tags_for
from harness.cases.quantization import covering, near_misses, usual_parameters
from harness.cases.rng import Rng, seeded
from harness.cases.sample import ANY_LENGTH
from harness.cases.shapes import BROADCASTS, COMMON_LAYOUTS, RARE_LAYOUTS, SHAPES, OperandShapes
from harness.cases.shared.predicates import BINARY_FACTORS, distinct_values, layout_samples
from harness.cases.size_sequences import EVERY_PATH, every_path, through_sizes
from harness.model import Array, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.ops.comparisons import EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, NOT_EQUAL
from harness.ops.shared.predicate import Predicate

_COMPARISONS = (LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL, NOT_EQUAL)
_KINDS = (ORDINARY, "nan", "inf", "zero", "subnormal")
_A, _B = (-5.3, 7.9), (-4.7, 2.9)
_SPANS = {"calibrated": (_A, _B), "same_parameters": (_A, _A)}
_QINT8_SPANS = {
    "narrow_input": ((-0.069, 0.103), (-0.061, 0.038)),
    "wide_input": ((-530, 790), (-470, 290)),
    "opposite_zero_points": ((0, 7.9), (-4.7, 0)),
}


def _plain(op: Predicate, type_name: str, shape: Shape, other: Shape) -> Sample:
    return one_node(op, {"a": tensor(type_name, shape), "b": tensor(type_name, other)})


def _few_values(op: Predicate, type_name: str, *layout: Shape) -> Sample:
    """Both operands pick from the same three values, so that a third of the pairs are equal."""

    def fill(draw: Draw) -> Array:
        few = distinct_values(seeded(f"{op.name}-{layout}"), draw.profile, type_name)[:3]
        return np.asarray(few[draw.rng.randint(few.size, size=draw.shape, dtype=np.int64)])

    return _plain(op, type_name, *layout).change("a", "b", fill=fill)


def compare(op: Predicate, type_name: str, shape: Shape, other: Shape) -> Sample:
    if op in (EQUAL, NOT_EQUAL):
        return _few_values(op, type_name, shape, other)
    sample = _plain(op, type_name, shape, other)
    if type_name in ("qint8", "quint8"):
        return sample.change("b", quantization=covering(_B, dtype_of(type_name)))
    return sample


for _op in _COMPARISONS:
    sampler(_op, _op.types, BINARY_FACTORS)(compare)


@cases_for(*_COMPARISONS)
def comparison_cases(op: Predicate) -> Iterator[Case]:
    for type_name in op.types:
        layouts = list(COMMON_LAYOUTS if type_name == "float32" else RARE_LAYOUTS)
        if op is GREATER:  # lowered forms rest on it, so it has more
            pairs = BROADCASTS if type_name == "float32" else BROADCASTS[:1]
            layouts += [OperandShapes((shape, shape)) for shape in SHAPES if type_name == "qint8"]
            layouts += [OperandShapes(each) for pair in pairs for each in (pair, pair[::-1])]
        yield from named(layout_samples(op, partial(compare, op, type_name), layouts))
        if type_name != "bool":  # every layout has all four pairs
            yield from named(_value_samples(op, type_name))
    # A kernel for a broadcast often swaps or negates another comparison, which ties and NaN would show.
    for name, layout in {"a": ((37, 1), (37, 19)), "b": ((37, 19), (37, 1))}.items():
        ties = _few_values(op, "float32", *layout)
        yield from named(
            {f"ties-broadcast_{name}": ties, f"nan-broadcast_{name}": with_special(ties, NAN, "a", "b")}
        )
    # Only NaN shows whether a backend knows the answer without looking.
    twice = read_twice(_plain(op, "float32", (191,), (191,)), "a", "b")
    yield from named({"nan-graph_same_tensor_twice": with_special(twice, NAN, "a")})


def _value_samples(op: Predicate, type_name: str) -> dict[str, Sample]:
    plain, dtype = _plain(op, type_name, ANY_LENGTH, ANY_LENGTH), dtype_of(type_name)

    def whole(pairs: Callable[[Draw], tuple[Array, ...]]) -> Sample:
        """The first run has the pairs as they are, and the second has them shuffled."""

        def fill(_: Sample, rng: Rng, profile: Profile) -> list[dict[str, Array]]:
            a, b = pairs(Draw(rng, profile, type_name, ANY_LENGTH))
            order = rng.permutation(a.size)
            return [{"a": a, "b": b}, {"a": a[order], "b": b[order]}]

        return replace(plain, joint_fill=fill)

    samples = {}
    if dtype.kind == "f":
        samples = {kind: whole(partial(_float_pairs, kind)).tagged(*tags_for(kind)) for kind in _KINDS}
        steps = every_path(2, (0, 1), False)
        samples[f"nan-{EVERY_PATH}"] = through_sizes(plain, steps, _three_and_nan).tagged(NAN.tag)
    elif is_quantized(type_name):
        for label, spans in (_SPANS | _QINT8_SPANS if type_name == "qint8" else _SPANS).items():
            a, b = (covering(span, dtype) for span in spans)
            samples[label] = whole(_integer_pairs).change("a", quantization=a).change("b", quantization=b)
        if type_name != "qint16":
            for label, b in near_misses(usual_parameters(type_name), dtype).items():
                samples[label] = whole(_near_codes).change("b", quantization=b)
    else:
        samples[ORDINARY] = whole(_integer_pairs)
    if type_name in ("float32", "int32", "int64", "qint8"):
        samples["ties"] = _plain(op, type_name, (1023,), (1023,)).change("b", fill=_next_to_a)
    return samples


def _float_pairs(kind: str, draw: Draw) -> tuple[Array, ...]:
    pool = floats.binary_pool(draw.rng, draw.format)
    chosen = classify(pool, np.ones_like(pool[0]), draw.format, _KINDS) == KINDS.index(kind)
    return tuple(floats.other_nans(draw.rng, side[chosen]).astype(draw.dtype) for side in pool)


def _integer_pairs(draw: Draw) -> tuple[Array, ...]:
    a, b = integers.pool(draw.rng, draw.dtype, 2)
    if draw.dtype.itemsize == 1:
        again = draw.rng.randint(a.size, size=63)  # a tail after whole vectors of any width
        return np.append(a, a[again]), np.append(b, b[again])
    c, d = integers.around_powers(draw.dtype, 2)
    # A detour through float32 would make neighbours equal.
    return np.concatenate([a, a | 1, c]), np.concatenate([b, a & ~1, d])


def _near_codes(draw: Draw) -> tuple[Array, ...]:
    """A near miss between the parameters shows only between near codes."""
    a, b = _integer_pairs(draw)
    near = np.abs(a - b) < 32
    return a[near], b[near]


def _next_to_a(draw: Draw) -> Array:
    """Draws values that equal those of `a`, or differ from them in one bit."""
    a, rng = draw.drawn["a"][draw.run], draw.rng
    if draw.dtype.kind == "f":
        return a + rng.randint(-1, 2, a.size) * draw.format.ulp(a)
    bits = rng.randint(8 * draw.dtype.itemsize, size=a.size, dtype=np.int64)
    return a.astype(np.int64) ^ (rng.randint(2, size=a.size, dtype=np.int64) << bits)


def _three_and_nan(sample: Sample, rng: Rng, profile: Profile) -> list[Array]:
    draw = Draw(rng, profile, sample.type, (3,))
    return [np.append(ordinary(draw), NAN.values(draw.format))] * 2
