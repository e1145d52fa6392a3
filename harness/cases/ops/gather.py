"""Lists the cases of GATHER and GATHER_ND."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.cases import Case, Draw, Sample, cases_for, fixed, named, one_node, sampler, table, tensor
from harness.cases.extras import constant, resized
from harness.cases.fills import indices_below, with_landmarks
from harness.cases.pairwise import Factors, Row
from harness.cases.shapes import ROW_LENGTHS, frequent
from harness.cases.shared.index_width import (
    BEYOND_16_BITS,
    BEYOND_24_BITS,
    LENGTH_24,
    PLANE_16,
    PLANE_24,
    with_large_count,
)
from harness.cases.shared.moving import mixed_cases, special_value_cases
from harness.cases.tables import only
from harness.model import Array, Shape
from harness.ops.gather import GATHER, GATHER_ND
from harness.ops.shared.indexing import Indexing

_OPERANDS: Factors = {"indices": ["int32", "int64", "int16"], "constant": [None, "x", "indices"]}
_FACTORS: Factors = {
    "shape": [(11,), (5, 7), (4, 4, 4), (2, 3, 5, 7), (2, 3, 2, 4, 3), (2, 2, 3, 2, 2, 2, 3)],
    "axis": [0, 1, 2, -1, -2],
    "batch_dims": [0, 1, 2, -1],
    "picks": [(), (1,), (6,), (2, 3)],  # the shape of the indices, behind the batches
    **_OPERANDS,
}
_USUAL: dict[str, Any] = {
    "shape": (2, 3, 5),
    "axis": 1,
    "batch_dims": 0,
    "picks": (7,),
    "indices": "int32",
    "constant": None,
}
# Constant indices into an axis of 9, which a delegate may take for a slice, rightly or not.
_ORDERS = {
    "consecutive": [2, 3, 4, 5],
    "nearly_consecutive": [2, 4, 4, 5],
    "every_third": [1, 4, 7],
    "backwards": [8, 7, 6, 5, 4, 3, 2, 1, 0],
}


def _allowed(row: Row) -> bool:
    """A negative `batch_dims` counts from the end of the indices' shape. Here it leaves one batch axis."""
    rank, axis = len(row["shape"]), row["axis"]
    countable = row["batch_dims"] >= 0 or len(row["picks"]) == 1
    return bool(-rank <= axis < rank and abs(row["batch_dims"]) <= axis % rank and countable)


@sampler(GATHER, GATHER.types, _FACTORS, _allowed)
def gather(
    op: Indexing,
    type_name: str,
    shape: Shape,
    axis: int,
    batch_dims: int,
    picks: Shape,
    indices: str,
    constant: str | None,
) -> Sample:
    def within_the_axis(draw: Draw) -> Array:
        return indices_below(draw.drawn["x"][draw.run].shape[axis])(draw)

    x = tensor(type_name, shape, fill=with_landmarks, constant=constant == "x")
    chosen = tensor(
        indices, shape[: abs(batch_dims)] + picks, fill=within_the_axis, constant=constant == "indices"
    )
    return one_node(op, {"x": x, "indices": chosen}, {"axis": axis, "batch_dims": batch_dims}, runs=3)


@cases_for(GATHER)
def gather_cases(op: Indexing) -> Iterator[Case]:
    def sample(type_name: str = "float32", **changes: Any) -> Sample:
        return gather(op, type_name, **_USUAL | changes)

    fewer: Factors = {
        "shape": [(4, 4, 4), (2, 3, 5, 7)],
        "axis": [0, 1, -1],
        "batch_dims": [0, 1],
        "picks": [(), (6,), (2, 3)],
    }
    batched = _USUAL | {"axis": -1, "batch_dims": 1, "picks": (2, 3), "indices": "int64"}
    main: dict[str, list[Factors]] = {"float32": [_FACTORS], "qint8": [{**_FACTORS, **fewer}]}
    for type_name in op.types:
        for factors in main.get(type_name, [only(**_USUAL), only(**batched)]):
            yield from table(op, type_name, gather, factors, allowed=_allowed)
    yield from mixed_cases(op, op.types, gather, _FACTORS, _allowed)
    yield from special_value_cases(sample, "x")
    for type_name in frequent(op.types):
        long_axis = sample(type_name, shape=(70001, 2), axis=0, picks=(300,))
        yield from named(
            {"long_axis": long_axis, "sizes": resized(sample(type_name), x=[(2, 5, n) for n in ROW_LENGTHS])}
        )
    for type_name in main:
        yield from named(
            {"sizes-last_axis": resized(sample(type_name, axis=-1), indices=[(n,) for n in ROW_LENGTHS])}
        )
        samples = {
            f"{BEYOND_16_BITS}-rows": sample(type_name, shape=PLANE_16, axis=0, picks=(37,)),
            f"{BEYOND_16_BITS}-columns": sample(type_name, shape=PLANE_16),
            f"{BEYOND_16_BITS}-batches": sample(type_name, shape=PLANE_16, batch_dims=1),
            BEYOND_24_BITS: with_large_count(
                sample(type_name, shape=(LENGTH_24,), axis=0, picks=(4099,)), "x"
            ),
        }
        yield from named(samples)
    sliced = sample(shape=(2, 9, 5))
    yield from named(
        {
            "long_axis-indices_int16": sample(shape=(2**15,), axis=0, picks=(300,), indices="int16"),
            "long_axis-indices_int64": sample(shape=(70001,), axis=0, picks=(300,), indices="int64"),
            **{
                f"indices_{name}": sliced.with_tensors(indices=fixed(order))
                for name, order in _ORDERS.items()
            },
            "many_indices": sample(shape=(37,), axis=0, picks=(70001,)),
            "no_indices": sample(picks=(0,)),
            "empty_slices": sample(shape=(2, 3, 0)),
            "constant": constant(sample()),
            "resize": resized(sample(), x=[(2, 3, 5), (4, 9, 7), (1, 2, 3)], indices=[(7,), (11,), (2,)]),
        }
    )


