"""Lists the cases of EMBEDDING_LOOKUP."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from harness.cases import Case, Draw, Sample, case_of, cases_for, named, one_node, sampler, table, tensor
from harness.cases.extras import resized, with_node
from harness.cases.fills import indices_below, ordinary, with_landmarks
from harness.cases.pairwise import Factors, Row
from harness.cases.sample import NodeSpec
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
from harness.cases.shared.products.layer import BLOCKWISE, Storage
from harness.cases.shared.weights import (
    WEIGHT_ONLY,
    block_scale_twins,
    in_blocks,
    in_shaped_blocks,
    weight_only,
    with_float_version,
)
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
    op: Indexing,
    type_name: str,
    shape: Shape = (11, 19),
    ids: int = 7,
    constant: str | None = "table",
    storage: Storage | None = None,
) -> Sample:
    """With a `storage`, the table has that form, and only the result has the type."""
    if storage:
        sample = _dequantizing(type_name, op, storage.weights, shape, True, "table")
        return in_blocks(sample, "table", storage.block, storage.fine_scales) if storage.block else sample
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


def _blockwise(op: Indexing, type_name: str, block: int, blocks: int, result: str, rows: int = 11) -> Sample:
    storage = replace(BLOCKWISE, weights=type_name, block=block, fine_scales=True)
    return lookup(op, result, (rows, block * blocks), storage=storage)


def _tied(sample: Sample) -> Sample:
    """The last layer of a language model often multiplies by the table that the first one reads."""
    x = tensor("float32", (3, sample.tensors["source" if len(sample.nodes) > 1 else "table"].shape[1]))
    return with_node(sample, NodeSpec("FULLY_CONNECTED", ("x", "table", None), ("logits",)), x=x)


def _language_model_cases(op: Indexing) -> Iterator[Case]:
    """Tables in blocks, in 2 bits, and behind DEQUANTIZE."""
    factors: Factors = {"block": (32, 64, 256), "blocks": (1, 3), "result": ("float32", "float16")}
    for type_name in ("qint4", "qint2"):
        yield from table(op, type_name, _blockwise, factors, prefix="blockwise")
        usual, large = (_blockwise(op, type_name, 32, 3, "float32", rows) for rows in (11, 1031))
        samples = {BEYOND_16_BITS: large, "version_1": with_float_version(usual, 1)}
        samples["resize"] = resized(usual, ids=[(16,), (1,), (23,)])
        yield from named(samples, "blockwise")
    usual = _blockwise(op, "qint4", 32, 2, "float32", 8)
    yield from named({"graph_tied_weights": _tied(usual)}, "blockwise")
    yield from named(in_shaped_blocks(_blockwise(op, "qint4", 32, 3, "float32"), "table"), "block_shape")
    every_row = usual.change("ids", shapes=((8,),), fill=lambda draw: draw.rng.permutation(8))
    yield from block_scale_twins(every_row, "table", "blockwise")
    factors = {"shape": [(11, 40), (7, 19), (4, 4, 4)], "per_channel": [False, True], "constant": ["table"]}
    yield from table(op, "qint2", partial(_dequantizing, "float32"), factors, prefix="to_float32")
    yield case_of("to_float16", _dequantizing("float16", op, "qint2", (11, 40), True, "table"))
    yield case_of(
        f"to_float32-{BEYOND_16_BITS}", _dequantizing("float32", op, "qint2", (523, 272), True, "table")
    )
    for label in WEIGHT_ONLY:
        yield case_of(f"weight_only_{label}", weight_only(lookup(op, "float32", (11, 38)), "table", label))
    tied = _tied(weight_only(lookup(op, "float32", (11, 38)), "table", "int4"))
    yield case_of("weight_only_int4-graph_tied_weights", tied)


@cases_for(EMBEDDING_LOOKUP)
def lookup_cases(op: Indexing) -> Iterator[Case]:
    sample, usual = partial(lookup, op), only(shape=(11, 19), ids=7, constant="table")
    for type_name in op.types:
        yield from table(op, type_name, lookup, _FACTORS if type_name == "float32" else usual)
    yield from _language_model_cases(op)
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
