"""Lists the cases of CUMSUM."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from harness.cases import Case
from harness.cases.pairwise import Factors
from harness.cases.registry import cases_for
from harness.cases.shared.reductions.setups import (
    AXES,
    EVERY_AXIS,
    SHAPES,
    Setup,
    context_setups,
    setup_of_row,
    single_case,
    size_setups,
    table_cases,
)
from harness.ops.cumsum import CUMSUM
from harness.ops.shared.axes import AlongAxes

_DIRECTIONS = {"exclusive": (False, True), "reverse": (False, True)}


@cases_for(CUMSUM)
def scan_cases(record: AlongAxes) -> Iterator[Case]:
    op = record.name
    for type_name in record.versions:
        setups = {"overflow": Setup(second=1, values="overflow")}
        sizes = size_setups(type_name, 1) | ({"every_axis": EVERY_AXIS} if type_name == "float32" else {})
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
            setups |= context_setups()
            setups["shape_2x3x2x3x5-axis_minus3"] = Setup((2, 3, 2, 3, 5), -3)  # its axis must be a scalar
            setups["no_elements"] = Setup((3, 0, 5), 1)
            setups["vector_axis"] = Setup((3, 4, 5), (1,))
            setups["long-sparse"] = Setup((70001,), 0, "sparse")
            # An exclusive sum that is the inclusive one less the element goes wrong on these.
            for topic in ("nan", "inf"):
                yield from table_cases(
                    op, type_name, partial(setup_of_row, values=topic), _DIRECTIONS, topic=topic
                )
        yield from (single_case(op, type_name, *each) for each in setups.items())
        layouts: Factors = {"shape": SHAPES, **AXES} if type_name == "float32" else {"shape": ((3, 4, 5),)}
        yield from table_cases(op, type_name, setup_of_row, {**layouts, **_DIRECTIONS})
