"""Lists the cases of SCATTER_ND and DYNAMIC_UPDATE_SLICE.

- `repeats_3`, `long_sums`: SCATTER_ND hits each place 3 or 40 times.
- `update_half`, `update_row`, `update_one`, `update_whole`: the update covers half of each axis, one slice of
  the middle axis, one element, or everything.
- `start_inside`, `start_outside`, `start_far`: the update fits, sticks out by up to 3, or starts near an end
  of the index type.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from harness.cases import (
    Case,
    Draw,
    Fill,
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
from harness.cases.extras import INF, resized, with_special
from harness.cases.fills import with_landmarks
from harness.cases.pairwise import Factors, Row
from harness.cases.shapes import EVERY_RANK, ROW_LENGTHS, frequent
from harness.cases.shared.index_width import (
    BEYOND_16_BITS,
    BEYOND_24_BITS,
    LENGTH_24,
    PLANE_16,
    with_large_count,
)
from harness.cases.shared.moving import mixed_cases, run_by_run, special_value_cases
from harness.cases.tables import only
from harness.model import Array, Shape
from harness.model.limits import limits_of
from harness.ops.scatter import DYNAMIC_UPDATE_SLICE, SCATTER_ND
from harness.ops.shared.indexing import Indexing

# TFLite adds stored values and leaves the rest at the code 0, which has no real-valued meaning.
_SCATTER_TYPES = [name for name in SCATTER_ND.types if not name.startswith("q")]
_OUTPUT_SHAPES = [(11,), (4, 4, 4), (7, 3, 5, 2), (3, 2, 3, 1, 2, 2, 3)]
_SCATTER_FACTORS: Factors = {
    "depth": [1, 2, 3],
    "picks": [(), (3,), (2, 3)],
    "repeats": [1, 3],
    "constant": [None, "indices", "updates"],
}


def _scatter_allowed(row: Row) -> bool:
    shape, depth = row["shape"], row["depth"]
    # TFLite wants updates of rank 1 or more.
    ranked = depth <= len(shape) and len(row["picks"]) + len(shape) > depth
    return bool(ranked and math.prod(row["picks"]) <= math.prod(shape[:depth]) * row["repeats"])


def scatter_nd(
    op: Indexing, type_name: str, shape: Shape, depth: int, picks: Shape, repeats: int, constant: str | None
) -> Sample:
    """Each place that is hit is hit `repeats` times, but for one that may get fewer."""

    def indices(draw: Draw) -> Array:
        places, count = draw.rng.permutation(math.prod(shape[:depth])), math.prod(picks)
        chosen = draw.rng.permutation(places[: -(-count // repeats)].repeat(repeats)[:count])
        return np.stack(np.unravel_index(chosen, shape[:depth]), -1)

    def updates(draw: Draw) -> Array:  # no sum of integers overflows
        return with_landmarks(draw) // (repeats + 1) if draw.dtype.kind in "iu" else with_landmarks(draw)

    inputs = {
        "indices": tensor("int32", (*picks, depth), fill=indices, constant=constant == "indices"),
        "updates": tensor(type_name, picks + shape[depth:], fill=updates, constant=constant == "updates"),
        "shape": fixed(shape),
    }
    return one_node(op, inputs, runs=3)


@sampler(
    SCATTER_ND,
    _SCATTER_TYPES,
    {"output_shape": _OUTPUT_SHAPES, **_SCATTER_FACTORS},
    lambda row: _scatter_allowed({**row, "shape": row["output_shape"]}),
)
def _drawn_scatter(op: Indexing, type_name: str, output_shape: Shape, **row: Any) -> Sample:
    return scatter_nd(op, type_name, output_shape, **row)


@cases_for(SCATTER_ND)
def scatter_cases(op: Indexing) -> Iterator[Case]:
    usual: dict[str, Any] = {"shape": (3, 4, 5), "depth": 2, "picks": (7,), "repeats": 3, "constant": None}

    def sample(type_name: str = "float32", **changes: Any) -> Sample:
        return scatter_nd(op, type_name, **usual | changes)

    full = {"shape": _OUTPUT_SHAPES, **_SCATTER_FACTORS}
    for type_name in _SCATTER_TYPES:
        factors = full if type_name == "float32" else {**only(**usual), "repeats": [1, 3]}
        yield from table(op, type_name, scatter_nd, factors, allowed=_scatter_allowed)
    yield from special_value_cases(partial(sample, repeats=1), "updates")
    for type_name in ("int8", "int32"):
        whole_range = sample(type_name, picks=(16,), repeats=2).change("updates", fill=with_landmarks)
        yield case_of("overflow", whole_range.tagged(Tag.OVERFLOW))
    yield from mixed_cases(op, _SCATTER_TYPES, scatter_nd, full, _scatter_allowed)
    for type_name in frequent(_SCATTER_TYPES):
        rows = (sample(type_name, shape=(3, 4, n)) for n in ROW_LENGTHS)
        yield case_of("sizes", run_by_run([*rows, sample(type_name, shape=(67, 35, 1), picks=(4099,))]))
    yield from named(
        {
            "inf-repeats_3": with_special(sample(), INF, "updates"),
            "long_axis": replace(sample(shape=(70001,), depth=1, picks=(100,)), runs=2),
            f"{BEYOND_16_BITS}-rows": sample(shape=PLANE_16, depth=1, picks=(67,), repeats=1),
            f"{BEYOND_16_BITS}-elements": sample(shape=PLANE_16, picks=(300,), repeats=1),
            "long_sums": replace(sample(shape=(3, 37), depth=1, picks=(80,), repeats=40), runs=2),
            "no_indices": sample(picks=(0,)),
            "resize": run_by_run(sample(picks=(count,)) for count in (7, 23, 2)),
            "fed_shape": run_by_run(sample(shape=shape) for shape in [(3, 4, 5), (7, 5, 5), (2, 3, 5)]),
        }
    )


def _room(draw: Draw) -> Array:
    """Gives the highest start on each axis at which the update fits."""
    x, update = (np.array(draw.drawn[name][draw.run].shape, np.int64) for name in ("x", "update"))
    return x - update


def _inside(draw: Draw) -> Array:
    return np.asarray(draw.rng.randint(0, 1 << 30, draw.size, np.int64) % (_room(draw) + 1))


def _outside(draw: Draw, far: bool = False) -> Array:
    """Each axis starts too low, too high and inside in turn. Cut to 32 bits, a far start is a small one."""
    inside, beyond, limits = _inside(draw), draw.rng.randint(1, 4, draw.size, np.int64), limits_of(draw.dtype)
    below, above = (limits.min + beyond, limits.max - beyond) if far else (-beyond, _room(draw) + beyond)
    return np.choose((np.arange(draw.size) + draw.run) % 3, [below, above, inside])


_STARTS: dict[str, Fill] = {"inside": _inside, "outside": _outside, "far": partial(_outside, far=True)}
# The update's shape, from that of x. A row is what the cache of an attention layer gets.
_PARTS: dict[str, Callable[[Shape], Shape]] = {
    "half": lambda shape: tuple((size + 1) // 2 for size in shape),
    "row": lambda shape: tuple(1 if axis == len(shape) // 2 else size for axis, size in enumerate(shape)),
    "one": lambda shape: (1,) * len(shape),
    "whole": lambda shape: shape,
}
_UPDATE_FACTORS: Factors = {
    "shape": [(37,), (4, 4, 4), (2, 3, 9, 7), (2, 2, 3, 4, 2, 2, 3)],
    "update": tuple(_PARTS),
    "start": tuple(_STARTS),
    "indices": ["int32", "int64"],
    "constant": [None, "x", "update", "start"],
}


def _update_allowed(row: Row) -> bool:
    """A whole update has only one start inside, which cannot change from run to run."""
    whole = _PARTS[row["update"]](row["shape"]) == row["shape"]
    return bool(not whole or row["start"] != "inside" or row["constant"] == "start")


@sampler(
    DYNAMIC_UPDATE_SLICE,
    DYNAMIC_UPDATE_SLICE.types,
    {**_UPDATE_FACTORS, "shape": EVERY_RANK[1:], "start": ("inside", "outside")},
    _update_allowed,
)
def update_slice(
    op: Indexing, type_name: str, shape: Shape, update: str, start: str, indices: str, constant: str | None
) -> Sample:
    inputs = {
        "x": tensor(type_name, shape, fill=with_landmarks),
        "update": tensor(type_name, _PARTS[update](shape), fill=with_landmarks),
        "start": tensor(indices, (len(shape),), fill=_STARTS[start]),
    }
    sample = one_node(op, inputs, runs=3)
    return sample.change(constant, constant=True) if constant else sample


@cases_for(DYNAMIC_UPDATE_SLICE)
def update_cases(op: Indexing) -> Iterator[Case]:
    usual: dict[str, Any] = {
        "shape": (4, 5, 7),
        "update": "half",
        "start": "inside",
        "indices": "int32",
        "constant": None,
    }

    def sample(type_name: str = "float32", **changes: Any) -> Sample:
        return update_slice(op, type_name, **usual | changes)

    fewer = {**only(**usual), "update": ["half", "row"], "start": ["inside", "outside"]}
    for type_name in op.types:
        factors = {"float32": _UPDATE_FACTORS, "qint8": fewer}.get(type_name, only(**usual))
        yield from table(op, type_name, update_slice, factors, allowed=_update_allowed)
    yield from special_value_cases(sample, "x", "update")
    for type_name in ("float32", "qint8"):
        yield case_of("long_axis", replace(sample(type_name, shape=(70001,)), runs=2))
        # The update, and where it starts in each run.
        for label, shape, update, starts in (
            (f"{BEYOND_16_BITS}-start", (70001,), (19,), [(66001,), (69982,)]),
            (f"{BEYOND_16_BITS}-rows", PLANE_16, (2, 271), [(251, 0), (281, 0)]),
            (BEYOND_24_BITS, (LENGTH_24,), (19,), [(17_000_001,), (LENGTH_24 - 19,)]),
        ):
            far = resized(sample(type_name, shape=shape), update=[update]).with_tensors(start=fed(starts))
            yield case_of(label, with_large_count(far, "x") if label == BEYOND_24_BITS else far)
    yield from mixed_cases(op, op.types, update_slice, _UPDATE_FACTORS, _update_allowed)
    for type_name in frequent(op.types):
        caches = (sample(type_name, shape=(2, 3, 5, n), update="row", start="outside") for n in ROW_LENGTHS)
        yield case_of("sizes", run_by_run(caches))
    yield from named(
        {
            "shape_scalar": sample(shape=()),
            "empty_update": resized(sample(), update=[(2, 2, 0)]),
            "resize": run_by_run(sample(shape=shape) for shape in [(4, 5, 7), (6, 9, 11), (2, 2, 3)]),
        }
    )
