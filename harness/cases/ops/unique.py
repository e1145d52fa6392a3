"""Lists the cases of UNIQUE.

- `close`: the values are neighbouring floats, or integers that differ only in their lowest or highest bits.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import (
    Case,
    Draw,
    Fill,
    Sample,
    Tag,
    TensorSpec,
    cases_for,
    named,
    one_node,
    sampler,
    table,
    tensor,
)
from harness.cases.extras import constant, not_finite, resized
from harness.cases.fills import in_turn, ordinary, with_landmarks
from harness.cases.shapes import ROW_LENGTHS, frequent
from harness.cases.shared.index_width import BEYOND_16_BITS
from harness.model import Array, Shape
from harness.ops.unique import UNIQUE, Unique

_INDICES = ["int32", "int64"]


def _repeating(draw: Draw) -> Array:
    """Picks among a third as many values as there are elements."""
    pool = with_landmarks(draw.of_shape((draw.size // 3 + 1,)))
    return np.asarray(draw.rng.choice(pool, draw.size))


def _close(draw: Draw) -> Array:
    """Draws floats that are neighbours, or integers that differ only in their lowest or highest bits."""
    near, far = draw.rng.randint(4, size=(2, draw.size))
    if draw.dtype.kind == "f":
        return np.asarray((1 + near * draw.format.eps) * (1 - far % 2 * 2))
    return np.asarray(near + (far.astype(np.int64) << 8 * draw.dtype.itemsize - 3))


def _with_zeros(draw: Draw) -> Array:
    return _repeating(draw) * (draw.rng.rand(draw.size) < 0.5)  # each zero keeps its sign


@sampler(UNIQUE, UNIQUE.types, {"shape": [(5,), (19,), (67,)], "indices": _INDICES})
def unique(
    op: Unique, type_name: str, shape: Shape = (67,), indices: str = "int32", fill: Fill = _repeating
) -> Sample:
    outputs = {"y": TensorSpec(signature=(-1,)), "places": TensorSpec()}
    x = tensor(type_name, shape, fill=fill)
    return one_node(op, {"x": x}, {"idx_out_type": indices.upper()}, outputs)


@cases_for(UNIQUE)
def unique_cases(op: Unique) -> Iterator[Case]:
    for type_name in op.types:
        yield from table(op, type_name, unique, {"indices": _INDICES})
    for type_name in frequent(op.types):
        sizes = resized(unique(op, type_name), x=[(n,) for n in ROW_LENGTHS])
        yield from named({"sizes": sizes, "close": unique(op, type_name, fill=_close)})
    sample = partial(unique, op, "float32")
    all_equal = in_turn(ordinary, lambda draw: np.resize(ordinary(draw.of_shape((1,))), draw.size))
    yield from named(not_finite(sample(), "x"))
    yield from named(
        {
            "zero": sample(fill=_with_zeros).tagged(Tag.ZERO),
            "distinct_then_equal": sample(fill=all_equal),
            "shape_1": sample((1,)),
            "shape_0": sample((0,)),
            "constant": constant(sample()).change("y", signature=None),
            BEYOND_16_BITS: unique(op, "int32", (70001,), fill=ordinary),
        }
    )
