"""Lists the cases of STABLEHLO_GATHER and STABLEHLO_SCATTER.

- `slices_rows`, `slices_columns`, `slices_elements`: an index drops the first axis, the last, or all.
- `slices_blocks`: an index starts a block on the last two axes, in reverse order. In `slices_mixed` it starts
  a run on the last axis, and drops the first.
- `inner_last`, `inner_first`, `inner_split`: where a slice's own axes stand in the result or the updates.
- `vector_last`, `vector_first`, `vector_implicit`: `index_vector_dim` is the last axis of the indices, the
  first, or one beyond the last.
- `starts_inside`: every slice fits. In `starts_outside`, `starts_partly_outside` and `starts_far`, every
  other one lies outside, sticks out by 1, or starts near an end of the index type.
- `starts_sorted`: `indices_are_sorted` and `unique_indices` are set, and true.
- `repeats_3`, `long_sums`: a scatter hits each place up to 3 or 40 times.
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
    Rng,
    Sample,
    Tag,
    case_of,
    cases_for,
    named,
    one_node,
    sampler,
    table,
    tensor,
)
from harness.cases.extras import constant as all_constant
from harness.cases.extras import not_finite
from harness.cases.fills import ordinary, with_landmarks
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import CONVERTER_WRITES, Factor
from harness.cases.shapes import EVERY_RANK, ROW_LENGTHS
from harness.cases.shared.bodies import ARITHMETIC, BODY, beside_another_body, body, terms
from harness.cases.shared.index_width import (
    BEYOND_16_BITS,
    BEYOND_24_BITS,
    LENGTH_24,
    PLANE_16,
    with_large_count,
)
from harness.cases.shared.moving import run_by_run, special_value_cases
from harness.cases.tags import UNUSUAL_ENCODING
from harness.model import Array, Operation, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.model.limits import limits_of
from harness.ops.shared.indexing import PLAIN, Indexing
from harness.ops.shared.stablehlo import UPDATE
from harness.ops.stablehlo_gather import AXIS_OPTIONS, STABLEHLO_GATHER, STABLEHLO_SCATTER

_BODY_OPTION = "update_computation_subgraph_index"
_IMPLICIT = f"{UNUSUAL_ENCODING}the indices have no axis for their coordinates"
# From the rank of x: the axes that the indices address, and those of them that a slice drops.
_SLICES: dict[str, Callable[[int], tuple[Shape, Shape]]] = {
    "rows": lambda rank: ((0,), (0,)),
    "columns": lambda rank: ((rank - 1,), (rank - 1,)),
    "elements": lambda rank: (tuple(range(rank)),) * 2,
    "blocks": lambda rank: (tuple(range(rank))[::-1][:2], ()),
    "mixed": lambda rank: (tuple(dict.fromkeys((rank - 1, 0))), (0,)),
}
# From the number of axes that choose a slice and of those within one: where the latter stand.
_INNER: dict[str, Callable[[int, int], Shape]] = {
    "last": lambda picks, inner: tuple(range(picks, picks + inner)),
    "first": lambda picks, inner: tuple(range(inner)),
    "split": lambda picks, inner: (0, *range(picks + 1, picks + inner))[:inner],
}
_FACTORS: Factors = {
    "shape": [(13,), (5, 5, 5), (4, 3, 5, 7)],
    "slices": [*_SLICES],
    "inner": [*_INNER],
    "picks": [(), (5,), (2, 3)],
    "vector": ["last", "first"],
    "starts": ["inside", "outside"],
    "indices": ["int32", "int64"],
    "constant": [None, "x", "indices"],
}
_FUNCTIONS = (UPDATE, *ARITHMETIC)
_USUAL: dict[str, Any] = {
    "shape": (5, 4, 7),
    "slices": "mixed",
    "inner": "last",
    "picks": (6,),
    "vector": "last",
    "starts": "inside",
    "indices": "int32",
    "constant": None,
}


def _starts(kind: str, lengths: Array, sizes: Array, picks: Shape, vector_axis: int, repeats: int) -> Fill:
    """Draws where slices start. They overlap only if there is too little room, or as `repeats` asks."""

    def fill(draw: Draw) -> Array:
        rng, count, room = draw.rng, math.prod(picks), lengths - sizes
        cells = room // np.maximum(sizes, 1) + 1
        total = math.prod(cells.tolist())
        if total <= 64 * count or not count:
            order = rng.permutation(total)
        else:  # evenly spread, from near the end
            order = total - 1 - rng.randint(total // count) - total // count * np.arange(count)
        chosen = rng.permutation(np.resize(order[: -(-count // repeats)], count))
        chosen = np.sort(chosen) if kind == "sorted" else chosen
        slack = rng.randint(1 << 30, size=room.size, dtype=np.int64) % (room - (cells - 1) * sizes + 1)
        starts = np.stack(np.unravel_index(chosen, cells), -1) * sizes + slack
        for row in range(draw.run % 2, count, 2) if kind not in ("inside", "sorted") else ():
            axis, limits, beyond = rng.randint(room.size), limits_of(draw.dtype), rng.randint(3)
            starts[row, axis] = {
                "outside": (-sizes[axis] - beyond, lengths[axis] + beyond),
                "partly_outside": (-1, room[axis] + 1),
                "far": (limits.min + beyond, limits.max - beyond),  # cut to 32 bits, it is a small one
            }[kind][(row // 2 + draw.run) % 2]
        return np.moveaxis(starts.reshape(*picks, room.size), -1, vector_axis)

    return fill


def _sample(
    op: Indexing,
    type_name: str,
    shape: Shape,
    slices: str,
    inner: str,
    picks: Shape,
    vector: str,
    starts: str,
    indices: str,
    constant: str | None,
    function: str = UPDATE,
    repeats: int = 1,
) -> Sample:
    """A slice has all of an axis that the indices do not address, and up to 3 elements of any other."""
    start_axes, dropped = _SLICES[slices](len(shape))
    sizes = tuple(
        1 if axis in dropped else min((n + 1) // 2, 2 + axis % 2) if axis in start_axes else n
        for axis, n in enumerate(shape)
    )
    kept = [size for axis, size in enumerate(sizes) if axis not in dropped]
    inner_axes, vector_axis = _INNER[inner](len(picks), len(kept)), 0 if vector == "first" else len(picks)
    addressed = (np.array(each, np.int64)[list(start_axes)] for each in (shape, sizes))
    vectors = () if vector == "implicit" else (len(start_axes),)
    fill = _starts(starts, next(addressed), next(addressed), picks, vector_axis, repeats)
    inputs = {
        "x": tensor(type_name, shape, fill=with_landmarks),
        "indices": tensor(indices, (*picks[:vector_axis], *vectors, *picks[vector_axis:]), fill=fill),
    }
    options: dict[str, Any] = dict(zip(AXIS_OPTIONS[op.name], (inner_axes, dropped, start_axes), strict=True))
    options |= {"index_vector_dim": vector_axis, "indices_are_sorted": starts == "sorted"}
    if op is STABLEHLO_GATHER:
        sample = one_node(op, inputs, {**options, "slice_sizes": sizes}, runs=3)
    else:
        outer, values = list(picks), terms(function, 1 + repeats)
        for axis, size in zip(inner_axes, kept, strict=True):
            outer.insert(axis, size)
        inputs |= {
            "x": replace(inputs["x"], fill=values),
            "updates": tensor(type_name, tuple(outer), fill=values),
        }
        options |= {"unique_indices": starts == "sorted", _BODY_OPTION: BODY}
        sample = one_node(op, inputs, options, runs=3, subgraphs={BODY: body(function, inputs["x"])})
    return sample.change(constant, constant=True) if constant else sample


def _has_room(row: Row) -> bool:
    """Indices that are fed must be able to change from run to run."""
    start_axes, _ = _SLICES[row["slices"]](len(row["shape"]))
    return bool(row["constant"] == "indices" or any(row["shape"][axis] > 1 for axis in start_axes))


def _without_overwriting(row: Row) -> bool:
    """The order of updates is open, so ordinary ones that replace values go to different places."""
    start_axes, dropped = _SLICES[row["slices"]](len(row["shape"]))
    room = math.prod(row["shape"][a] if a in dropped else max(row["shape"][a] // 3, 1) for a in start_axes)
    repeats = row["repeats"]
    fits = math.prod(row["picks"]) <= room * repeats
    return _has_room(row) and fits and (row["function"] != UPDATE or repeats == 1)


def _few_picks(rng: Rng, row: Row) -> Shape:
    """Equal lengths let twins differ in which axis holds the vectors of indices."""
    choices: list[Shape] = [(), (2,), (3,), (5,), (2, 2), (2, 3)]
    return choices[rng.randint(len(choices) if len(row["shape"]) < 5 else 4)]


_DRAWN: dict[str, Factor] = {
    **_FACTORS,
    "shape": EVERY_RANK[1:6],
    "picks": _few_picks,
    "constant": [None, None, "indices", "x"],
}
_SCATTER_FACTORS: Factors = {"function": _FUNCTIONS, "repeats": [1, 3]}
sampler(STABLEHLO_GATHER, STABLEHLO_GATHER.types, _DRAWN, _has_room)(_sample)
sampler(STABLEHLO_SCATTER, PLAIN, {**_DRAWN, **_SCATTER_FACTORS}, _without_overwriting)(_sample)


def _has_an_axis_for_coordinates(node: Operation) -> bool:
    return bool(node.options["index_vector_dim"] < len(node.inputs[1].shape))


CONVERTER_WRITES.update(dict.fromkeys(AXIS_OPTIONS, _has_an_axis_for_coordinates))


def _usual(op: Indexing, type_name: str = "float32", **changes: Any) -> Sample:
    return _sample(op, type_name, **_USUAL | changes)


def _shared_cases(op: Indexing) -> Iterator[Case]:
    sample, rows = partial(_usual, op), partial(_usual, op, slices="rows", picks=(3,))
    yield from special_value_cases(sample, *("x", "updates")[: op.arity - 1])
    yield from named(
        {
            **{f"starts_far-indices_{name}": sample(starts="far", indices=name) for name in op.index_types},
            "starts_partly_outside": sample(starts="partly_outside"),
            "starts_sorted": rows(starts="sorted"),
            # LiteRT crashes on this one index, and may hang on a vector of them.
            "vector_implicit": replace(rows(vector="implicit", picks=()), unusual=_IMPLICIT),
            "shape_2x3x2x2x3x4": sample(shape=(2, 3, 2, 2, 3, 4), picks=(3,)),
            "constant": all_constant(sample()),
            "no_indices": sample(picks=(0,)),
            "resize": run_by_run(
                rows(shape=(n, 4, 7), picks=(count,)) for n, count in [(5, 3), (23, 9), (3, 2)]
            ),
            "many_indices": replace(sample(shape=(67, 71), slices="elements", picks=(4099,)), runs=2),
            f"{BEYOND_16_BITS}-start": replace(rows(shape=(70001,), picks=(67,)), runs=2),
            f"{BEYOND_16_BITS}-rows": replace(rows(shape=PLANE_16, picks=(67,)), runs=2),
        }
    )


@cases_for(STABLEHLO_GATHER)
def gather_cases(op: Indexing) -> Iterator[Case]:
    yield from table(op, "float32", _sample, _FACTORS)
    yield from (case_of("values", _usual(op, type_name, starts="outside")) for type_name in op.types)
    yield from _shared_cases(op)
    for length in ROW_LENGTHS[1::2]:
        yield case_of(f"rows_of_{length}", _usual(op, shape=(7, length), slices="rows"))
    yield case_of(
        BEYOND_24_BITS, with_large_count(_usual(op, slices="rows", shape=(LENGTH_24,), picks=(67,)), "x")
    )
    part = _usual(op, slices="rows")
    yield case_of("part_of_each_row", part.with_options(slice_sizes=(1, 3, 5)))
    yield case_of("empty_slices", part.with_options(slice_sizes=(1, 0, 7)).tagged(Tag.EMPTY))


@cases_for(STABLEHLO_SCATTER)
def scatter_cases(op: Indexing) -> Iterator[Case]:
    sample = partial(_usual, op)
    yield from table(op, "float32", _sample, {**_FACTORS, **_SCATTER_FACTORS}, allowed=_without_overwriting)
    for type_name in op.types:
        some = ["MAXIMUM"] if is_quantized(type_name) or dtype_of(type_name).kind == "u" else []
        some += [] if is_quantized(type_name) else ["ADD"]
        for function in _FUNCTIONS if type_name in ("float32", "int32", "bool") else some:
            repeats = 1 if function == UPDATE else 2
            yield case_of(f"function_{function}", sample(type_name, function=function, repeats=repeats))
    yield from _shared_cases(op)
    for function in ("ADD", "MAXIMUM", "MINIMUM"):
        yield from named(not_finite(sample(function=function), "x", "updates"), f"function_{function}")
    overflowing = sample("int32", function="ADD").change("x", "updates", fill=ordinary)
    yield case_of("overflow", overflowing.tagged(Tag.OVERFLOW))
    yield from named(
        {
            "function_UPDATE-repeats_3": sample(repeats=3),
            "long_sums": sample(shape=(3, 37), slices="rows", picks=(80,), function="ADD", repeats=40),
            "sizes": run_by_run(sample(shape=(7, n), slices="rows", function="ADD") for n in ROW_LENGTHS),
            "part_of_each_row": sample(slices="rows", picks=(3,)).change("updates", shapes=((3, 3, 5),)),
            "two_bodies": beside_another_body(sample(function="ADD"), _BODY_OPTION, "MAXIMUM"),
        }
    )
