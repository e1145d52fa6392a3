"""Lists the cases of GATHER and GATHER_ND."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import Case
from harness.cases.building import NamedFeed
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for
from harness.cases.shared.indexing import ROW_LENGTHS, InputSampler, Tables, frequent, only
from harness.ops.gather import GATHER, GATHER_ND
from harness.ops.shared.indexing import Indexing

_INDICES = ["int32", "int64", "int16"]
_CONSTANT = [None, "x", "indices"]
# Constant indices into an axis of 9, which a delegate may take for a slice, rightly or not.
_ORDERS = {
    "consecutive": [2, 3, 4, 5],
    "nearly_consecutive": [2, 4, 4, 5],
    "every_third": [1, 4, 7],
    "backwards": [8, 7, 6, 5, 4, 3, 2, 1, 0],
}


def _batch(row: Row) -> int:
    """-1 counts from the end of the indices' shape. Here that leaves one axis of batches."""
    return abs(int(row["batch_dims"]))


def _gather_inputs(row: Row, source: InputSampler) -> NamedFeed:
    shape = row["shape"]
    picks = shape[: _batch(row)] + row["picks"]
    x, indices = source.values(shape), source.indices(picks, shape[row["axis"]], row["indices"])
    return {"x": x, "indices": np.array(_ORDERS[row["order"]], indices.dtype) if "order" in row else indices}


def _gather_allowed(row: Row) -> bool:
    rank, axis = len(row["shape"]), row["axis"]
    countable = row["batch_dims"] >= 0 or len(row["picks"]) == 1
    return bool(-rank <= axis < rank and _batch(row) <= axis % rank and countable)


@cases_for(GATHER)
def gather_cases(op: Indexing) -> Iterator[Case]:
    tables = Tables("GATHER", _gather_inputs, ("x", "y"), _gather_allowed)
    usual = {
        "shape": (2, 3, 5),
        "axis": 1,
        "batch_dims": 0,
        "picks": (7,),
        "indices": "int32",
        "constant": None,
    }
    full: Factors = {
        "shape": [(11,), (5, 7), (4, 4, 4), (2, 3, 5, 7), (2, 3, 2, 4, 3), (2, 2, 3, 2, 2, 2, 3)],
        "axis": [0, 1, 2, -1, -2],
        "batch_dims": [0, 1, 2, -1],
        "picks": [(), (1,), (6,), (2, 3)],
        "indices": _INDICES,
        "constant": _CONSTANT,
    }
    fewer = {**full, "shape": [(4, 4, 4), (2, 3, 5, 7)], "axis": [0, 1, -1], "batch_dims": [0, 1]}
    batched = usual | {"axis": -1, "batch_dims": 1, "picks": (2, 3), "indices": "int64"}
    common: dict[str, list[Factors]] = {"float32": [full], "qint8": [{**fewer, "picks": [(), (6,), (2, 3)]}]}
    for type_name in op.types:
        yield from tables.combined(type_name, *common.get(type_name, [only(**usual), only(**batched)]))
    yield from tables.hazards(usual)
    case = partial(tables.case, "float32")
    yield from tables.each_value(op.types, full)
    for type_name in frequent(op.types):
        long = usual | {"shape": (70001, 2), "axis": 0}
        yield tables.case(type_name, "long_axis", long, picks=[(300,)] * 2)
        yield tables.case(type_name, "sizes", usual, shape=[(2, 5, n) for n in ROW_LENGTHS])
    for type_name in common:
        yield tables.case(
            type_name, "sizes-last_axis", usual | {"axis": -1}, picks=[(n,) for n in ROW_LENGTHS]
        )
    for indices, length in (("int16", 2**15), ("int64", 70001)):
        row = usual | {"shape": (length,), "axis": 0, "indices": indices}
        yield case(f"long_axis-indices_{indices}", row, picks=[(300,)] * 2)
    for order in _ORDERS:
        yield case(f"indices_{order}", usual | {"shape": (2, 9, 5), "constant": "indices", "order": order})
    yield case("many_indices", usual | {"shape": (37,), "axis": 0}, picks=[(70001,)] * 2)
    yield case("no_indices", usual | {"picks": (0,)})
    yield case("empty_slices", usual | {"shape": (2, 3, 0)})
    yield case("constant", usual | {"constant": "x_and_indices"})
    yield case("resize", usual, shape=[(2, 3, 5), (4, 9, 7), (1, 2, 3)], picks=[(7,), (11,), (2,)])


def _gather_nd_inputs(row: Row, source: InputSampler) -> NamedFeed:
    shape, picks = row["shape"], row["picks"]
    indices = np.empty((*picks, row["depth"]), row["indices"])
    for axis in range(row["depth"]):
        indices[..., axis] = source.indices(picks, shape[axis])
    return {"x": source.values(shape), "indices": indices}


@cases_for(GATHER_ND)
def gather_nd_cases(op: Indexing) -> Iterator[Case]:
    tables = Tables("GATHER_ND", _gather_nd_inputs, ("x", "y"), lambda row: row["depth"] <= len(row["shape"]))
    usual = {"shape": (3, 4, 5), "depth": 2, "picks": (7,), "indices": "int32", "constant": None}
    full: Factors = {
        "shape": [(11,), (4, 4, 4), (2, 3, 5, 7), (2, 2, 3, 1, 2, 2, 3)],
        "depth": [1, 2, 3, 4],
        "picks": [(), (6,), (2, 3), (2, 1, 3)],
        "indices": _INDICES,
        "constant": _CONSTANT,
    }
    fewer = {**only(**usual), "shape": [(2, 3, 5, 7)], "depth": [1, 3, 4], "constant": [None, "indices"]}
    for type_name in op.types:
        yield from tables.combined(type_name, {"float32": full, "qint8": fewer}.get(type_name, only(**usual)))
    yield from tables.hazards(usual)
    case = partial(tables.case, "float32")
    yield case("long_axis", usual | {"shape": (2, 70001)}, picks=[(300,)] * 2)
    yield from tables.each_value(op.types, {**full, "depth": [1, 2, 3, 4, 7]})
    yield case("depth_7", usual | {"shape": (2, 2, 3, 2, 2, 2, 3), "depth": 7})
    yield tables.case("qint8", "long_axis", usual | {"shape": (2, 70001)}, picks=[(300,)] * 2)
    for type_name in frequent(op.types):
        shapes, picks = [(3, 4, n) for n in (*ROW_LENGTHS, 1)], [*[(7,)] * len(ROW_LENGTHS), (4099,)]
        yield tables.case(type_name, "sizes", usual, shape=shapes, picks=picks)
    # Each coordinate fits 16 bits, and the offset does not.
    yield case("large_offsets", usual | {"shape": (263, 271), "indices": "int16"}, picks=[(300,)] * 2)
    yield case("no_indices", usual | {"picks": (0,)})
    yield case("resize", usual, shape=[(2, 3, 5), (4, 9, 7), (2, 2, 3)], picks=[(7,), (11,), (2,)])
