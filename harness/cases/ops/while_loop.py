"""Lists the cases of WHILE."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.cases import Case, Sample, cases_for, fed, fixed, named, sampler, table
from harness.cases.pairwise import Factors, Row
from harness.cases.shapes import EVERY_RANK
from harness.cases.shared.streaming import Stream, add_to_variable
from harness.cases.shared.subgraphs import COMPUTED, MOVED, Builder, Function, calling, operand
from harness.model import Shape, Tensor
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
_STARTS = {"constant": (0, 0, 0), "fed": (0, -2, 1)}  # of the counter, in each run
_FACTORS: Factors = {
    "body": tuple(_BODIES),
    "trips": ((3, 2, 5), (0, 1, 0), (1, 0, 4)),  # in each run
    "shape": ((2, 3, 5), (), (127,)),
    "start": tuple(_STARTS),
    "resize": (False, True),
}
_MOVING = ("swapping", "one_tensor_twice")
_LONG: Factors = {"body": ("accumulating",), "trips": ((259, 1),)}  # beyond a count in 8 bits


def _allowed(row: Row) -> bool:
    return bool(row["shape"]) or not (row["resize"] or row["body"] == "growing")


def while_loop(
    op: Operator,
    type_name: str,
    body: str,
    shape: Shape = (2, 3, 5),
    trips: Sequence[int] = (3, 2, 5),
    start: str = "constant",
    resize: bool = False,
) -> Sample:
    x = operand(type_name, shape, (0, 2, 0) if resize else (0,) * len(trips), body == "growing")
    starts = _STARTS[start]
    limit = fed([first + count for first, count in zip(starts, trips, strict=False)])
    inputs = {"start": fed(starts) if any(starts) else fixed(0), "limit": limit, "a": x, "b": x}
    sample = calling(op, inputs, lambda g, i, n, a, b: _repeat(g, i, n, _BODIES[body], a, b))
    count, _, *results = sample.outputs
    return replace(sample, outputs=(*results, count))


_DRAWN: Factors = {
    "operand_shape": EVERY_RANK,
    "body": [name for name in _BODIES if name != "growing"],
    **{name: _FACTORS[name] for name in ("trips", "start")},
}


@sampler(WHILE, COMPUTED + MOVED, _DRAWN, lambda row: row["type"] in COMPUTED or row["body"] in _MOVING)
def _drawn(op: Operator, type_name: str, operand_shape: Shape, **row: Any) -> Sample:
    return while_loop(op, type_name, shape=operand_shape, **row)


def _with_a_variable(op: Operator) -> Sample:
    """The body adds to a variable, whose handle is one of the loop's operands."""

    def body(g: Builder, i: Tensor, handle: Tensor, x: Tensor) -> list[Tensor]:
        add_to_variable(g, handle, x)
        return [handle, x]

    s = Stream(op, "float32", (3, 19))
    total, limits = s.variable(initializer=3), (s.source(fixed(0)), s.source(fed([3, 0, 2])))
    count, *_ = s.with_subgraphs(
        lambda g, i, n, h, x: _repeat(g, i, n, body, h, x), *limits, total, s.input()
    )
    return s.sample([s.read(total), count], 3)


@cases_for(WHILE)
def cases(op: Operator) -> Iterator[Case]:
    for type_name in COMPUTED:
        yield from table(op, type_name, while_loop, _FACTORS, allowed=_allowed)
    for type_name in MOVED:
        yield from table(op, type_name, while_loop, {"body": _MOVING})
    yield from table(op, "int32", while_loop, _LONG)
    yield from named({"variable": _with_a_variable(op)})