_ND_FACTORS: Factors = {
    "shape": [(11,), (4, 4, 4), (2, 3, 5, 7), (2, 2, 3, 1, 2, 2, 3)],
    "depth": [1, 2, 3, 4],  # how many coordinates an index has
    "picks": [(), (6,), (2, 3), (2, 1, 3)],
    **_OPERANDS,
}
_ND_USUAL: dict[str, Any] = {
    "shape": (3, 4, 5),
    "depth": 2,
    "picks": (7,),
    "indices": "int32",
    "constant": None,
}


def _nd_allowed(row: Row) -> bool:
    return bool(row["depth"] <= len(row["shape"]))


def _coordinates(draw: Draw) -> Array:
    lengths = draw.drawn["x"][draw.run].shape[: draw.shape[-1]]
    return np.stack([indices_below(length)(draw.of_shape(draw.shape[:-1])) for length in lengths], -1)


@sampler(GATHER_ND, GATHER_ND.types, _ND_FACTORS, _nd_allowed)
def gather_nd(
    op: Indexing, type_name: str, shape: Shape, depth: int, picks: Shape, indices: str, constant: str | None
) -> Sample:
    x = tensor(type_name, shape, fill=with_landmarks, constant=constant == "x")
    chosen = tensor(indices, (*picks, depth), fill=_coordinates, constant=constant == "indices")
    return one_node(op, {"x": x, "indices": chosen}, runs=3)


@cases_for(GATHER_ND)
def gather_nd_cases(op: Indexing) -> Iterator[Case]:
    def sample(type_name: str = "float32", **changes: Any) -> Sample:
        return gather_nd(op, type_name, **_ND_USUAL | changes)

    fewer = {**only(**_ND_USUAL), "shape": [(2, 3, 5, 7)], "depth": [1, 3, 4], "constant": [None, "indices"]}
    for type_name in op.types:
        factors = {"float32": _ND_FACTORS, "qint8": fewer}.get(type_name, only(**_ND_USUAL))
        yield from table(op, type_name, gather_nd, factors, allowed=_nd_allowed)
    yield from mixed_cases(op, op.types, gather_nd, {**_ND_FACTORS, "depth": [1, 2, 3, 4, 7]}, _nd_allowed)
    yield from special_value_cases(sample, "x")
    for type_name in ("float32", "qint8"):
        yield from named({"long_axis": sample(type_name, shape=(2, 70001), picks=(300,))})
        yield from named(
            {BEYOND_24_BITS: with_large_count(sample(type_name, shape=PLANE_24, picks=(4099,)), "x")}
        )
    rows, counts = [(3, 4, n) for n in (*ROW_LENGTHS, 1)], [*[(7, 2)] * len(ROW_LENGTHS), (4099, 2)]
    for type_name in frequent(op.types):
        yield from named({"sizes": resized(sample(type_name), x=rows, indices=counts)})
    yield from named(
        {
            "depth_7": sample(shape=(2, 2, 3, 2, 2, 2, 3), depth=7),
            # Each coordinate fits 16 bits, and the offset does not.
            "large_offsets": sample(shape=(263, 271), picks=(300,), indices="int16"),
            "no_indices": sample(picks=(0,)),
            "resize": resized(
                sample(), x=[(2, 3, 5), (4, 9, 7), (2, 2, 3)], indices=[(7, 2), (11, 2), (2, 2)]
            ),
        }
    )
