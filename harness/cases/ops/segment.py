"""Lists the cases of SEGMENT_SUM and the four UNSORTED_SEGMENT operators.

- `members_5`, `id_axes_2`: a segment has 5 rows on average, and the ids span two axes.
- `negative_ids`: some rows are dropped.
- `empty_segments`, `one_segment`, `single_rows`: every other segment has no row, one has all, or each has
  one.
- `scalar_id`: one id stands for all the data.
- `vector_count`, `fed_count`: the number of segments is a vector, or changes from run to run.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from harness.cases import (
    Case,
    Draw,
    Rng,
    Sample,
    Tag,
    cases_for,
    fixed,
    named,
    one_node,
    sampler,
    table,
    tensor,
)
from harness.cases.extras import constant, not_finite
from harness.cases.fills import ordinary, scattered, times, with_landmarks
from harness.cases.pairwise import Factors, Row
from harness.cases.shapes import EVERY_RANK, ROW_LENGTHS
from harness.cases.shared.index_width import BEYOND_16_BITS, PLANE_16
from harness.cases.shared.moving import run_by_run
from harness.model import Array, Shape
from harness.ops.segment import (
    SEGMENT_SUM,
    UNSORTED_SEGMENT_MAX,
    UNSORTED_SEGMENT_MIN,
    UNSORTED_SEGMENT_PROD,
    UNSORTED_SEGMENT_SUM,
)
from harness.ops.shared.indexing import Indexing

_EXTREMES = UNSORTED_SEGMENT_MAX, UNSORTED_SEGMENT_MIN
_UNSORTED = UNSORTED_SEGMENT_SUM, UNSORTED_SEGMENT_PROD, *_EXTREMES
# `members` is the mean number of rows in a segment.
_FACTORS: Factors = {
    "shape": [(19,), (7, 8), (11, 3, 5), (6, 2, 3, 1, 2, 2, 3)],
    "members": [2, 5],
    "constant": [None, "ids", "x"],
}
_UNSORTED_FACTORS: Factors = {**_FACTORS, "id_axes": [1, 2], "negative_ids": [False, True]}


def _ids(rng: Rng, rows: int, segments: int) -> Array:
    """Draws sorted ids, in which every segment has a row."""
    return np.sort(np.append(np.arange(segments), rng.randint(max(segments, 1), size=rows - segments)))


def _terms(members: int, draw: Draw) -> Array:
    """No sum of integers overflows. Floats are thinned with zeros until their sums' bounds are narrow."""
    if draw.dtype.kind == "i":
        return with_landmarks(draw) // (4 * members + 16)
    return np.where(draw.rng.rand(*draw.shape) * members * draw.format.eps < 1 / 16, with_landmarks(draw), 0)


def _factors(members: int, draw: Draw) -> Array:
    """No partial product leaves the range. In a long segment all but a few factors are 1 or -1."""
    rng, shape = draw.rng, draw.shape
    sizes = rng.randint(1, 4, shape) if draw.dtype.kind == "i" else 2 ** (1.2 * rng.rand(*shape) - 0.6)
    return np.where(rng.rand(*shape) * members < 5, sizes, 1) * rng.choice([-1, 1], shape)


