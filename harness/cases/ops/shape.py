"""Lists the cases of SHAPE, RANK and BROADCAST_ARGS."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import Case
from harness.cases.building import RESIZED, NamedFeed
from harness.cases.pairwise import Row
from harness.cases.registry import cases_for
from harness.cases.shapes import BROADCASTS, label
from harness.cases.shared.indexing import InputSampler, Tables, one_tensor, tensor_layouts
from harness.model import Shape
from harness.model.limits import limits_of
from harness.ops.shape import BROADCAST_ARGS, RANK, SHAPE, Rank, ShapeOf
from harness.ops.shared.indexing import Indexing


@cases_for(SHAPE)
def shape_cases(op: ShapeOf) -> Iterator[Case]:
    tables = Tables("SHAPE", one_tensor, ("x",))
    for out_type, chosen in (("INT32", op.types), ("INT64", ["float32"])):
        row, prefix = {"out_type": out_type}, f"to_{out_type.lower()}-"
        yield from tensor_layouts(tables, chosen, row, prefix)
        yield tables.case("float32", f"{prefix}resize", row, shape=RESIZED)


@cases_for(RANK)
def rank_cases(op: Rank) -> Iterator[Case]:
    tables = Tables("RANK", one_tensor, ("x",))
    yield from tensor_layouts(tables, op.types, {})
    yield tables.case("float32", "resize", {}, shape=RESIZED)


def _broadcast_inputs(row: Row, source: InputSampler) -> NamedFeed:
    """Which axes stretch stays as in the row, and the sizes of the others change with each run."""

    def sizes(shape: Shape) -> list[int]:
        return [size if size <= 1 else size + source.run + row.get("offset", 0) for size in shape]

    return {name: np.array(sizes(row[name]), source.type) for name in "ab"}


@cases_for(BROADCAST_ARGS)
def broadcast_cases(op: Indexing) -> Iterator[Case]:
    tables, usual = Tables("BROADCAST_ARGS", _broadcast_inputs), {"a": (2, 1, 4), "b": (3, 1)}
    for type_name in op.types:
        case = partial(tables.case, type_name)
        pairs = [*BROADCASTS, *(pair[::-1] for pair in BROADCASTS[:3]), ((), ()), ((0, 4), (1, 4))]
        for a, b in pairs if type_name == "int32" else BROADCASTS[5:6]:
            yield case(f"shapes_{label(a)}_and_{label(b)}", {"a": a, "b": b})
        yield case("large", usual | {"offset": limits_of(type_name).max - 9})
    yield tables.case("int32", "constant_b", usual | {"constant": "b"})
    yield tables.case("int32", "resize", {}, a=[(2, 1, 4), (5,), (3, 1)], b=[(3, 1), (2, 3, 4, 1), (7,)])
