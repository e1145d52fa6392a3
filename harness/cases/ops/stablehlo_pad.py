"""Lists the cases of STABLEHLO_PAD and DILATE.

- `low_grow`, `high_cut`, `low_mixed`: that edge's paddings are positive, negative or both.
- `interior_last`, `interior_not_last`, `interior_all`: the axes that get gaps.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from harness.cases import (
    Case,
    Rng,
    Sample,
    Tag,
    case_of,
    cases_for,
    fed,
    fixed,
    named,
    one_node,
    sampler,
    table,
    tensor,
)
from harness.cases.extras import constant, resized
from harness.cases.fills import with_landmarks
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import Factor
from harness.cases.shapes import EVERY_RANK, RESIZED, ROW_LENGTHS
from harness.cases.shared.index_width import BEYOND_16_BITS, BEYOND_24_BITS, with_large_count
from harness.cases.shared.moving import next_landmark, special_scalar_cases, special_value_cases
from harness.cases.tags import UNUSUAL_ENCODING
from harness.model import Shape
from harness.ops.shared.indexing import PLAIN, Indexing
from harness.ops.stablehlo_pad import DILATE, STABLEHLO_PAD

_SHAPES = [(19,), (4, 5, 7), (2, 4, 5, 8), (3, 3, 2, 3, 3, 4)]
_DRAWN_SHAPES = EVERY_RANK[1:6]
# The amounts on the last axes. Those further in front repeat them.
_ENDS = {"none": (0,), "grow": (1, 0, 3, 2), "cut": (0, -1, 0, -2), "mixed": (2, -1, 1, -1)}
_GAPS = {"none": (0,), "last": (0,) * 5 + (2,), "not_last": (1, 0, 1, 1, 2, 0), "all": (1, 3, 1, 2)}
_PAD_FACTORS: Factors = {"shape": _SHAPES, "low": [*_ENDS], "high": [*_ENDS], "interior": [*_GAPS]}
_DILATE_TYPES = [
    name for name in PLAIN if name not in ("bool", "float16")
]  # those of the converter's dialect


def _last(amounts: Sequence[int], rank: int) -> tuple[int, ...]:
    return (tuple(amounts) * rank)[-rank:]


def _pad(op: Indexing, type_name: str, shape: Shape, low: Shape, high: Shape, interior: Shape) -> Sample:
    inputs = {
        "x": tensor(type_name, shape, fill=with_landmarks),
        "value": tensor(type_name, (), constant=True),
    }
    return one_node(
        op, inputs, {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": interior}
    )


def _named_pad(op: Indexing, type_name: str, shape: Shape, low: str, high: str, interior: str) -> Sample:
    """Where both ends are cut, the high one is cut on other axes, so that the output has elements."""
    highs = _ENDS[high] if high in ("none", "grow") else (*_ENDS[high][1:], _ENDS[high][0])
    highs = highs if len(shape) > 1 else _ENDS[high]
    amounts = (_last(each, len(shape)) for each in (_ENDS[low], highs, _GAPS[interior]))
    return _pad(op, type_name, shape, *amounts)


def _amounts(*choices: int) -> Callable[[Rng, Row], Shape]:
    """Draws one for each axis. An axis that is too short to be cut at both ends is not cut."""
    return lambda rng, row: tuple(
        max(choices[rng.randint(len(choices))], -((length - 1) // 2)) for length in row["shape"]
    )


_EDGES = _amounts(0, 0, 0, 1, 2, -1, -2)
_DRAWN: dict[str, Factor] = {
    "shape": _DRAWN_SHAPES,
    "low": _EDGES,
    "high": _EDGES,
    "interior": _amounts(0, 0, 0, 1, 2),
}


@sampler(STABLEHLO_PAD, STABLEHLO_PAD.types, _DRAWN)
def _drawn_pad(
    op: Indexing, type_name: str, shape: Shape, low: Shape, high: Shape, interior: Shape
) -> Sample:
    """Only an axis of at least three elements has gaps, so that a cut leaves some of them."""
    return _pad(
        op, type_name, shape, low, high, tuple(gap * (n > 2) for gap, n in zip(interior, shape, strict=True))
    )


def _shared_cases(op: Indexing, usual: Callable[[str], Sample]) -> Iterator[Case]:
    yield from special_value_cases(usual, "x")
    yield from named(
        {
            "constant": constant(usual("float32")),
            "resize": resized(usual("float32"), x=RESIZED),
            "sizes": resized(usual("float32"), x=[(2, 3, length) for length in ROW_LENGTHS]),
            "empty": resized(usual("float32"), x=[(2, 0, 3)]),
        }
    )

    def with_fed_value(type_name: str) -> Sample:
        return replace(usual(type_name).change("value", constant=False), runs=4)

    for type_name in ("float32", "int32"):
        yield case_of("fed_value", with_fed_value(type_name).change("value", fill=next_landmark()))
    for case in special_scalar_cases(with_fed_value, "value"):
        yield replace(case, name=f"{case.name}-value")


@cases_for(STABLEHLO_PAD)
def pad_cases(op: Indexing) -> Iterator[Case]:
    usual = partial(_pad, op, shape=(4, 5, 7), low=(1, 2, -2), high=(0, 1, 3), interior=(1, 0, 2))
    yield from table(op, "float32", _named_pad, _PAD_FACTORS)
    yield from (case_of("values", usual(type_name)) for type_name in op.types)
    yield from _shared_cases(op, usual)
    on_a_vector = partial(_pad, op, "float32", (19,))
    yield from named(
        {
            "all_cut_off": on_a_vector((-21,), (9,), (0,)).change("value", constant=False),
            "empty_output": _pad(op, "float32", (3, 4), (0, -1), (1, -3), (0, 0)).tagged(Tag.EMPTY),
            BEYOND_16_BITS: on_a_vector((66001,), (3,), (1,)),
            BEYOND_24_BITS: with_large_count(on_a_vector((17_000_001,), (3,), (1,))),
        }
    )


@sampler(DILATE, _DILATE_TYPES, {"shape": _DRAWN_SHAPES, "dilations": _amounts(1, 1, 2, 3)})
def _dilate(op: Indexing, type_name: str, shape: Shape, dilations: Shape) -> Sample:
    x, value = tensor(type_name, shape, fill=with_landmarks), tensor(type_name, (), constant=True)
    unusual = "" if type_name in _DILATE_TYPES else f"{UNUSUAL_ENCODING}DILATE of {type_name}"
    return one_node(op, {"x": x, "dilations": fixed(dilations), "value": value}, unusual=unusual)


def _named_dilate(op: Indexing, type_name: str, shape: Shape, interior: str) -> Sample:
    return _dilate(op, type_name, shape, tuple(gap + 1 for gap in _last(_GAPS[interior], len(shape))))


@cases_for(DILATE)
def dilate_cases(op: Indexing) -> Iterator[Case]:
    usual = partial(_dilate, op, shape=(4, 5, 7), dilations=(2, 1, 3))
    yield from table(op, "float32", _named_dilate, {"shape": _SHAPES, "interior": [*_GAPS]})
    yield from (case_of("values", usual(type_name)) for type_name in op.types)
    yield from (case for case in _shared_cases(op, usual) if case.type in _DILATE_TYPES)
    yield from named(
        {
            "fed_dilations": usual("float32").with_tensors(dilations=fed([(2, 1, 3), (1, 3, 2), (1, 1, 1)])),
            BEYOND_16_BITS: _dilate(op, "float32", (3, 7), (2, 2731)),
        }
    )
