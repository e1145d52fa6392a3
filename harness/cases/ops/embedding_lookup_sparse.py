"""Lists the cases of EMBEDDING_LOOKUP_SPARSE.

- `zero_weights`: one row's weights are all 0.
- `negative_weights`: a MEAN has some weights below 0, which its other cases do not.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import Case, Draw, Sample, Tag, cases_for, fixed, named, one_node, sampler, table, tensor
from harness.cases.extras import constant, not_finite
from harness.cases.fills import indices_below, ordinary
from harness.cases.pairwise import Factors
from harness.cases.shapes import EVERY_RANK, ROW_LENGTHS
from harness.cases.shared.index_width import BEYOND_16_BITS, PLANE_16
from harness.cases.shared.moving import run_by_run
from harness.model import Array, Shape
from harness.ops.embedding_lookup_sparse import EMBEDDING_LOOKUP_SPARSE
from harness.ops.shared.indexing import Indexing

_COMBINERS = ("SUM", "MEAN", "SQRTN")
_FACTORS: Factors = {
    "shape": [(11, 19), (5, 1), (7, 3, 4)],  # of the table
    "dense": [(5, 4), (9,), (2, 3, 6)],
    "combiner": _COMBINERS,
    "constant_table": [True, False],
}


def _weights(combiner: str, draw: Draw) -> Array:
    """A mean's weights are positive, so that their sum does not cancel."""
    return np.abs(ordinary(draw)) if combiner == "MEAN" else ordinary(draw)


@sampler(
    EMBEDDING_LOOKUP_SPARSE,
    ["float32"],
    {**_FACTORS, "shape": EVERY_RANK[2:5]},
    lambda row: row["shape"][0] > 1,
)
def lookup(
    op: Indexing,
    type_name: str,
    shape: Shape = (11, 19),
    dense: Shape = (5, 4),
    combiner: str = "MEAN",
    constant_table: bool = False,
    entries: int | None = None,
) -> Sample:
    """By default half of the sparse tensor's places have an entry. Each run leaves another row empty."""
    count = math.prod(dense) // 2 if entries is None else entries

    def indices(draw: Draw) -> Array:
        places = np.arange(math.prod(dense)).reshape(-1, dense[-1])
        places = np.delete(places, (draw.run - 1) % len(places), 0) if len(places) > 1 else places
        return np.stack(np.unravel_index(np.sort(draw.rng.permutation(places.ravel())[:count]), dense), -1)

    inputs = {
        "ids": tensor("int32", (count,), fill=indices_below(shape[0])),
        "indices": tensor("int32", (count, len(dense)), fill=indices),
        "dense_shape": fixed(dense),
        "weights": tensor(type_name, (count,), fill=partial(_weights, combiner)),
        "table": tensor(type_name, shape, constant=constant_table),
    }
    return one_node(op, inputs, {"combiner": combiner}, runs=3)


def _one_row_without_weight(draw: Draw) -> Array:
    rows = draw.drawn["indices"][draw.run][:, 0]
    return np.where(rows == rows[0], 0, _weights("MEAN", draw))


def _some_negative(draw: Draw) -> Array:
    """Every third weight is negative, and too small to cancel another."""
    return (1 + draw.rng.rand(draw.size)) * np.resize([1, -0.25, 1], draw.size)


@cases_for(EMBEDDING_LOOKUP_SPARSE)
def lookup_cases(op: Indexing) -> Iterator[Case]:
    sample = partial(lookup, op, "float32")
    yield from table(op, "float32", lookup, _FACTORS)
    for combiner in _COMBINERS:
        usual = sample(combiner=combiner)
        samples = {
            "sizes": run_by_run(sample((7, n), combiner=combiner) for n in ROW_LENGTHS),
            "long": sample(dense=(3, 41), combiner=combiner),
            "zero_weights": usual.change("weights", fill=_one_row_without_weight).tagged(
                Tag.ZERO if combiner == "SUM" else Tag.DOMAIN
            ),
        }
        yield from named(samples, f"combiner_{combiner}")
    yield from named(not_finite(sample(), "table"))
    yield from named(
        {
            "negative_weights": sample().change("weights", fill=_some_negative),
            "constant": constant(sample()),
            "no_entries": sample(entries=0),
            "resize": run_by_run(sample(entries=count) for count in (7, 15, 2)),
            "fed_shape": run_by_run(sample(dense=dense, entries=6) for dense in [(5, 4), (9, 3), (3, 5)]),
            f"{BEYOND_16_BITS}-ids": sample((70001, 1), constant_table=True),
            f"{BEYOND_16_BITS}-rows": sample(PLANE_16, (283, 2), constant_table=True),
        }
    )
