"""Lists the cases of SCATTER_ND and DYNAMIC_UPDATE_SLICE."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import Case
from harness.cases.building import NamedFeed
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for
from harness.cases.shared.indexing import ROW_LENGTHS, InputSampler, Tables, frequent, only
from harness.model.limits import limits_of
from harness.ops.scatter import DYNAMIC_UPDATE_SLICE, SCATTER_ND
from harness.ops.shared.indexing import Indexing


def _scatter_inputs(row: Row, source: InputSampler) -> NamedFeed:
    """Each place that is hit is hit `repeats` times, but for one that may get fewer."""
    shape, depth, picks, repeats = row["shape"], row["depth"], row["picks"], row["repeats"]
    places, count = source.rng.permutation(math.prod(shape[:depth])), math.prod(picks)
    chosen = source.rng.permutation(places[: -(-count // repeats)].repeat(repeats)[:count])
    indices = np.stack(np.unravel_index(chosen, shape[:depth]), -1).reshape(*picks, depth)
    updates = source.values(picks + shape[depth:])
    if updates.dtype.kind in "iu" and not row.get("overflow"):
        updates //= repeats + 1
    return {"indices": indices.astype(np.int32), "updates": updates, "shape": np.array(shape, np.int32)}


def _scatter_allowed(row: Row) -> bool:
    shape, depth = row["shape"], row["depth"]
    # TFLite wants updates of rank 1 or more.
    ranked = depth <= len(shape) and len(row["picks"]) + len(shape) > depth
    return bool(ranked and math.prod(row["picks"]) <= math.prod(shape[:depth]) * row["repeats"])


@cases_for(SCATTER_ND)
def scatter_cases(op: Indexing) -> Iterator[Case]:
    # TFLite adds stored values and leaves the rest at the code 0, which has no real-valued meaning.
    types = [name for name in op.types if not name.startswith("q")]
    tables = Tables("SCATTER_ND", _scatter_inputs, allowed=_scatter_allowed)
    usual = {"shape": (3, 4, 5), "depth": 2, "picks": (7,), "repeats": 3, "constant": None}
    full: Factors = {
        "shape": [(11,), (4, 4, 4), (7, 3, 5, 2), (3, 2, 3, 1, 2, 2, 3)],
        "depth": [1, 2, 3],
        "picks": [(), (3,), (2, 3)],
        "repeats": [1, 3],
        "constant": [None, "indices", "updates"],
    }
    for type_name in types:
        yield from tables.combined(
            type_name, full if type_name == "float32" else {**only(**usual), "repeats": [1, 3]}
        )
    yield from tables.hazards(usual | {"repeats": 1})
    yield tables.case("float32", "inf-repeats_3", usual)
    for type_name in ("int8", "int32"):
        yield tables.case(type_name, "overflow", usual | {"picks": (16,), "repeats": 2, "overflow": True})
    case = partial(tables.case, "float32")
    yield case("long_axis", usual | {"shape": (70001,), "depth": 1}, picks=[(100,)] * 2)
    yield from tables.each_value(types, full)
    for type_name in frequent(types):
        shapes, picks = (
            [*((3, 4, n) for n in ROW_LENGTHS), (67, 35, 1)],
            [*[(7,)] * len(ROW_LENGTHS), (4099,)],
        )
        yield tables.case(type_name, "sizes", usual | {"fed": "shape"}, shape=shapes, picks=picks)
    yield case("long_sums", usual | {"shape": (3, 37), "depth": 1, "repeats": 40}, picks=[(80,)] * 2)
    yield case("no_indices", usual | {"picks": (0,)})
    yield case("resize", usual, picks=[(7,), (23,), (2,)])
    yield case("fed_shape", usual | {"fed": "shape"}, shape=[(3, 4, 5), (7, 5, 5), (2, 3, 5)])


def _update_inputs(row: Row, source: InputSampler) -> NamedFeed:
    shape, rng = np.array(row["shape"], np.int64), source.rng
    part = {"half": (shape + 1) // 2, "one": np.minimum(shape, 1), "whole": shape, "none": shape // 2}.get(
        row["update"], shape.copy()
    )
    if row["update"] == "row":  # as in the cache of an attention layer
        part[len(shape) // 2] = 1
    if row["update"] == "none":
        part[-1] = 0
    room, limits = shape - part, limits_of(row["indices"])
    start = rng.randint(0, 1 << 30, shape.size, np.int64) % (room + 1)
    if row["start"] != "inside":
        beyond = rng.randint(1, 4, shape.size, np.int64)
        # Cut to 32 bits, a far start would be a small one.
        below, above = (
            (-beyond, room + beyond)
            if row["start"] == "outside"
            else (limits.min + beyond, limits.max - beyond)
        )
        start = np.choose((np.arange(shape.size) + source.run) % 3, [below, above, start])
    x, update = (source.values(tuple(each.tolist())) for each in (shape, part))
    return {"x": x, "update": update, "start": start.astype(row["indices"])}


@cases_for(DYNAMIC_UPDATE_SLICE)
def update_cases(op: Indexing) -> Iterator[Case]:
    def allowed(row: Row) -> bool:  # a whole update has only one start inside
        return row["update"] != "whole" or row["start"] != "inside" or row["constant"] == "start"

    tables = Tables("DYNAMIC_UPDATE_SLICE", _update_inputs, ("x", "update", "y"), allowed)
    usual = {"shape": (4, 5, 7), "update": "half", "start": "inside", "indices": "int32", "constant": None}
    full: Factors = {
        "shape": [(37,), (4, 4, 4), (2, 3, 9, 7), (2, 2, 3, 4, 2, 2, 3)],
        "update": ["half", "row", "one", "whole"],
        "start": ["inside", "outside", "far"],
        "indices": ["int32", "int64"],
        "constant": [None, "x", "update", "start"],
    }
    fewer = {**only(**usual), "update": ["half", "row"], "start": ["inside", "outside"]}
    for type_name in op.types:
        yield from tables.combined(type_name, {"float32": full, "qint8": fewer}.get(type_name, only(**usual)))
    yield from tables.hazards(usual)
    case = partial(tables.case, "float32")
    yield case("shape_scalar", usual | {"shape": ()})
    for type_name in ("float32", "qint8"):
        yield tables.case(type_name, "long_axis", usual, shape=[(70001,)] * 2)
    yield from tables.each_value(op.types, full)
    for type_name in frequent(op.types):
        cache = usual | {"update": "row", "start": "outside"}
        yield tables.case(type_name, "sizes", cache, shape=[(2, 3, 5, n) for n in ROW_LENGTHS])
    yield case("empty_update", usual | {"update": "none"})
    yield case("resize", usual, shape=[(4, 5, 7), (6, 9, 11), (2, 2, 3)])
