"""From an operator's suite to its cases."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.building import HAZARDS, named_case, with_options_table
from harness.cases.combined import combined_cases
from harness.cases.pairwise import Factors, Row
from harness.cases.quantization import covering
from harness.cases.registry import register_cases
from harness.cases.shared.movement import contexts, models
from harness.cases.shared.movement.building import build_movement, data_names
from harness.cases.shared.movement.fast_paths import CORNERS, FAST_PATHS, SAME_SHAPES
from harness.cases.shared.movement.resize_sequence import resize_sequence
from harness.cases.shared.movement.suite import Layout, Suite, numbers
from harness.cases.shared.movement.values import FREQUENT, landmarks
from harness.model.graph import dtype_of
from harness.ops.shared.movement import DataMovement

_MAIN = ("float32", "qint8")
_EVERY_LAYOUT = (*_MAIN, "int32")  # models compute their shapes in int32
_OPTIMIZED = (*_MAIN, *FREQUENT, "int64")
_LARGE = ("qint8", "qint16")  # with float32, each width that fits 32 bits
# The ranks at which a type goes through many sizes, or the nearest that an operator has.
_LADDERS = {"float32": (2, 4), "qint8": (2, 4), "float16": (4,), "quint8": (3,), "qint16": (5,)}
_LADDERS |= {"int32": (2,), "int64": (3,), "bool": (4,)}
_ZERO_POINTS = {"lowest": (0.0, 7.9), "highest": (-5.3, 0.0)}


SUITES: dict[str, Suite] = {}


def register_suite(op: DataMovement, suite: Suite, *more: Callable[[DataMovement], Iterator[Case]]) -> None:
    """Gives the operator the cases of this suite, and then those that `more` list."""
    SUITES[op.name] = suite
    register_cases(op, lambda: [case for listing in (cases_of, *more) for case in listing(op)])


def cases_of(op: DataMovement) -> Iterator[Case]:
    suite, first = SUITES[op.name], SUITES[op.name].layouts[0]

    def case(type_name: str, topic: str, *layouts: Layout, **keywords: Any) -> Case:
        return named_case(
            op.name, type_name, topic, partial(build_movement, op, type_name, layouts, **keywords)
        )

    for type_name in suite.types:
        for layout in _layouts(op, type_name):
            yield case(type_name, layout.label, layout, wide=op.operands if layout.topic == "int64" else ())
    yield case("float32", "resize", *suite.resizes)
    yield case("float32", "constant", first, constant=data_names(op, first))
    for hazard in (*HAZARDS, "huge", "tiny"):
        yield case("float32", hazard, first, hazard=hazard)
    yield case("float16", "inf", first, hazard="inf")
    if op.name == "RESHAPE":
        plain = partial(build_movement, op, "float32", [first])
        yield named_case(
            op.name, "float32", "empty_options", lambda *given: with_options_table(plain(*given), {})
        )
    if op.variadic:
        yield from (case(type_name, "constant_second", first, constant=["x1"]) for type_name in _MAIN)
    if op.pads and "value" not in op.operands:
        for type_name, end in (("qint8", "lowest"), ("quint8", "highest")):
            shared = covering(_ZERO_POINTS[end], dtype_of(type_name))
            yield case(type_name, f"{end}_zero_point", first, quantization=dict.fromkeys("xy", shared))
    yield from contexts.cases(op, partial(build_movement, op, "float32", [first]))
    yield from _drawn_cases(op)
    for type_name, session in product(models.types(op.name), models.SESSIONS.get(op.name, ())):
        yield case(type_name, session[0].label, *session, repeats=1 if len(session) > 1 else 2)
    if op.name in SAME_SHAPES:
        fed, layouts = SAME_SHAPES[op.name]
        yield from (case(type_name, "fed-same_shapes", *layouts, fed=fed) for type_name in _MAIN)
    for type_name in suite.types if "value" in op.operands else ():
        if type_name in _OPTIMIZED:
            build = partial(_with_landmarks, op, type_name)
            yield named_case(op.name, type_name, "fed_value", build)


def _layouts(op: DataMovement, type_name: str) -> list[Layout]:
    suite = SUITES[op.name]
    if type_name not in _OPTIMIZED:
        return [suite.layouts[0]]
    more = (e for e in suite.more if type_name == "float32" or (type_name in _LARGE and e.topic == "large"))
    count = None if type_name in _EVERY_LAYOUT else 2
    corners = CORNERS.get(op.name, ()) if type_name in _MAIN else ()
    return [*suite.layouts[:count], *FAST_PATHS.get(op.name, ()), *corners, *more]


def _with_landmarks(op: DataMovement, type_name: str, rng: Rng, profile: Profile) -> BuiltCase:
    values = landmarks(dtype_of(type_name))
    return build_movement(
        op, type_name, [SUITES[op.name].layouts[1]] * len(values), rng, profile, fed=["value"], fill=values
    )


def _drawn_cases(op: DataMovement) -> Iterator[Case]:
    switches = {"fed": op.constant_inputs, "int64": SUITES[op.name].wide}
    for type_name in ("float32", "qint8" if "qint8" in SUITES[op.name].types else "quint8"):
        ranks = [rank for rank in SUITES[op.name].ranks if type_name == "float32" or rank == 4]
        factors: Factors = {"rank": ranks, **{name: (False, True) for name in switches if switches[name]}}
        yield from combined_cases(op.name, type_name, partial(_drawn, op, type_name), factors, topic="random")
        if type_name != "float32" and 5 in SUITES[op.name].ranks and SUITES[op.name].reorders:
            build = partial(_drawn, op, type_name)
            yield from combined_cases(op.name, type_name, build, {"rank": [5]}, topic="random")
    lowest, highest = min(SUITES[op.name].ranks), max(SUITES[op.name].ranks)
    for type_name in SUITES[op.name].types if SUITES[op.name].reorders else _MAIN:
        for rank in sorted({min(max(rank, lowest), highest) for rank in _LADDERS.get(type_name, ())}):
            yield named_case(op.name, type_name, f"sizes-rank_{rank}", partial(_sizes, op, type_name, rank))


def _sizes(op: DataMovement, type_name: str, rank: int, rng: Rng, profile: Profile) -> BuiltCase:
    fed = [op.operands[at] for at in op.constant_inputs]
    layouts = resize_sequence(SUITES[op.name], rank, fed, rng)
    made = build_movement(op, type_name, layouts, rng, profile, fed=fed, repeats=1)
    return replace(made, note=", then ".join(layout.label for layout in layouts))


def _drawn(op: DataMovement, type_name: str, row: Row, rng: Rng, profile: Profile) -> BuiltCase:
    """The first axis is never 1, because a kernel with too few loops leaves that one out."""
    rank = row["rank"]
    lengths = (
        rng.permutation(np.arange(2, 8))[:rank]
        if rank <= 4
        else np.append(2, rng.permutation([3, 2, 3, 2, 1, 2][: rank - 1]))
    )
    draws = SUITES[op.name].draws(rng, numbers(lengths))
    layouts, fed = [next(draws)], [op.operands[at] for at in op.constant_inputs] if row.get("fed") else []
    if fed:
        layouts.append(next(e for e in draws if all(e.given[name] != layouts[0].given[name] for name in fed)))
    made = build_movement(
        op, type_name, layouts, rng, profile, fed=fed, wide=SUITES[op.name].wide if row.get("int64") else ()
    )
    return replace(made, note=", then ".join(layout.label for layout in layouts))
