"""Lists the cases of SPARSE_TO_DENSE.

- `dense_5x4`: the shape that the entries lie in.
- `one_value`: one scalar goes to every index.
- `ordered`: the indices are sorted.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from harness.cases import Case, Draw, Sample, cases_for, fixed, named, one_node, sampler, table, tensor
from harness.cases.extras import constant, not_finite, resized
from harness.cases.fills import indices_below, with_landmarks
from harness.cases.pairwise import Factors
from harness.cases.shapes import ROW_LENGTHS
from harness.cases.shared.index_width import BEYOND_16_BITS, PLANE_16
from harness.cases.shared.moving import next_landmark, run_by_run
from harness.model import Array, Shape
from harness.ops.shared.indexing import Indexing
from harness.ops.sparse_to_dense import SPARSE_TO_DENSE

_FACTORS: Factors = {
    "dense": [(37,), (6, 6), (2, 3, 5), (3, 2, 4, 5)],  # the converter goes no higher than rank 4
    "indices": ["int32", "int64"],
    "one_value": [False, True],
    "ordered": [True, False],
    "constant": [None, "indices", "default"],
}


@sampler(SPARSE_TO_DENSE, SPARSE_TO_DENSE.types, _FACTORS)
def sparse_to_dense(
    op: Indexing,
    type_name: str,
    dense: Shape = (5, 9),
    indices: str = "int32",
    one_value: bool = False,
    ordered: bool = True,
    constant: str | None = None,
    entries: int = 13,
) -> Sample:
    def places(draw: Draw) -> Array:
        chosen = draw.rng.permutation(math.prod(dense))[:entries]
        return np.stack(np.unravel_index(np.sort(chosen) if ordered else chosen, dense), -1)

    inputs = {
        "indices": tensor(indices, (entries, len(dense)), fill=places, constant=constant == "indices"),
        "shape": fixed(dense, indices),
        "values": tensor(type_name, () if one_value else (entries,), fill=with_landmarks),
        "default": tensor(type_name, (), fill=with_landmarks, constant=constant == "default"),
    }
    return one_node(op, inputs, runs=3)


@cases_for(SPARSE_TO_DENSE)
def sparse_cases(op: Indexing) -> Iterator[Case]:
    def sample(type_name: str = "float32", **changes: Any) -> Sample:
        return sparse_to_dense(op, type_name, **changes)

    for type_name in op.types:
        fewer = {"indices": _FACTORS["indices"], "one_value": _FACTORS["one_value"]}
        yield from table(op, type_name, sparse_to_dense, _FACTORS if type_name == "float32" else fewer)
        sizes = run_by_run(sample(type_name, dense=(5, n), entries=n) for n in reversed(ROW_LENGTHS))
        yield from named({"sizes": sizes.change("default", fill=next_landmark())})
    yield from named(not_finite(sample(), "values"))
    vector = partial(sample, dense=(37,))
    yield from named(not_finite(sample(), "default"), "default")
    yield from named(
        {
            "vector_of_indices": resized(vector(), indices=[(13,)]),
            "scalar_index": resized(vector(entries=1, one_value=True), indices=[()]),
            "repeats-one_value": vector(one_value=True, entries=30).change("indices", fill=indices_below(37)),
            "no_indices": sample(entries=0),
            "constant": constant(sample()),
            "resize": run_by_run(sample(entries=count) for count in (7, 23, 2)),
            "fed_shape": run_by_run(sample(dense=dense) for dense in [(5, 9), (11, 7), (4, 4)]),
            f"{BEYOND_16_BITS}-elements": sample(dense=PLANE_16, entries=300),
            "long_axis": sample(dense=(70001,), entries=300),
        }
    )
