"""Lists the cases of BUCKETIZE.

Half of the elements are on a boundary or next to one.

- `boundaries_many`: there are 301 boundaries.
- `boundaries_inexact`, `boundaries_wide`: they are fractions, or integers, that half precision does not hold.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import Case, Draw, Sample, Tag, cases_for, named, one_node, sampler, table, tensor
from harness.cases.extras import constant, not_finite, resized
from harness.cases.fills import ordinary, times, with_landmarks
from harness.cases.shapes import EVERY_RANK, ROW_LENGTHS, SHAPES
from harness.model import Array, Shape
from harness.ops.bucketize import BUCKETIZE, Bucketize

# Every format holds all but `inexact` and `wide`, so an element that equals a boundary has one answer.
_BOUNDARIES = {
    "few": (-3, -0.5, 0, 1, 2.5, 6),
    "one": (1,),
    "repeated": (-2, -2, 0.5, 3, 3, 3),
    "many": tuple(np.arange(-150, 151) / 16),
    "inexact": (-4.7, -0.1, 0.3, 1.1, 5.9),
    "wide": (-40000, -2049, 257, 4099, 60001),
}


def _around(boundaries: Array, draw: Draw) -> Array:
    """Half of the elements are a boundary or its neighbour in their type."""
    chosen, side = draw.rng.choice(boundaries, draw.shape), draw.rng.randint(-1, 2, draw.shape)
    if draw.dtype.kind == "f":
        gap = draw.format.ulp(chosen) * (chosen != 0)  # the neighbours of 0 are subnormal
        is_double = draw.dtype == np.float64 and not draw.format.is_narrow
        near = chosen + side * gap / 256 if is_double else draw.format.round(chosen + side * gap)
        others = with_landmarks(draw)
    else:
        near, others = np.rint(chosen) + side, draw.rng.randint(-12, 13, draw.shape)
    values = np.where(draw.rng.rand(*draw.shape) < 0.5, near, others)
    return values.astype(draw.dtype)


@sampler(
    BUCKETIZE, BUCKETIZE.types, {"shape": EVERY_RANK[1:], "boundaries": ["few", "one", "repeated", "inexact"]}
)
def bucketize(op: Bucketize, type_name: str, shape: Shape = (3, 67), boundaries: str = "few") -> Sample:
    values = np.array(_BOUNDARIES[boundaries], np.float32)
    x = tensor(type_name, shape, fill=partial(_around, values.astype(np.float64)))
    return one_node(op, {"x": x}, {"boundaries": tuple(values.tolist())})


@cases_for(BUCKETIZE)
def bucketize_cases(op: Bucketize) -> Iterator[Case]:
    for type_name in op.types:
        yield from table(op, type_name, bucketize, {"boundaries": list(_BOUNDARIES)})
        usual = bucketize(op, type_name)
        yield from named({"sizes": resized(usual, x=[(3, n) for n in ROW_LENGTHS])})
        if type_name.startswith("float"):
            yield from named(not_finite(usual, "x"))
        else:
            yield from named({"whole_range": usual.change("x", fill=with_landmarks)})
    usual = bucketize(op, "float32")
    zeros = times(ordinary, lambda draw: draw.rng.rand(*draw.shape) < 0.5)  # of both signs
    yield from table(op, "float32", bucketize, {"shape": SHAPES})
    yield from named({"zero": usual.change("x", fill=zeros).tagged(Tag.ZERO), "constant": constant(usual)})
