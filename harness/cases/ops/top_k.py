"""Lists the cases of TOPK_V2."""

from collections.abc import Iterator
from dataclasses import replace

from harness.cases import Case
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for
from harness.cases.shared.reductions.setups import (
    MAIN_TYPES,
    RESIZED,
    SHAPES,
    Setup,
    order_topics,
    single_case,
    size_setups,
    table_cases,
)
from harness.ops.shared.axes import AlongAxes
from harness.ops.top_k import TOPK_V2

_KS = [1, 2, 4, 8, 17, 32, 65, 131]


def _of_top_row(row: Row) -> Setup:
    shape = row["shape"]
    return Setup(shape, shape[-1] if row["k"] == "all" else row["k"], short_indices=row["indices"] == "int16")


@cases_for(TOPK_V2)
def top_cases(record: AlongAxes) -> Iterator[Case]:
    op = record.name
    for type_name in record.versions:
        # With every element in the result, the far end of the order shows too.
        topics = [each for each in order_topics(op, type_name) if each not in ("values", "all_nan")]
        setups = {t: Setup(second=19 if t == "extremes" else 5, values=t) for t in (*topics, "ties")}
        for topic, setup in size_setups(type_name, 1, "later_ties").items():
            if topic != "strided":
                setups[topic] = replace(setup, second=1 if topic == "lengths" else 3)
        setups["every_k-ties"] = Setup((1, 3, 131), _KS, "ties")
        if type_name in MAIN_TYPES:
            setups["every_k"] = Setup((2, 131), _KS)
        setups["long-ascending"] = Setup((2, 1031), 70, "ascending", short_indices=True)  # all in one chunk
        if type_name.startswith("float"):
            setups["signed_zeros"] = Setup(second=5, values="signed_zeros")
        if type_name in ("float32", "qint8"):
            setups["resize"] = Setup(RESIZED, 3)
            setups["fed_k"] = Setup((3, 19), [5, 19, 1])
            setups["long"] = Setup((1, 33001), 300)
        if type_name == "float32":
            setups |= {topic: Setup((3, 67), 9, topic) for topic in ("ascending", "descending")}
            setups["nan-k_all"] = Setup(second=19, values="nan")
            setups["k_0"] = Setup((3, 5), 0)
            setups["shape_2x0x3"] = Setup((2, 0, 3), 2)
            setups["int16_k"] = Setup((3, 19), 4, second_dtype="int16")
            setups["vector_k"] = Setup((3, 19), (4,))
            setups["constant"] = Setup((3, 19), 4, constant=True)
            shapes = ((127,), *SHAPES[1:])
            table: Factors = {"shape": shapes, "k": (1, 2, "all"), "indices": ("int32", "int16")}
            yield from table_cases(op, type_name, _of_top_row, table)
        yield from (single_case(op, type_name, *each) for each in setups.items())
