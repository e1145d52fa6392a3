"""Lists the cases that every operator gets which only moves or picks values.

- `picks_2x3`: the shape of the indices, without batch axes and coordinates. `picks_none` is one index.
- `depth_2`: the number of coordinates per index, or in ONE_HOT the length of the new axis.
- `constant_x`, `fed_depth`: that input is a constant, or is fed although it sets the output's shape.
- `long_axis`, `many_indices`, `large_offsets`: an index, a count of indices or an offset needs more than 16
  bits.
- `mixed`: a lesser type gets a few rows of float32's table, which together have every value of every factor.
- `sizes`: runs have rows from 4 to 1,031 long, and thousands of indices.
- `indices_consecutive`, `nearly_consecutive`, `every_third`, `backwards`: constant indices that a delegate
  may take for a slice.
- `no_indices`, `empty_slices`, `empty_update`: that operand has no elements.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from harness.cases import Case, Fill, Sample, case_of, named, table
from harness.cases.extras import INF, NAN, not_finite, with_special
from harness.cases.fills import ends_and, in_turn, landmarks, ordinary, planted
from harness.cases.pairwise import Factors, Row, pairwise
from harness.cases.shapes import FREQUENT_TYPES, SHAPES, frequent, label
from harness.cases.tables import only, rows_with_every_value
from harness.ops.record import Operator


def special_value_cases(sample: Callable[[str], Sample], *names: str) -> Iterator[Case]:
    """`sample` makes the usual sample of a type, and the named tensors get the special values."""
    yield from named(not_finite(sample("float32"), *names))
    yield case_of("inf", with_special(sample("float16"), INF, *names))


def mixed_cases(
    op: Operator,
    types: Sequence[str],
    make: Callable[..., Sample],
    factors: Factors,
    allowed: Callable[[Row], bool] = lambda _: True,
) -> Iterator[Case]:
    """Gives the frequent types, which have no table of their own, a few rows that have every value."""
    rows = pairwise([factors], allowed)
    for type_name in (name for name in types if name in FREQUENT_TYPES):
        # Each type starts elsewhere, so that they differ in their pairs.
        for row in rows_with_every_value(rows, zlib.crc32(type_name.encode())):
            yield from table(op, type_name, make, only(**row), prefix="mixed")


def special_scalar_cases(sample: Callable[[str], Sample], name: str) -> Iterator[Case]:
    """The named scalar is special in the first run and the third, so that it gets both infinities."""
    up = planted(ordinary, lambda _: [np.inf], ends_and(0))
    down = planted(ordinary, lambda _: [-np.inf], ends_and(0))
    yield case_of("nan", with_special(sample("float32"), NAN, name))
    for type_name in ("float32", "float16"):
        yield case_of("inf", sample(type_name).change(name, fill=in_turn(up, ordinary, down)).tagged(INF.tag))


def layout_cases(
    op: Operator, types: Sequence[str], make: Callable[..., Sample], prefix: str = ""
) -> Iterator[Case]:
    """Calls `make(op, type_name, shape)` with every usual shape for float32, and with fewer for the rest."""
    for type_name in types:
        fewer = [(), (2, 3, 5), (2, 0, 3)] if type_name in frequent(types) else [(2, 3, 5)]
        shapes = SHAPES if type_name == "float32" else fewer
        yield from named({f"shape_{label(shape)}": make(op, type_name, shape) for shape in shapes}, prefix)


def next_landmark(ahead: int = 0) -> Fill:
    """Gives a scalar another landmark in each run."""
    return lambda draw: np.asarray(landmarks(draw.dtype).take(draw.run + ahead, mode="wrap"))


def run_by_run(samples: Iterable[Sample]) -> Sample:
    """Joins samples of one model, each of which gives one run. A constant whose value differs is fed."""
    samples = list(samples)
    joined = samples[0]
    for name, first in joined.inputs.items():
        specs = [each.tensors[name] for each in samples]
        joined = joined.change(
            name,
            shapes=tuple(spec.shape for spec in specs),
            fill=in_turn(*(spec.fill for spec in specs)),
            values=tuple(value for spec in specs for value in spec.values),
            constant=first.constant and all(spec.values == first.values for spec in specs),
        )
    return joined
