"""Lists the cases of MEAN, SUM and the REDUCE operators."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

from harness.cases import Case
from harness.cases.building import option_label
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for
from harness.cases.shapes import label
from harness.cases.shared.reductions.setups import (
    MAIN_TYPES,
    NAN_AT_BOUNDARIES,
    RESIZED,
    Setup,
    order_topics,
    single_case,
    size_setups,
    table_cases,
)
from harness.model import Shape
from harness.model.graph import is_quantized
from harness.ops.reduce import MEAN, REDUCE_ALL, REDUCE_ANY, REDUCE_MAX, REDUCE_MIN, REDUCE_PROD, SUM
from harness.ops.shared.axes import AlongAxes

_Layouts = tuple[tuple[Shape, tuple[int, ...]], ...]
_Topics = Iterator[tuple[str, Setup]]

_USUAL: _Layouts = (((2, 5, 7, 9), (1, 2)), ((2, 3, 5, 7), (0, 2, 3)), ((4, 4, 4), (-1,)))
_ODD: _Layouts = (
    ((2, 3, 5), (2, 0, -1)),  # out of order, and one axis twice
    ((2, 3, 5), (0, 1, 2)),
    ((2, 3, 5), ()),
    ((2, 0, 3), (2,)),
)
_MORE: _Layouts = (
    ((), ()),
    ((127,), (0,)),
    ((4, 4, 4), (0,)),  # a wrong axis gives the right shape
    ((4, 4, 4), (1,)),
    ((5, 1, 4), (1,)),
    ((2, 1, 3, 2, 2, 3), (0, 3, 5)),
    ((3, 1031), (1,)),
    ((2, 70001), (0,)),
)
_KEEP = {"keep_dims": (False, True)}
_RANKS: Factors = {
    "shape": ((5, 9), (3, 4, 5), (2, 3, 2, 3, 5), (2, 1, 3, 2, 2, 3, 2)),
    "axes": ("first", "last", "odd"),
    **_KEEP,
}
_FEW_RANKS: Factors = {"shape": ((3, 4, 5), (2, 3, 2, 3, 5)), "axes": ("last", "odd"), **_KEEP}
# Global pooling, for which runtimes have code of their own: 67 channels leave a tail at any vector width.
_POOLING: Factors = {"shape": ((1, 7, 7, 67), (3, 4, 8, 16)), "parameters": ("same", "calibrated"), **_KEEP}


def _of_ranks(row: Row) -> Setup:
    axes = {"first": (0,), "last": (-1,), "odd": tuple(range(1, len(row["shape"]), 2))}[row["axes"]]
    return Setup(row["shape"], axes, options={"keep_dims": row["keep_dims"]})


def _of_pooling(op: str, row: Row) -> Setup:
    small = "small" * (op == "SUM" and row["parameters"] == "same")
    return Setup(row["shape"], (1, 2), small, {"keep_dims": row["keep_dims"]}, row["parameters"])


def _layouts(layouts: _Layouts, *keep_dims: bool) -> _Topics:
    for shape, axes in layouts:
        words = f"shape_{label(shape)}-" + option_label("axes", "_".join(map(str, axes)) or "none")
        for keep in keep_dims:
            yield "keep_dims-" * keep + words, Setup(shape, axes, options={"keep_dims": keep})


def _context(op: str, type_name: str) -> _Topics:
    """Shapes and operands: many for the types that models use most, and a few for the rest."""
    first, main = type_name in ("float32", "bool"), type_name in MAIN_TYPES
    if op == "MEAN" and type_name.startswith("float"):
        yield from _layouts(_USUAL, False, True)
    else:
        yield from _layouts(_USUAL[:1], True)
        yield from _layouts(_USUAL[1:2] if main else (), False)
    yield from _layouts(_ODD * main + _MORE * first, False)
    if main or (op, type_name) == ("MEAN", "float16"):
        yield "resize", Setup(RESIZED)
    if main:
        yield "fed_axes", Setup((3, 4, 5), [(0, 1), (2, -3), (1, -2)])
    if first:
        yield "scalar_axis", Setup((3, 4, 5), 1)
        yield "constant", Setup((3, 4, 5), constant=True)
        yield "constant_x-fed_axes", Setup((3, 4, 5), [(1,), (-1,)], constant=True)
    if first or (op != "MEAN" and type_name in ("qint8", "int32")):  # no integer is the mean of nothing
        yield "no_elements", Setup((3, 0, 5))


def _sizes(op: str, type_name: str) -> _Topics:
    if op == "REDUCE_PROD" and is_quantized(type_name):  # its bound says nothing about many factors
        yield "strided", Setup([(2, 3, 1031), (3, 1, 4), (2, 3, 64)])
    else:
        yield from size_setups(type_name, (1,)).items()
        if type_name in MAIN_TYPES:
            yield "long-every_axis", Setup((3, 37, 29), (0, 1, 2), "sparse")
    if type_name == "float32":
        yield "nan-seams", NAN_AT_BOUNDARIES
        yield "large_images", Setup([(1, 19, 17, 35), (2, 33, 35, 3)], (1, 2))  # global pooling, in blocks
        if op in ("MEAN", "SUM", "REDUCE_PROD"):
            yield from ((f"{topic}-axes_0", Setup((35, 70), (0,), topic)) for topic in ("nan", "inf"))
    if type_name in MAIN_TYPES:
        # Every set of up to three of four axes. Each is fed as three, so some come twice.
        sets = [(*axes, axes[0] - 4, axes[-1])[:3] for n in (1, 2, 3) for axes in combinations(range(4), n)]
        yield "every_axes-keep_dims", Setup((2, 3, 3, 5), sets, options={"keep_dims": True})
    else:
        yield from _layouts(_ODD[2:3], False)
    yield "axes_out_of_order", Setup((2, 3, 3, 5), [(2, 1), (-1, 0), (3, -3), (2, 0)])
    if type_name == "bool":  # a count of what is true must not wrap
        yield "uniform", Setup([(2, 256), (2, 65536), (5, 7)], values="uniform")


def _about(*topics: str) -> _Topics:
    return ((topic, Setup(values=topic)) for topic in topics)


def _sum_topics(op: str, type_name: str) -> _Topics:
    if type_name.startswith("float"):
        yield from _about("nan", "inf", "opposite_inf", "large", "subnormal", "cancelling", "magnitudes")
        yield "inf-seams", replace(NAN_AT_BOUNDARIES, values="inf")
        yield from _about(*["overflow"] * (op == "SUM"))
        yield "long", Setup((33, 251 if type_name == "float16" else 2053))
        yield "long-axes_0", Setup((251 if type_name == "float16" else 2053, 33), (0,))
        yield "long-sparse", Setup((2, 70001) if type_name == "float32" else (40, 521), values="sparse")
    elif not is_quantized(type_name):
        yield from _about("values", *["overflow"] * (op == "SUM"))
        yield from _about(*["large"] * ((op, type_name) == ("MEAN", "int32")))
    else:
        names = ["calibrated", "saturating", "coarse_output", "finest_output", "coarsest_output"]
        names += list(("lowest_zero_point", "highest_zero_point") * (type_name != "qint16"))
        yield from ((name, Setup((1031, 7), parameters=name)) for name in names)
        for name in ("same_scale", "same_zero_point", "half_scale")[type_name == "qint16" :]:
            yield name, Setup((263, 4), values="small" * (op == "SUM"), parameters=name)
        yield "long-many", Setup((131, 289))  # enough results to show a bias
        yield "full_range-axes_0", Setup((521, 35), (0,), "full_range")
        yield "ties", Setup((1031, 2), values="small", parameters="ties")
        yield "long", Setup((5, 37, 41, 3), (1, 2), options={"keep_dims": True})
        if op == "MEAN" and type_name != "qint16":  # shows a kernel that rounds the zero point on its own
            yield (
                "uneven_zero_point",
                Setup((4, 3, 5, 131), (1, 2), "", {"keep_dims": True}, "uneven_zero_point"),
            )
        # These pass 16 bits in the count, and for int16 32 bits in the sum.
        yield "longest", Setup((2, 70001), values="full_range")


def _product_topics(op: str, type_name: str) -> _Topics:
    if type_name.startswith("float"):
        yield from _about("values", "nan", "inf", "zero", "zero_and_nan")
        yield from ((topic, Setup((131, 5), values=topic)) for topic in ("overflow", "underflow"))
    elif not is_quantized(type_name):
        yield from _about("values")
        yield "overflow", Setup((131, 4), values="overflow")
    else:
        for name in ("calibrated", "same", "saturating", "fine_output", "coarse_output"):
            yield name.replace("same", "same_parameters"), Setup((1031, 4), parameters=name)
        yield "two_factors", Setup((2, 1031), (0,))
        yield "long", Setup((33, 67))


def _extreme_topics(op: str, type_name: str) -> _Topics:
    yield from _about(*order_topics(op, type_name))
    if type_name in MAIN_TYPES:
        yield "long", Setup((3 if type_name == "bool" else 2, 70001))
        yield "values-axes_0", Setup((19, 38), (0,))
    if type_name == "float32":
        yield "nan-axes_0", Setup((19, 38), (0,), "nan")


@cases_for(MEAN, SUM, REDUCE_PROD, REDUCE_MAX, REDUCE_MIN, REDUCE_ANY, REDUCE_ALL)
def cases(record: AlongAxes) -> Iterator[Case]:
    op = record.name
    topics = {"MEAN": _sum_topics, "SUM": _sum_topics, "REDUCE_PROD": _product_topics}.get(
        op, _extreme_topics
    )
    for type_name in record.versions:
        for topic, setup in (*_context(op, type_name), *_sizes(op, type_name), *topics(op, type_name)):
            yield single_case(op, type_name, topic, setup)
        if type_name in MAIN_TYPES:
            yield from table_cases(op, type_name, _of_ranks, _RANKS if type_name == "float32" else _FEW_RANKS)
        if topics is _sum_topics and is_quantized(type_name):
            yield from table_cases(op, type_name, partial(_of_pooling, op), _POOLING, topic="pooling")
