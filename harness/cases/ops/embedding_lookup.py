"""Lists the cases of EMBEDDING_LOOKUP."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from harness.cases import Case, Draw, Sample, case_of, cases_for, one_node, sampler, table, tensor
from harness.cases.extras import resized
from harness.cases.fills import indices_below, ordinary, with_landmarks
from harness.cases.pairwise import Factors, Row
from harness.cases.shapes import ROW_LENGTHS, frequent
from harness.cases.shared.conversions import symmetric_rows
from harness.cases.shared.index_width import (
    BEYOND_16_BITS,
    BEYOND_24_BITS,
    PLANE_16,
    PLANE_24,
    with_large_count,
)
from harness.cases.shared.moving import special_value_cases
from harness.cases.tables import only
from harness.model import Quantization, Shape
from harness.ops.embedding_lookup import EMBEDDING_LOOKUP
from harness.ops.shared.indexing import Indexing

_FACTORS: Factors = {
    "shape": [(11, 19), (5, 1), (4, 4, 4), (3, 2, 5, 2)],
    "ids": [1, 13],
    "constant": ["table", None, "ids"],
}
_DEQUANTIZING: Factors = {
    "shape": [(11, 38), (7, 19), (4, 4, 4)],
    "per_channel": [False, True],
    "constant": ["table", None],
}


def _allowed(row: Row) -> bool:
    """With a table of one row, the ids could not change from run to run."""
    return bool(row["shape"][0] > 1 or row["constant"] == "ids")


@sampler(EMBEDDING_LOOKUP, EMBEDDING_LOOKUP.types, _FACTORS, _allowed)
def lookup(
    op: Indexing, type_name: str, shape: Shape = (11, 19), ids: int = 7, constant: str | None = "table"
) -> Sample:
    chosen = tensor("int32", (ids,), fill=indices_below(shape[0]), constant=constant == "ids")
    rows = tensor(type_name, shape, fill=with_landmarks, constant=constant == "table")
    return one_node(op, {"ids": chosen, "table": rows}, runs=3)


def _dequantizing(
    result: str, op: Indexing, type_name: str, shape: Shape, per_channel: bool, constant: str | None
) -> Sample:
    def scales(draw: Draw) -> Quantization:
        each = symmetric_rows(draw)
        return each if per_channel else Quantization.per_tensor(each.scales[0])

    sample = lookup(op, type_name, shape, 13, constant).change("table", fill=ordinary, quantization=scales)
    return replace(sample.change("y", type=result), runs=2)


@cases_for(EMBEDDING_LOOKUP)
def lookup_cases(op: Indexing) -> Iterator[Case]:
    sample, usual = partial(lookup, op), only(shape=(11, 19), ids=7, constant="table")
    for type_name in op.types:
        yield from table(op, type_name, lookup, _FACTORS if type_name == "float32" else usual)
    yield from special_value_cases(sample, "table")
    for type_name in ("float32", "qint8"):
        yield case_of("long_axis", replace(sample(type_name, (70001, 2), 300), runs=2))
        yield case_of(BEYOND_16_BITS, sample(type_name, PLANE_16, 37))
        yield case_of(BEYOND_24_BITS, with_large_count(sample(type_name, PLANE_24, 300), "table"))
    rows, counts = [(11, n) for n in (*ROW_LENGTHS, 1)], [*[(7,)] * len(ROW_LENGTHS), (4099,)]
    for type_name in frequent(op.types):
        yield case_of("sizes", resized(sample(type_name, constant=None), table=rows, ids=counts))
    yield case_of("no_indices", sample("float32", ids=0))
    yield case_of("resize", resized(sample("float32"), ids=[(7,), (23,), (1,), (7,)]))
    for type_name, result, factors in (
        ("qint8", "float32", _DEQUANTIZING),
        ("qint4", "float32", {**_DEQUANTIZING, "constant": ["table"]}),
        ("quint8", "float32", only(shape=(11, 38), per_channel=False, constant="table")),
        *(
            (each, result, only(shape=shape, per_channel=True, constant="table"))
            for each in ("qint8", "qint4")
            for result, shape in (("float32", (263, 2)), ("float32", (3, 1030)), ("float16", (11, 38)))
        ),
    ):
        yield from table(op, type_name, partial(_dequantizing, result), factors, prefix=f"to_{result}")
    for type_name in ("qint8", "qint4"):
        yield case_of(
            f"to_float32-{BEYOND_16_BITS}", _dequantizing("float32", op, type_name, (523, 270), True, "table")
        )
