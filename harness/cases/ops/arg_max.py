"""Lists the cases of ARG_MAX and ARG_MIN."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import Case, Draw, Fill, Sample, Tag, TensorSpec, named, one_node, table, tensor
from harness.cases.extras import NAN
from harness.cases.pairwise import Factors
from harness.cases.registry import cases_for, sampler
from harness.cases.shapes import EVERY_RANK
from harness.cases.shared import reductions
from harness.cases.shared.index_width import (
    BEYOND_16_BITS,
    BEYOND_24_BITS,
    LENGTH_24,
    with_large_count,
)
from harness.cases.shared.reductions import EVERY_PLACE, SHAPES, Integers, along, any_axis, winners
from harness.cases.tables import only
from harness.model import Array, Shape
from harness.ops.arg_max import ARG_MAX, ARG_MIN
from harness.ops.shared.axes import AlongAxes

_SIGNS: dict[AlongAxes, int] = {ARG_MAX: 1, ARG_MIN: -1}
_INDICES = {"output_type": ("INT32", "INT64")}
_TABLES: dict[str, Factors] = {
    "float32": {"shape": SHAPES, "axis": (0, 1, -1), **_INDICES},
    "qint8": {"shape": SHAPES[1:3], "axis": (1, -1), **_INDICES},
}
_ONE_ROW = only(shape=SHAPES[2], axis=2, output_type="INT64")


def _several(draw: Draw) -> Array:
    return np.asarray((draw.rng.rand(*draw.shape) < 0.15) | reductions.anywhere(draw))


def _late_winners(sign: int, draw: Draw) -> Array:
    """Each row's winner stands at an odd place in its last hundredth."""
    (count, length), ordered = draw.shape, np.unique(reductions.any_values(draw)).astype(draw.dtype)[::sign]
    x = ordered[draw.rng.randint(ordered.size - 1, size=draw.shape, dtype=np.uint16)]
    x[np.arange(count), draw.rng.randint(length - length // 100, length - 1, count, np.int64) | 1] = ordered[
        -1
    ]
    return np.asarray(x)


@sampler(ARG_MAX, ARG_MAX.versions, {"shape": EVERY_RANK[1:], "axis": any_axis, **_INDICES})
@sampler(ARG_MIN, ARG_MIN.versions, {"shape": EVERY_RANK[1:], "axis": any_axis, **_INDICES})
def search(
    op: AlongAxes,
    type_name: str,
    shape: Shape = EVERY_PLACE,
    axis: Integers = (1,),
    fill: Fill | None = None,
    output_type: str = "INT32",
) -> Sample:
    x = tensor(type_name, shape, fill=along(axis, fill or partial(winners, sign=_SIGNS[op])))
    inputs = {"x": x, "axes": reductions.operand(axis)}
    return one_node(op, inputs, {"output_type": output_type}, {"indices": TensorSpec()})


@cases_for(ARG_MAX, ARG_MIN)
def search_cases(op: AlongAxes) -> Iterator[Case]:
    sign = _SIGNS[op]
    ties, zeros = partial(winners, sign=sign, marks=_several), partial(reductions.signed_zeros, sign=sign)
    at_boundaries = partial(reductions.winners_at_boundaries, sign=sign)
    later_ties = partial(at_boundaries, marks=reductions.with_later_ties)
    for type_name in op.versions:
        sample = partial(search, op, type_name)
        samples = reductions.order_samples(type_name, sample, partial(winners, sign=sign), sign)
        samples |= reductions.size_samples(sample(axis=1, fill=later_ties)) | {"ties": sample(fill=ties)}
        if "seams" in samples:
            samples["seams-output_type_INT64"] = samples["seams"].with_options(output_type="INT64")
        if type_name.startswith("float"):
            samples["signed_zeros"] = sample(fill=zeros).tagged(Tag.ZERO)
        if type_name in ("float32", "qint8", "quint8"):  # runtimes have vector code for their last axis
            samples["ties-shape_134x67"] = sample((134, 67), fill=ties)
            samples["ties-axis_0"] = sample((19, 38), 0, ties)
            samples["long"] = sample((2, 70001))
        if type_name in ("float32", "qint8"):
            late = partial(_late_winners, sign)
            samples[f"{BEYOND_16_BITS}-axis_0"] = sample((70001, 2), 0, late)
            samples[f"{BEYOND_16_BITS}-axis_1"] = sample((2, 70001), 1, late)
            samples[BEYOND_24_BITS] = with_large_count(sample((1, LENGTH_24), 1, late))
        if type_name == "float32":
            samples |= reductions.one_axis_samples(sample) | {
                "shape_2x3x2x3x5-axis_minus3": sample((2, 3, 2, 3, 5), (-3,)),
                "nan-seams": reductions.nan_at_boundaries(sample(axis=1, fill=at_boundaries)),
                "nan-axis_0": reductions.in_rows(sample((19, 38), 0), NAN, axis=0),
                "int64_axis": sample((3, 4, 5), -2).change("axes", type="int64"),
            }
        if type_name == "qint8":
            samples |= {name: reductions.one_axis_samples(sample)[name] for name in ("resize", "fed_axis")}
            samples["heatmaps"] = sample((1, 2304, 17), 1)
        yield from named(samples)
        yield from table(op, type_name, search, _TABLES.get(type_name, _ONE_ROW))
