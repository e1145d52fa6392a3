"""Lists the cases of WHERE."""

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
    case_of,
    cases_for,
    named,
    one_node,
    sampler,
    tensor,
)
from harness.cases.extras import constant, resized
from harness.cases.fills import in_turn, with_landmarks
from harness.cases.shapes import EVERY_RANK, RESIZED, ROW_LENGTHS, SHAPES, frequent, label
from harness.cases.shared.moving import special_value_cases
from harness.model import Array, Shape
from harness.model.limits import limits_of
from harness.ops.where import WHERE, Where


def _condition(draw: Draw, share: float = 0.5, tiny: bool = False, signed_zeros: bool = False) -> Array:
    """About this share of the elements is true."""
    x = with_landmarks(draw)
    if x.dtype.kind == "b":
        x[...] = True
    elif x.dtype.kind != "f":  # some are true only through their top bit
        x[draw.rng.rand(*x.shape) < 0.3] = limits_of(x.dtype).min or limits_of(x.dtype).max // 2 + 1
    elif tiny:
        x[...] = np.copysign(draw.format.tiny, x)
    false = draw.rng.rand(*x.shape) >= share
    x[false] = np.copysign(0, x[false]) if signed_zeros else 0
    return x


@sampler(WHERE, WHERE.types, {"shape": EVERY_RANK[1:]})
def where(
    op: Where, type_name: str, shape: Shape = (2, 3, 5), fill: Fill = _condition, runs: int = 3
) -> Sample:
    y = TensorSpec(signature=(-1, -1))  # even if all runs happen to find as many elements
    return one_node(op, {"condition": tensor(type_name, shape, fill=fill)}, outputs={"y": y}, runs=runs)


@cases_for(WHERE)
def where_cases(op: Where) -> Iterator[Case]:
    for type_name in op.types:
        for shape in (*SHAPES[1:], (4, 4)) if type_name == "bool" else [(2, 3, 5)]:
            yield case_of(f"shape_{label(shape)}", where(op, type_name, shape, runs=2))
    yield from special_value_cases(partial(where, op), "condition")
    for type_name in ("bool", *frequent(op.types)):
        yield case_of("sizes", resized(where(op, type_name), condition=[(3, n) for n in ROW_LENGTHS]))
    shares = in_turn(*(partial(_condition, share=share) for share in (0.5, 1, 0, 0.5)))
    yield from named(
        {
            "tiny": where(op, "float32", fill=partial(_condition, tiny=True)).tagged(Tag.TINY),
            "zero": where(op, "float32", fill=partial(_condition, signed_zeros=True)).tagged(Tag.ZERO),
            "all_and_none": where(op, "bool", fill=shares, runs=4).tagged(Tag.EMPTY),
            "constant": constant(where(op, "bool")).change("y", signature=None),
            "resize": resized(where(op, "bool"), condition=RESIZED[:3]),
        }
    )
