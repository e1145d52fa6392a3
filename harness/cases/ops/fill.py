"""Lists the cases of ZEROS_LIKE, FILL and RANGE."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import Case
from harness.cases.building import RESIZED, NamedFeed
from harness.cases.pairwise import Row
from harness.cases.registry import cases_for
from harness.cases.shared.indexing import InputSampler, Tables, frequent, one_tensor, tensor_layouts
from harness.ops.fill import FILL, RANGE, ZEROS_LIKE
from harness.ops.shared.indexing import Indexing

_Runs = dict[str, list[tuple[float, float, float]]]
_SIZES = [(3, n) for n in (16, 19, 64, 261, 1031)]


@cases_for(ZEROS_LIKE)
def zeros_cases(op: Indexing) -> Iterator[Case]:
    tables = Tables("ZEROS_LIKE", one_tensor)
    yield from tensor_layouts(tables, op.types, {})
    yield from tables.hazards({"shape": (67,)})
    for type_name in op.types:
        yield tables.case(type_name, "sizes", {}, shape=_SIZES)
    yield tables.case("float32", "constant", {"shape": (2, 3, 5), "constant": "x"})
    yield tables.case("float32", "resize", {}, shape=RESIZED)


def _fill_inputs(row: Row, source: InputSampler) -> NamedFeed:
    value = source.landmark() if row.get("landmarks") else source.values(())
    return {"dims": np.array(row["shape"], row.get("dims", "int32")), "value": value}


@cases_for(FILL)
def fill_cases(op: Indexing) -> Iterator[Case]:
    tables = Tables("FILL", _fill_inputs, ("value", "y"))
    yield from tensor_layouts(tables, op.types, {})
    yield from tables.hazards({"shape": (67,)})
    case = partial(tables.case, "float32")
    for type_name in frequent(op.types):
        yield tables.case(type_name, "sizes", {"fed": "dims", "landmarks": True}, shape=_SIZES)
    yield case("constant", {"shape": (2, 3, 5), "constant": "value"})
    yield case("dims_int64-shape_2x3x5", {"shape": (2, 3, 5), "dims": "int64"})
    for dims in ("int32", "int64"):
        yield case(f"dims_{dims}-fed_dims", {"dims": dims, "fed": "dims"}, shape=RESIZED)
    yield case("constant_value-fed_dims", {"fed": "dims", "constant": "value"}, shape=RESIZED)


# Start, limit and delta for each run. Where a delta is inexact, the limit is far from any element, so that
# the count does not depend on the precision.
_WHOLE: _Runs = {
    "up": [(0, 17, 1), (-5, 30, 7), (3, 11, 4)],
    "down": [(17, 0, -1), (30, -5, -7), (-3, -12, -4)],
    "short": [(2, 3, 5), (4, 4, 1), (-1, -2, -9), (6, 6, -2)],
}
_REAL: _Runs = {
    "fractions": [(0.5, 4.25, 0.25), (-3, 2.125, 0.375), (7.5, -1, -0.5)],
    "inexact": [(0.1, 3.05, 0.1), (-2.3, 9.25, 0.7), (5.9, -4.15, -0.3)],
}
_BY_TYPE: dict[str, _Runs] = {
    "float32": _WHOLE | _REAL | {"long": [(0, 2001, 1), (1000, -23, -0.5)]},
    "float16": {"up": _WHOLE["up"], **_REAL},
    "int32": _WHOLE
    | {
        "long": [(0, 70001, 1), (5, -140001, -2)],
        "large": [(2**24 + 1, 2**24 + 40, 3), (1 - 2**31, 40 - 2**31, 5), (2**31 - 30, 2**31 - 1, 7)],
        "wide": [(-(2**30) - 9, 2**30 + 9, 2**28 + 1), (2**30 + 77, -(2**30), -(2**27) - 3)],
    },
    "int64": _WHOLE | {"large": [(2**53 + 1, 2**53 + 40, 3), (-(2**40), 2**41, 2**37 + 1)]},
}


def _range_inputs(row: Row, source: InputSampler) -> NamedFeed:
    values = np.array(row["values"], source.type)
    if values.dtype.kind == "f":
        values = source.profile.precision(values.dtype).round(values).astype(values.dtype)
    return {name: np.array(value) for name, value in zip(("start", "limit", "delta"), values, strict=True)}


@cases_for(RANGE)
def range_cases(op: Indexing) -> Iterator[Case]:
    tables = Tables("RANGE", _range_inputs)
    for type_name in op.types:
        case = partial(tables.case, type_name)
        for topic, runs in _BY_TYPE[type_name].items():
            yield case(topic, {"fed": "start_and_limit_and_delta"}, values=runs)
        yield case("constant", {"values": (-5, 30, 7)})
        yield case("fed_limit", {"fed": "limit"}, values=[(1, limit, 2) for limit in (9, 40, 4)])
