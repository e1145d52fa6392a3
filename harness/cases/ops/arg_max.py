"""Lists the cases of ARG_MAX and ARG_MIN."""

from collections.abc import Iterator
from dataclasses import replace

from harness.cases import Case
from harness.cases.pairwise import Factors
from harness.cases.registry import cases_for
from harness.cases.shared.reductions.setups import (
    AXES,
    EVERY_AXIS,
    NAN_AT_BOUNDARIES,
    SHAPES,
    Setup,
    context_setups,
    order_topics,
    setup_of_row,
    single_case,
    size_setups,
    table_cases,
)
from harness.ops.arg_max import ARG_MAX, ARG_MIN
from harness.ops.shared.axes import AlongAxes

_INDICES = {"output_type": ("INT32", "INT64")}


@cases_for(ARG_MAX, ARG_MIN)
def search_cases(record: AlongAxes) -> Iterator[Case]:
    op = record.name
    for type_name in record.versions:
        setups = {topic: Setup(values=topic) for topic in (*order_topics(op, type_name), "ties")}
        setups |= size_setups(type_name, 1, "later_ties")
        if type_name.startswith("float"):
            setups["signed_zeros"] = Setup(values="signed_zeros")
        if type_name in ("float32", "qint8", "quint8"):  # runtimes have vector code for their last axis
            setups["ties-shape_134x67"] = Setup((134, 67), values="ties")
            setups["ties-axis_0"] = Setup((19, 38), 0, "ties")
            setups["long"] = Setup((2, 70001))
        if type_name == "float32":
            setups |= context_setups()
            setups["every_axis"] = EVERY_AXIS
            setups["nan-seams"] = replace(NAN_AT_BOUNDARIES, second=1)
            setups["nan-axis_0"] = Setup((19, 38), 0, "nan")
            setups["int64_axis"] = Setup((3, 4, 5), -2, second_dtype="int64")
        if type_name == "qint8":
            setups["heatmaps"] = Setup((1, 2304, 17), 1)
            setups |= {topic: context_setups()[topic] for topic in ("resize", "fed_axis")}
        for topic, setup in setups.items():
            yield single_case(op, type_name, topic, replace(setup, options={"output_type": "INT32"}))
        if "seams" in setups:
            wide = replace(setups["seams"], options={"output_type": "INT64"})
            yield single_case(op, type_name, "seams-output_type_INT64", wide)
        table: Factors = {"shape": SHAPES, **AXES, **_INDICES}
        if type_name == "qint8":
            table = {"shape": SHAPES[1:3], "axis": (1, -1), **_INDICES}
        elif type_name != "float32":
            table = {"shape": SHAPES[2:3], "axis": (2,), "output_type": ("INT64",)}
        yield from table_cases(op, type_name, setup_of_row, table)
