"""Lists the cases of WHERE."""

from collections.abc import Iterator

import numpy as np

from harness.cases import Case, shapes
from harness.cases.building import NamedFeed
from harness.cases.pairwise import Row
from harness.cases.registry import cases_for
from harness.cases.shared.indexing import ROW_LENGTHS, InputSampler, Tables, frequent
from harness.model.limits import limits_of
from harness.ops.where import WHERE, Where


def _where_inputs(row: Row, source: InputSampler) -> NamedFeed:
    x = source.values(row["shape"])
    if x.dtype.kind == "b":
        x[...] = True
    elif x.dtype.kind != "f":  # some are true only through their top bit
        x[source.rng.rand(*x.shape) < 0.3] = limits_of(x.dtype).min or limits_of(x.dtype).max // 2 + 1
    elif row.get("tiny"):
        x[...] = np.copysign(source.profile.precision(x.dtype).tiny, x)
    false = source.rng.rand(*x.shape) >= row.get("share", 0.5)
    x[false] = np.copysign(0, x[false]) if row.get("signed") else 0
    return {"condition": x}


@cases_for(WHERE)
def where_cases(op: Where) -> Iterator[Case]:
    tables, usual = Tables("WHERE", _where_inputs), {"shape": (2, 3, 5), "fed": "condition"}
    for type_name in op.types:
        for shape in (*shapes.SHAPES[1:], (4, 4)) if type_name == "bool" else [(2, 3, 5)]:
            yield tables.case(type_name, f"shape_{shapes.label(shape)}", usual, shape=[shape] * 2)
    yield from tables.hazards(usual)
    for type_name in ("bool", *frequent(op.types)):
        yield tables.case(type_name, "sizes", usual, shape=[(3, n) for n in ROW_LENGTHS])
    yield tables.case("float32", "tiny", usual | {"tiny": True})
    yield tables.case("float32", "zero", usual | {"signed": True})
    yield tables.case("bool", "all_and_none", usual, share=[0.5, 1, 0, 0.5])
    yield tables.case("bool", "constant", usual | {"fed": None})
    yield tables.case("bool", "resize", usual, shape=[(2, 3, 5), (4, 7, 9), (1, 2, 3)])
