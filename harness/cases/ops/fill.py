"""Lists the cases of ZEROS_LIKE, FILL and RANGE.

- `short`: a RANGE has one element or none.
- `inexact`: its delta is one such as 0.1.
- `large`, `wide`: it has integers that floats do not hold, or spans more than 31 bits.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.cases import (
    Case,
    Sample,
    Tag,
    TensorSpec,
    case_of,
    cases_for,
    fixed,
    named,
    one_node,
    sampler,
    tensor,
)
from harness.cases.extras import constant, resized
from harness.cases.fills import with_landmarks
from harness.cases.shapes import EVERY_RANK, RESIZED, ROW_LENGTHS, frequent
from harness.cases.shared.moving import (
    layout_cases,
    next_landmark,
    run_by_run,
    special_scalar_cases,
    special_value_cases,
)
from harness.model import Shape
from harness.ops.fill import FILL, RANGE, ZEROS_LIKE
from harness.ops.shared.indexing import WIDE_INDICES, Indexing

_Runs = dict[str, list[tuple[float, float, float]]]
_SIZES = [(3, n) for n in ROW_LENGTHS[1:]]


@sampler(ZEROS_LIKE, ZEROS_LIKE.types, {"shape": EVERY_RANK})
def zeros_like(op: Indexing, type_name: str, shape: Shape = (2, 3, 5), runs: int = 2) -> Sample:
    return one_node(op, {"x": tensor(type_name, shape, fill=with_landmarks)}, runs=runs)


@cases_for(ZEROS_LIKE)
def zeros_cases(op: Indexing) -> Iterator[Case]:
    sample = partial(zeros_like, op, runs=3)
    yield from layout_cases(op, op.types, zeros_like)
    yield from special_value_cases(partial(sample, shape=(67,)), "x")
    for type_name in op.types:
        yield case_of("sizes", resized(sample(type_name), x=_SIZES))
    yield from named(
        {"constant": constant(sample("float32")), "resize": resized(sample("float32"), x=RESIZED)}
    )


@sampler(FILL, FILL.types, {"dims": EVERY_RANK, "dims_type": WIDE_INDICES})
def fill(op: Indexing, type_name: str, dims: Shape, dims_type: str = "int32", runs: int = 2) -> Sample:
    inputs = {"dims": fixed(dims, dims_type), "value": tensor(type_name, (), fill=with_landmarks)}
    sample = one_node(op, inputs, runs=runs)
    return sample.tagged(Tag.EMPTY) if 0 in dims else sample


@cases_for(FILL)
def fill_cases(op: Indexing) -> Iterator[Case]:
    yield from layout_cases(op, op.types, fill)
    yield from special_scalar_cases(partial(fill, op, dims=(67,), runs=3), "value")
    for type_name in frequent(op.types):
        sizes = run_by_run(fill(op, type_name, dims) for dims in _SIZES)
        yield case_of("sizes", sizes.change("value", fill=next_landmark()))
    sample = partial(fill, op, "float32", runs=3)
    fed_dims = {name: run_by_run(sample(dims, name) for dims in RESIZED) for name in WIDE_INDICES}
    yield from named(
        {
            "constant": constant(sample((2, 3, 5))),
            "dims_int64-shape_2x3x5": sample((2, 3, 5), "int64"),
            **{f"dims_{name}-fed_dims": each for name, each in fed_dims.items()},
            "constant_value-fed_dims": constant(fed_dims["int32"], "value"),
        }
    )


# Start, limit and delta for each run. Where a delta is inexact, the limit is far from any element, so that
# the count does not depend on the precision.
_WHOLE: _Runs = {
    "up": [(0, 17, 1), (-5, 30, 7), (3, 11, 4)],
    "down": [(17, 0, -1), (30, -5, -7), (-3, -12, -4)],
    "short": [(2, 3, 5), (4, 4, 1), (-1, -2, -9), (6, 6, -2)],
}
_REAL: _Runs = {
    "fractions": [(0.5, 4.25, 0.25), (-3, 2.125, 0.375), (7.5, -1, -0.5)],
    "inexact": [(0.1, 3.05, 0.1), (-2.3, 9.25, 0.7), (5.9, -4.15, -0.3)],
}
_BY_TYPE: dict[str, _Runs] = {
    "float32": _WHOLE | _REAL | {"long": [(0, 2001, 1), (1000, -23, -0.5)]},
    "float16": {"up": _WHOLE["up"], **_REAL},
    "int32": _WHOLE
    | {
        "long": [(0, 70001, 1), (5, -140001, -2)],
        "large": [(2**24 + 1, 2**24 + 40, 3), (1 - 2**31, 40 - 2**31, 5), (2**31 - 30, 2**31 - 1, 7)],
        "wide": [(-(2**30) - 9, 2**30 + 9, 2**28 + 1), (2**30 + 77, -(2**30), -(2**27) - 3)],
    },
    "int64": _WHOLE | {"large": [(2**53 + 1, 2**53 + 40, 3), (-(2**40), 2**41, 2**37 + 1)]},
}
_TAGS = {"large": Tag.LARGE, "wide": Tag.LARGE, "short": Tag.EMPTY}


def _range(op: Indexing, type_name: str, runs: Sequence[tuple[float, float, float]]) -> Sample:
    def scalar(place: int) -> TensorSpec:  # unlike given values, a fill's are rounded to the profile
        return tensor(type_name, (), fill=lambda draw: np.array(runs[draw.run][place]))

    return one_node(op, {"start": scalar(0), "limit": scalar(1), "delta": scalar(2)}, runs=len(runs))


@sampler(RANGE, RANGE.types, {"start": range(-9, 10), "delta": (1, 2, 7, -1, -3), "count": range(1, 40)})
def constant_range(op: Indexing, type_name: str, start: int, delta: int, count: int) -> Sample:
    return constant(_range(op, type_name, [(start, start + count * delta, delta)] * 3))


@cases_for(RANGE)
def range_cases(op: Indexing) -> Iterator[Case]:
    for type_name in op.types:
        samples = {label: _range(op, type_name, runs) for label, runs in _BY_TYPE[type_name].items()}
        samples |= {label: samples[label].tagged(tag) for label, tag in _TAGS.items() if label in samples}
        limits = _range(op, type_name, [(1, limit, 2) for limit in (9, 40, 4)])
        samples["constant"] = constant_range(op, type_name, start=-5, delta=7, count=5)
        samples["fed_limit"] = constant(limits, "start", "delta")
        yield from named(samples)