def segments(
    op: Indexing,
    type_name: str,
    shape: Shape = (13, 19),
    members: int = 3,
    constant: str | None = None,
    id_axes: int = 1,
    negative_ids: bool = False,
    gaps: bool = False,
) -> Sample:
    """With `gaps` every other segment is empty, and so are the first and the last."""
    rows = math.prod(shape[:id_axes])
    count = -(-rows // members)

    def ids(draw: Draw) -> Array:
        dropped = (rows - count + 1) // 2 * negative_ids
        found = _ids(draw.rng, rows - dropped, count) * (1 + gaps) + gaps
        found = np.append(found, np.resize([-1, -2, -(2**31)], dropped))
        return found if op is SEGMENT_SUM else draw.rng.permutation(found)

    data = _factors if op is UNSORTED_SEGMENT_PROD else _terms
    fill = with_landmarks if op in _EXTREMES else partial(data, members)
    inputs = {
        "x": tensor(type_name, shape, fill=fill, constant=constant == "x"),
        "ids": tensor("int32", shape[:id_axes], fill=ids, constant=constant == "ids"),
    }
    if op is not SEGMENT_SUM:
        inputs["count"] = fixed(2 * count + 1 if gaps else count)
    return one_node(op, inputs)


def _allowed(row: Row) -> bool:
    """The ids of a single segment cannot change from run to run."""
    shape, axes = row["shape"], row.get("id_axes", 1)
    return bool(axes <= len(shape) and (math.prod(shape[:axes]) > row["members"] or row["constant"] == "ids"))


def _drawn_ids(rng: Rng, row: Row) -> Array:
    return _ids(rng, row["shape"][0], -(-row["shape"][0] // row["members"]))


@sampler(SEGMENT_SUM, SEGMENT_SUM.types, {"shape": EVERY_RANK[1:], "members": [1, 2, 5], "ids": _drawn_ids})
def _with_constant_ids(op: Indexing, type_name: str, ids: Array, **row: Any) -> Sample:
    return segments(op, type_name, **row).with_tensors(ids=fixed(ids))


for _op in _UNSORTED:
    sampler(_op, _op.types, {**_UNSORTED_FACTORS, "shape": EVERY_RANK[1:]}, _allowed)(segments)


@cases_for(SEGMENT_SUM, *_UNSORTED)
def segment_cases(op: Indexing) -> Iterator[Case]:
    for type_name in op.types:
        factors = _FACTORS if op is SEGMENT_SUM else _UNSORTED_FACTORS
        fewer = {**factors, "shape": factors["shape"][1:3], "constant": [None, "ids"]}
        yield from table(
            op, type_name, segments, factors if type_name == "float32" else fewer, allowed=_allowed
        )
        sample = partial(segments, op, type_name)
        yield from named(
            {
                "sizes": run_by_run(sample((7, n)) for n in ROW_LENGTHS),
                "long": sample((601, 5), 200),
                "one_segment": sample(members=13, constant="ids"),
                "single_rows": sample(members=1, constant="ids"),
            }
        )
        if op is not SEGMENT_SUM:
            hazards = [Tag.HUGE] if op in _EXTREMES and type_name == "float32" else []
            yield from named({"empty_segments": sample(gaps=True).tagged(*hazards)})
    sample, usual = partial(segments, op, "float32"), segments(op, "float32")
    yield from named(not_finite(usual, "x", places=scattered(1 / 6)))
    yield from named(
        {
            "constant": constant(usual),
            "resize": run_by_run(sample(shape) for shape in [(7, 3), (23, 5), (4, 2)]),
            "empty_rows": sample((7, 0)),
            "no_rows": sample((0, 3)),
            f"{BEYOND_16_BITS}-rows": sample(PLANE_16, 1, "ids"),
            f"{BEYOND_16_BITS}-ids": sample((70001,), 1, "ids"),
        }
    )
    if op not in _EXTREMES:
        whole_range = segments(op, "int32").change("x", fill=ordinary)
        yield from named({"overflow": whole_range.tagged(Tag.OVERFLOW)})
    if op is UNSORTED_SEGMENT_PROD:
        zeros = times(usual.tensors["x"].fill, lambda draw: draw.rng.rand(*draw.shape) > 0.1)
        yield from named({"zero": usual.change("x", fill=zeros).tagged(Tag.ZERO)})
    if op is not SEGMENT_SUM:
        yield from named(
            {
                "scalar_id": sample((3, 5), constant="ids", id_axes=0),
                "vector_count": usual.with_tensors(count=fixed(usual.tensors["count"].values)),
                "fed_count": run_by_run(sample(members=members) for members in (3, 2, 5)),
            }
        )
