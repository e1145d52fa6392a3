"""The cases of the operators that work along one axis."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from harness.cases import Case
from harness.cases.pairwise import Factors, Row
from harness.ops.reductions.recipe import (
    EVERY_PLACE,
    MAIN_TYPES,
    RESIZED,
    Setup,
    single_case,
    size_setups,
    table_cases,
)
from harness.ops.reductions.reducer_cases import NAN_AT_SEAMS, order_topics
from harness.ops.reductions.rules import AlongAxes

_SHAPES = ((5, 9), (4, 4, 4), (2, 5, 7, 9), (2, 1, 3, 2, 2, 3, 2))
_AXES = {"axis": (0, 1, -1)}
_INDICES = {"output_type": ("INT32", "INT64")}
_DIRECTIONS = {"exclusive": (False, True), "reverse": (False, True)}
_EVERY_AXIS = Setup((3, 3, 3, 5), [0, 1, 2, 3, -4, -3, -2, -1])
_KS = [1, 2, 4, 8, 17, 32, 65, 131]


def _of_row(row: Row, values: str = "") -> Setup:
    options = {name: value for name, value in row.items() if name not in ("shape", "axis")}
    return Setup(row.get("shape", EVERY_PLACE), row.get("axis", 1), values, options)


def _context() -> dict[str, Setup]:
    return {
        "shape_127": Setup((127,), 0),
        "shape_5x1x4": Setup((5, 1, 4), 1),
        "shape_2x0x3": Setup((2, 0, 3), 2),
        "shape_2x3x2x3x5-axis_minus3": Setup((2, 3, 2, 3, 5), (-3,)),
        "shape_2x70001-axis_0": Setup((2, 70001), 0),
        "resize": Setup(RESIZED, 1),
        "fed_axis": Setup((3, 4, 5), [0, -1, 1]),
        "constant": Setup((3, 4, 5), 1, constant=True),
        "constant_x-fed_axis": Setup((3, 4, 5), [1, 2], constant=True),
    }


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
            setups |= _context()
            setups["every_axis"] = _EVERY_AXIS
            setups["nan-seams"] = replace(NAN_AT_SEAMS, second=1)
            setups["nan-axis_0"] = Setup((19, 38), 0, "nan")
            setups["int64_axis"] = Setup((3, 4, 5), -2, second_dtype="int64")
        if type_name == "qint8":
            setups["heatmaps"] = Setup((1, 2304, 17), 1)
            setups |= {topic: _context()[topic] for topic in ("resize", "fed_axis")}
        for topic, setup in setups.items():
            yield single_case(op, type_name, topic, replace(setup, options={"output_type": "INT32"}))
        if "seams" in setups:
            wide = replace(setups["seams"], options={"output_type": "INT64"})
            yield single_case(op, type_name, "seams-output_type_INT64", wide)
        table: Factors = {"shape": _SHAPES, **_AXES, **_INDICES}
        if type_name == "qint8":
            table = {"shape": _SHAPES[1:3], "axis": (1, -1), **_INDICES}
        elif type_name != "float32":
            table = {"shape": _SHAPES[2:3], "axis": (2,), "output_type": ("INT64",)}
        yield from table_cases(op, type_name, _of_row, table)


def scan_cases(record: AlongAxes) -> Iterator[Case]:
    op = record.name
    for type_name in record.versions:
        setups = {"overflow": Setup(second=1, values="overflow")}
        sizes = size_setups(type_name, 1) | ({"every_axis": _EVERY_AXIS} if type_name == "float32" else {})
        for topic, setup in sizes.items():
            ways: list[tuple[str, ...]] = [()] * (topic != "far_seam")
            ways += [("exclusive", "reverse")]
            ways += [("exclusive",), ("reverse",)] * (topic == "lengths")
            for way in ways:
                setups["-".join((topic, *way))] = replace(setup, options=dict.fromkeys(way, True))
        if type_name.startswith("float"):
            setups |= {
                topic: Setup(second=1, values=topic)
                for topic in ("large", "subnormal", "opposite_inf", "magnitudes")
            }
            setups["long"] = Setup((3, 251 if type_name == "float16" else 4099), 1)
        if type_name == "float32":
            setups |= _context()
            setups["shape_2x3x2x3x5-axis_minus3"] = Setup((2, 3, 2, 3, 5), -3)  # its axis must be a scalar
            setups["no_elements"] = Setup((3, 0, 5), 1)
            setups["vector_axis"] = Setup((3, 4, 5), (1,))
            setups["long-sparse"] = Setup((70001,), 0, "sparse")
            # An exclusive sum that is the inclusive one less the element goes wrong on these.
            for topic in ("nan", "inf"):
                yield from table_cases(
                    op, type_name, partial(_of_row, values=topic), _DIRECTIONS, topic=topic
                )
        yield from (single_case(op, type_name, *each) for each in setups.items())
        layouts: Factors = {"shape": _SHAPES, **_AXES} if type_name == "float32" else {"shape": ((3, 4, 5),)}
        yield from table_cases(op, type_name, _of_row, {**layouts, **_DIRECTIONS})


def _of_top_row(row: Row) -> Setup:
    shape = row["shape"]
    return Setup(shape, shape[-1] if row["k"] == "all" else row["k"], short_indices=row["indices"] == "int16")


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
            shapes = ((127,), *_SHAPES[1:])
            table: Factors = {"shape": shapes, "k": (1, 2, "all"), "indices": ("int32", "int16")}
            yield from table_cases(op, type_name, _of_top_row, table)
        yield from (single_case(op, type_name, *each) for each in setups.items())
