"""Lists the cases of TOPK_V2."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from harness.cases import Case, Draw, Fill, Sample, Tag, TensorSpec, fixed, named, one_node, table, tensor
from harness.cases.extras import constant, resized
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for, sampler
from harness.cases.rng import Rng
from harness.cases.shapes import EVERY_RANK, MAIN_TYPES, RESIZED
from harness.cases.shared import reductions
from harness.cases.shared.index_width import (
    BEYOND_16_BITS,
)
from harness.cases.shared.reductions import EVERY_PLACE, SHAPES, Integers, any_values
from harness.model import Array, Shape
from harness.ops.shared.axes import AlongAxes
from harness.ops.top_k import TOPK_V2

_KS = [1, 2, 4, 8, 17, 32, 65, 131]
_FACTORS: Factors = {"shape": ((127,), *SHAPES[1:]), "k": (1, 2, "all"), "indices": ("int32", "int16")}


def _distinct(draw: Draw, among: Fill = any_values, to_the_ends: bool = False) -> Array:
    """No value comes twice in a row, as far as the type allows."""
    (count, length), ordered = draw.shape, np.unique(among(draw))
    ranks = np.argsort(draw.rng.rand(count, length), kind="stable")
    if to_the_ends:
        return ordered[ranks * (ordered.size - 1) // (length - 1)]
    return ordered[(ranks * ordered.size + draw.rng.randint(ordered.size, size=(count, 1))) // length]


def _ascending(draw: Draw) -> Array:
    return np.sort(_distinct(draw))


def _five_values(draw: Draw) -> Array:
    return draw.rng.choice(draw.rng.choice(np.unique(any_values(draw)), 5, replace=False), draw.shape)


def _any_k(rng: Rng, row: Row) -> int:
    return int(rng.randint(1, row["shape"][-1] + 1))


@sampler(TOPK_V2, TOPK_V2.versions, {"shape": EVERY_RANK[1:], "k": _any_k})
def top(
    op: AlongAxes,
    type_name: str,
    shape: Shape = EVERY_PLACE,
    k: Integers | Literal["all"] = 5,
    fill: Fill = _distinct,
    indices: str = "int32",
) -> Sample:
    x = tensor(type_name, shape, fill=reductions.along(-1, fill))
    inputs = {"x": x, "k": reductions.operand(shape[-1] if k == "all" else k)}
    return one_node(op, inputs, outputs={"y": TensorSpec(), "indices": TensorSpec(indices)})


@cases_for(TOPK_V2)
def top_cases(op: AlongAxes) -> Iterator[Case]:
    at_boundaries = partial(reductions.winners, marks=reductions.with_later_ties)
    for type_name in op.versions:
        sample = partial(top, op, type_name)
        samples = reductions.order_samples(type_name, sample, _distinct)
        samples |= reductions.size_samples(sample(k=3, fill=at_boundaries))
        for left_out in ("values", "all_nan", "strided"):
            samples.pop(left_out, None)
        samples |= {
            # With every element in the result, the far end of the order shows too.
            "extremes": samples["extremes"].with_tensors(k=fixed(19)),
            "lengths": samples["lengths"].with_tensors(k=fixed(1)),
            "ties": sample(fill=_five_values),
            "every_k-ties": sample((1, 3, 131), _KS, _five_values),
            "long-ascending": sample((2, 1031), 70, _ascending, "int16"),  # all in one chunk
        }
        if type_name.startswith("float"):
            samples["signed_zeros"] = sample(fill=reductions.signed_zeros).tagged(Tag.ZERO)
        if type_name in MAIN_TYPES:
            samples["every_k"] = sample((2, 131), _KS)
            samples["resize"] = resized(sample(k=3), x=RESIZED)
            samples["fed_k"] = sample((3, 19), [5, 19, 1])
            samples["long"] = sample((1, 33001), 300)
            samples[BEYOND_16_BITS] = sample((1, 99001), 67)
        if type_name == "float32":
            samples |= {
                "ascending": sample((3, 67), 9, _ascending),
                "descending": sample((3, 67), 9, lambda draw: _ascending(draw)[:, ::-1]),
                "nan-k_all": samples["nan"].with_tensors(k=fixed(19)),
                "k_0": sample((3, 5), 0).tagged(Tag.EMPTY),
                "shape_2x0x3": sample((2, 0, 3), 2),
                "int16_k": sample((3, 19), 4).change("k", type="int16"),
                "vector_k": replace(sample((3, 19), (4,)), unusual=reductions.VECTOR_OPERAND),
                "constant": constant(sample((3, 19), 4)),
            }
            yield from table(op, type_name, top, _FACTORS)
        yield from named(samples)
