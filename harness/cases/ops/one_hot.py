"""Lists the cases of ONE_HOT."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import Case
from harness.cases.building import NamedFeed
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for
from harness.cases.shared.indexing import ROW_LENGTHS, InputSampler, Tables, frequent, only
from harness.ops.one_hot import ONE_HOT
from harness.ops.shared.indexing import Indexing


def _one_hot_inputs(row: Row, source: InputSampler) -> NamedFeed:
    depth, indices = row["depth"], source.indices(row["shape"], row["depth"], row["indices"])
    if "outside" in row:
        indices.flat[::2] = source.rng.permutation(np.resize(row["outside"], indices.flat[::2].size))
    on = off = source.values(())
    while off.tobytes() == on.tobytes() and not source.hazard:
        off = source.values(())
    if row.get("landmarks"):
        on, off = source.landmark(), source.landmark(1)
    if source.hazard:
        off = np.array(source.run + 0.5, on.dtype)
    return {"indices": indices, "depth": np.array(depth, np.int32), "on": on, "off": off}


@cases_for(ONE_HOT)
def one_hot_cases(op: Indexing) -> Iterator[Case]:
    tables = Tables(
        "ONE_HOT", _one_hot_inputs, ("on", "off", "y"), lambda row: row["axis"] <= len(row["shape"])
    )
    usual = {"shape": (3, 5), "depth": 7, "axis": 1, "indices": "int32", "constant": None}
    full: Factors = {
        "shape": [(), (11,), (4, 4), (2, 3, 5), (2, 2, 3, 1, 2, 3)],
        "depth": [4, 19],
        "axis": [-1, 0, 1, 2],
        "indices": ["int32", "int64"],
        "constant": [None, "on_and_off", "indices"],
    }
    for type_name in op.types:
        yield from tables.combined(type_name, full if type_name == "float32" else only(**usual))
    yield from tables.hazards(usual)
    case = partial(tables.case, "float32")
    yield from tables.each_value(op.types, full)
    for type_name in frequent(op.types):
        typed, beyond = partial(tables.case, type_name), [2**32 + 1, 3 - 2**32, 2**40]
        yield typed("indices_outside", usual | {"outside": [-1, 7, -7, 8, 256 + 2, 65536 + 3, -(2**31)]})
        yield typed("indices_beyond_32_bits", usual | {"indices": "int64", "outside": beyond})
        row = usual | {"shape": (7,), "fed": "depth", "landmarks": True}
        yield typed("sizes", row, depth=(*ROW_LENGTHS, 4099))
    yield case("long_axis", usual | {"depth": 24001, "axis": -1}, shape=[(3,)] * 2)
    yield case("depth_1", usual | {"depth": 1, "outside": [-1, 1, 0]})
    yield case("no_indices", usual | {"shape": (3, 0)})
    yield case("resize", usual, shape=[(3, 5), (7, 9), (1, 2)])
    yield case("fed_depth", usual | {"fed": "depth"}, depth=[7, 19, 3])
