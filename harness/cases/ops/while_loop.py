"""Lists the cases of WHILE."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.combined import combined_cases
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for
from harness.cases.shared.subgraphs import COMPUTED, MOVED, Builder, Function, build_runs, values, variable
from harness.model import Tensor
from harness.ops.record import Operator
from harness.ops.while_loop import WHILE


def _repeat(g: Builder, start: Tensor, limit: Tensor, body: Function, a: Tensor, b: Tensor) -> list[Tensor]:
    def counted(h: Builder, i: Tensor, n: Tensor, p: Tensor, q: Tensor) -> list[Tensor]:
        return [h.call("ADD", i, h.constant(1, np.int32)), n, *body(h, i, p, q)]

    return g.while_(lambda h, i, n, p, q: [h.call("LESS", i, n)], counted, start, limit, a, b)


def _branching(g: Builder, i: Tensor, a: Tensor, b: Tensor) -> Sequence[Tensor]:
    early = g.call("LESS", i, g.constant(2, np.int32))
    return [*g.if_(early, lambda h, p, q: [h.call("ADD", p, q)], lambda h, p, q: [h.call("NEG", p)], a, b), b]


def _nested(g: Builder, i: Tensor, a: Tensor, b: Tensor) -> Sequence[Tensor]:
    """The inner loop runs twice, once, and then no more."""
    return _repeat(g, i, g.constant(2, np.int32), _BODIES["accumulating"], a, b)[2:]


_BODIES: dict[str, Function] = {
    "swapping": lambda g, i, a, b: [b, a],  # copying one by one would lose a
    "one_tensor_twice": lambda g, i, a, b: [b, b],
    "growing": lambda g, i, a, b: [g.joined(a, b), b],
    "accumulating": lambda g, i, a, b: [g.call("ADD", a, b), b],
    "fibonacci": lambda g, i, a, b: [b, g.call("ADD", a, b)],
    "branching": _branching,
    "nested": _nested,
}
_FACTORS: Factors = {
    "body": tuple(_BODIES),
    "trips": ((3, 2, 5), (0, 1, 0), (1, 0, 4)),  # in each run
    "shape": ((2, 3, 5), (), (127,)),
    "start": ("constant", "fed"),
    "resize": (False, True),
}
_MOVING: Factors = {"body": ("swapping", "one_tensor_twice")}
_LONG: Factors = {"body": ("accumulating",), "trips": ((259, 1),)}  # beyond a count in 8 bits
_USUAL: Row = {name: each[0] for name, each in _FACTORS.items()}


def _allowed(row: Row) -> bool:
    return bool(row["shape"]) or not (row["resize"] or row["body"] == "growing")


@cases_for(WHILE)
def cases(_: Operator) -> Iterator[Case]:
    for type_name in COMPUTED:
        yield from combined_cases("WHILE", type_name, partial(_build, type_name), _FACTORS, allowed=_allowed)
    for type_name in MOVED:
        yield from combined_cases("WHILE", type_name, partial(_build, type_name), _MOVING)
    yield from combined_cases("WHILE", "int32", partial(_build, "int32"), _LONG)


def _build(type_name: str, row: Row, rng: Rng, profile: Profile) -> BuiltCase:
    row = {**_USUAL, **row}
    shape, trips = row["shape"], row["trips"]
    shapes = [shape, (shape[0] + 2, *shape[1:]) if row["resize"] else shape, shape][: len(trips)]
    a, b = (variable(name, type_name, shape, row["resize"] or row["body"] == "growing") for name in "ab")
    limit = variable("limit", "int32", ())
    g, is_fed = Builder([a, b, limit], iter(range(1, 5))), row["start"] == "fed"
    starts = [(0, -2, 1)[run] * is_fed for run in range(len(trips))]
    inputs = [values(rng, profile, type_name, shapes) for _ in "ab"]
    inputs.append([np.array(first + count, np.int32) for first, count in zip(starts, trips, strict=True)])
    inputs += [[np.array(first, np.int32) for first in starts]] * is_fed
    start = variable("start", "int32", ()) if is_fed else g.constant(0, np.int32)
    count, _, *results = _repeat(g, start, limit, _BODIES[row["body"]], a, b)
    return build_runs(g.graph(*results, count), inputs, profile)
