"""Lists the cases of ONE_HOT."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from harness.cases import Case, Draw, Sample, cases_for, fixed, named, one_node, sampler, table, tensor
from harness.cases.extras import resized
from harness.cases.fills import indices_below, with_landmarks
from harness.cases.pairwise import Factors, Row
from harness.cases.shapes import ROW_LENGTHS, frequent
from harness.cases.shared.moving import mixed_cases, next_landmark, run_by_run, special_scalar_cases
from harness.cases.tables import only
from harness.model import Array, Shape
from harness.ops.one_hot import ONE_HOT
from harness.ops.shared.indexing import Indexing

_SHAPES = [(), (11,), (4, 4), (2, 3, 5), (2, 2, 3, 1, 2, 3)]  # of the indices
_FACTORS: Factors = {
    "depth": [4, 19],
    "axis": [-1, 0, 1, 2],
    "indices": ["int32", "int64"],
    "constant": [None, "on_and_off", "indices"],
}
_USUAL: dict[str, Any] = {"shape": (3, 5), "depth": 7, "axis": 1, "indices": "int32", "constant": None}


def _allowed(row: Row) -> bool:
    return bool(row["axis"] <= len(row["shape"]))


def _unlike_on(draw: Draw) -> Array:
    while (off := with_landmarks(draw)) == draw.drawn["on"][draw.run]:
        pass
    return off


def one_hot(
    op: Indexing,
    type_name: str,
    shape: Shape,
    depth: int,
    axis: int,
    indices: str,
    constant: str | None,
    outside: Sequence[int] = (),
    runs: int = 3,
) -> Sample:
    """Every other index is one of those in `outside`, if there are any."""

    def fill(draw: Draw) -> Array:
        found = indices_below(depth)(draw)
        if outside:
            found.flat[::2] = draw.rng.permutation(np.resize(outside, found.flat[::2].size))
        return found

    inputs = {
        "indices": tensor(indices, shape, fill=fill, constant=constant == "indices"),
        "depth": fixed(depth),
        "on": tensor(type_name, (), fill=with_landmarks, constant=constant == "on_and_off"),
        "off": tensor(type_name, (), fill=_unlike_on, constant=constant == "on_and_off"),
    }
    return one_node(op, inputs, {"axis": axis}, runs=runs)


@sampler(ONE_HOT, ONE_HOT.types, {"picks": _SHAPES, **_FACTORS}, lambda row: row["axis"] <= len(row["picks"]))
def _drawn(op: Indexing, type_name: str, picks: Shape, **row: Any) -> Sample:
    return one_hot(op, type_name, picks, **row)


@cases_for(ONE_HOT)
def one_hot_cases(op: Indexing) -> Iterator[Case]:
    def sample(type_name: str = "float32", **changes: Any) -> Sample:
        return one_hot(op, type_name, **_USUAL | changes)

    full = {"shape": _SHAPES, **_FACTORS}
    for type_name in op.types:
        yield from table(
            op, type_name, one_hot, full if type_name == "float32" else only(**_USUAL), allowed=_allowed
        )
    yield from special_scalar_cases(sample, "on")
    yield from mixed_cases(op, op.types, one_hot, full, _allowed)
    for type_name in frequent(op.types):
        sizes = run_by_run(sample(type_name, shape=(7,), depth=depth) for depth in (*ROW_LENGTHS, 4099))
        yield from named(
            {
                "indices_outside": sample(type_name, outside=[-1, 7, -7, 8, 256 + 2, 65536 + 3, -(2**31)]),
                "indices_beyond_32_bits": sample(
                    type_name, indices="int64", outside=[2**32 + 1, 3 - 2**32, 2**40]
                ),
                "sizes": sizes.change("on", fill=next_landmark()).change("off", fill=next_landmark(1)),
            }
        )
    yield from named(
        {
            "long_axis": sample(shape=(3,), depth=24001, axis=-1, runs=2),
            "depth_1": sample(depth=1, outside=[-1, 1, 0]),
            "no_indices": sample(shape=(3, 0)),
            "resize": resized(sample(), indices=[(3, 5), (7, 9), (1, 2)]),
            "fed_depth": run_by_run(sample(depth=depth) for depth in (7, 19, 3)),
        }
    )
