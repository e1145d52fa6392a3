"""Lists the cases of IF."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.building import HAZARDS, named_case
from harness.cases.combined import combined_cases
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for
from harness.cases.shared.subgraphs import COMPUTED, MOVED, Builder, Function, build_runs, values, variable
from harness.model import Tensor
from harness.ops.if_else import IF
from harness.ops.record import Operator


def _nested(g: Builder, a: Tensor, b: Tensor) -> list[Tensor]:
    never = g.constant([False], bool)
    return g.if_(never, lambda _, p, q: [p], lambda h, p, q: [h.call("SUB", q, p)], a, b)


_BRANCHES: dict[str, tuple[Function, Function]] = {
    "passing": (lambda g, a, b: [a], lambda g, a, b: [b]),
    "swapping": (lambda g, a, b: [a, b], lambda g, a, b: [b, a]),
    "one_tensor_twice": (lambda g, a, b: [a, b], lambda g, a, b: [b, b]),
    "unequal_shapes": (lambda g, a, b: [g.joined(b, a)], lambda g, a, b: [b]),
    "arithmetic": (lambda g, a, b: [g.call("ADD", a, b)], lambda g, a, b: [g.call("SUB", a, b)]),
    "own_constants": (
        lambda g, a, b: [g.call("MUL", a, g.constant(3, a.dtype))],
        lambda g, a, b: [g.call("MUL", b, g.constant(-2, a.dtype))],
    ),
    "nested": (_nested, lambda g, a, b: [g.call("NEG", a)]),
}
_FACTORS: Factors = {
    "branches": tuple(_BRANCHES),
    "condition": ("fed", "fed_vector", "computed", "true", "false"),
    "shape": ((2, 3, 5), (), (127,), (2, 0, 3)),
    "order": ("then_first", "else_first"),  # of the subgraphs in the file
    "resize": (False, True),
}
_MOVING: Factors = {"branches": ("swapping", "one_tensor_twice")}
_USUAL: Row = {name: each[0] for name, each in _FACTORS.items()}


def _allowed(row: Row) -> bool:
    return bool(row["shape"]) or not (row["resize"] or row["branches"] == "unequal_shapes")


@cases_for(IF)
def cases(_: Operator) -> Iterator[Case]:
    for type_name in COMPUTED:
        yield from combined_cases("IF", type_name, partial(_build, type_name), _FACTORS, allowed=_allowed)
    for type_name in MOVED:
        yield from combined_cases("IF", type_name, partial(_build, type_name), _MOVING)
    for hazard in HAZARDS:  # a backend that blends both branches lets it out of the one that is not taken
        yield named_case("IF", "float32", hazard, partial(_build, "float32", {"hazard": hazard}))


def _build(type_name: str, row: Row, rng: Rng, profile: Profile) -> BuiltCase:
    row = {**_USUAL, **row}
    shape, kind = row["shape"], row["condition"]
    other = (shape[0] + 2, *shape[1:]) if row["resize"] else shape
    resizable = row["resize"] or row["branches"] == "unequal_shapes"
    a, b = (variable(name, type_name, shape, resizable) for name in "ab")
    inputs = [values(rng, profile, type_name, [shape, shape, other, other, shape]) for _ in "ab"]
    for x in inputs[1] if "hazard" in row else ():
        x.flat[::3] = HAZARDS[row["hazard"]]
    g = Builder([a, b], iter([1, 2, 3, 4] if row["order"] == "then_first" else [4, 2, 3, 1]))
    condition = variable("condition", "bool", (1,) if kind == "fed_vector" else ())
    if kind in ("true", "false"):
        condition = replace(condition, data=np.array(kind == "true"))
    elif kind == "computed":
        condition = g.call("LESS", variable("n", "int32", ()), g.constant(3, np.int32))
        inputs.append([np.array(n, np.int32) for n in (2, 3, -7, 9, 0)])
    else:
        inputs.append([np.full(condition.shape, run % 2 == 0) for run in range(5)])
    return build_runs(g.graph(*g.if_(condition, *_BRANCHES[row["branches"]], a, b)), inputs, profile)
