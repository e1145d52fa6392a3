"""Lists the cases of EMBEDDING_LOOKUP."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.building import NamedFeed, build_node, successive
from harness.cases.combined import combined_cases
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for
from harness.cases.shared.indexing import ROW_LENGTHS, InputSampler, Tables, frequent, only
from harness.cases.shared.weights import draw_weights, per_channel
from harness.model import Quantization
from harness.ops.embedding_lookup import EMBEDDING_LOOKUP
from harness.ops.shared.indexing import Indexing


def _lookup_inputs(row: Row, source: InputSampler) -> NamedFeed:
    return {"ids": source.indices((row["ids"],), row["shape"][0]), "table": source.values(row["shape"])}


@cases_for(EMBEDDING_LOOKUP)
def lookup_cases(op: Indexing) -> Iterator[Case]:
    tables = Tables("EMBEDDING_LOOKUP", _lookup_inputs, ("table", "y"))
    usual = {"shape": (11, 19), "ids": 7, "constant": "table"}
    full: Factors = {
        "shape": [(11, 19), (5, 1), (4, 4, 4), (3, 2, 5, 2)],
        "ids": [1, 13],
        "constant": ["table", None, "ids"],
    }
    for type_name in op.types:
        yield from tables.combined(type_name, full if type_name == "float32" else only(**usual))
    yield from tables.hazards(usual)
    case = partial(tables.case, "float32")
    yield case("long_axis", usual | {"shape": (70001, 2)}, ids=[300] * 2)
    yield tables.case("qint8", "long_axis", usual | {"shape": (70001, 2)}, ids=[300] * 2)
    for type_name in frequent(op.types):
        shapes, counts = [(11, n) for n in (*ROW_LENGTHS, 1)], [*[7] * len(ROW_LENGTHS), 4099]
        yield tables.case(type_name, "sizes", usual | {"constant": None}, shape=shapes, ids=counts)
    yield case("no_indices", usual | {"ids": 0})
    yield case("resize", usual, ids=[7, 23, 1, 7])
    dequantizing: Factors = {
        "shape": [(11, 38), (7, 19), (4, 4, 4)],
        "per_channel": [False, True],
        "constant": ["table", None],
    }
    for type_name, result, table in (
        ("qint8", "float32", dequantizing),
        ("qint4", "float32", {**dequantizing, "constant": ["table"]}),
        *(
            (each, "float32", only(shape=shape, per_channel=True, constant="table"))
            for each in ("qint8", "qint4")
            for shape in ((263, 2), (3, 1030))
        ),
        ("quint8", "float32", only(shape=(11, 38), per_channel=False, constant="table")),
        *(
            (each, "float16", only(shape=(11, 38), per_channel=True, constant="table"))
            for each in ("qint8", "qint4")
        ),
    ):
        build = partial(_dequantizing, type_name, result)
        yield from combined_cases("EMBEDDING_LOOKUP", type_name, build, table, topic=f"to_{result}")


def _dequantizing(type_name: str, result: str, row: Row, rng: Rng, profile: Profile) -> BuiltCase:
    shape, source = row["shape"], InputSampler(rng, profile, type_name, 0, None)
    ids = successive(lambda: source.indices((13,), shape[0]), 2)
    tables = successive(lambda: draw_weights(rng, profile, type_name, shape), 2)
    scales = per_channel(rng, type_name, shape[0], 0, symmetric=True)
    return build_node(
        "EMBEDDING_LOOKUP",
        [{"ids": each, "table": table} for each, table in zip(ids, tables, strict=True)],
        profile,
        constant=[row["constant"]],
        quantization={"table": scales if row["per_channel"] else Quantization.per_tensor(scales.scales[0])},
        output_dtype=np.dtype(result),
        int4=["table"] * (type_name == "qint4"),
    )
