"""Lists the cases of IF."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from harness.cases import Case, Sample, cases_for, fed, fixed, named, sampler, table, tensor
from harness.cases.extras import not_finite
from harness.cases.pairwise import Factors, Row
from harness.cases.sample import NodeSpec
from harness.cases.shapes import EVERY_RANK
from harness.cases.shared.streaming import Stream, add_handle, add_to_variable
from harness.cases.shared.subgraphs import COMPUTED, MOVED, Builder, Function, calling, operand
from harness.model import Shape, Tensor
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
_CONDITIONS = {
    "fed": fed([True, False, True, False, True], "bool"),
    "fed_vector": fed([[True], [False], [True], [False], [True]], "bool"),
    "computed": tensor("bool", ()),
    "true": fixed(True, "bool"),
    "false": fixed(False, "bool"),
}
_ORDERS = {"then_first": (1, 2, 3, 4), "else_first": (4, 2, 3, 1)}  # of the subgraphs in the file
_FACTORS: Factors = {
    "branches": tuple(_BRANCHES),
    "condition": tuple(_CONDITIONS),
    "shape": ((2, 3, 5), (), (127,), (2, 0, 3)),
    "order": tuple(_ORDERS),
    "resize": (False, True),
}
_MOVING = ("swapping", "one_tensor_twice")


def _allowed(row: Row) -> bool:
    return bool(row["shape"]) or not (row["resize"] or row["branches"] == "unequal_shapes")


def if_else(
    op: Operator,
    type_name: str,
    shape: Shape = (2, 3, 5),
    branches: str = "passing",
    condition: str = "fed",
    order: str = "then_first",
    resize: bool = False,
) -> Sample:
    x = operand(type_name, shape, (0, 0, 2, 2, 0) if resize else (0,) * 5, branches == "unequal_shapes")
    inputs = {"condition": _CONDITIONS[condition], "a": x, "b": x}
    # A gap in the indices would be filled with an empty subgraph, which the converter never writes.
    indices = [each for each in _ORDERS[order] if each <= 2 or branches == "nested"]
    sample = calling(op, inputs, lambda g, c, a, b: g.if_(c, *_BRANCHES[branches], a, b), indices)
    if condition != "computed":
        return sample
    less = NodeSpec("LESS", ("n", "limit"), ("condition",))
    return replace(sample.with_tensors(n=fed([2, 3, -7, 9, 0]), limit=fixed(3)), nodes=(less, *sample.nodes))


_DRAWN: Factors = {
    "operand_shape": EVERY_RANK,
    "branches": [name for name in _BRANCHES if name != "unequal_shapes"],
    **{name: _FACTORS[name] for name in ("condition", "order")},
}


@sampler(IF, COMPUTED + MOVED, _DRAWN, lambda row: row["type"] in COMPUTED or row["branches"] in _MOVING)
def _drawn(op: Operator, type_name: str, operand_shape: Shape, **row: Any) -> Sample:
    return if_else(op, type_name, operand_shape, **row)


def _with_a_variable(op: Operator) -> Sample:
    """One branch adds to a variable, which it knows only by its shared name."""

    def then(g: Builder, x: Tensor) -> list[Tensor]:
        return [add_to_variable(g, add_handle(g, "sum"), x)]

    s = Stream(op, "float32", (3, 19))
    total, inputs = s.variable(name="sum", initializer=3), (s.source(_CONDITIONS["fed"]), s.input())
    results = s.with_subgraphs(lambda g, c, x: g.if_(c, then, lambda h, p: [h.call("NEG", p)], x), *inputs)
    return s.sample([*results, s.read(total)], 5)


@cases_for(IF)
def cases(op: Operator) -> Iterator[Case]:
    for type_name in COMPUTED:
        yield from table(op, type_name, if_else, _FACTORS, allowed=_allowed)
    for type_name in MOVED:
        yield from table(op, type_name, if_else, {"branches": _MOVING})
    # A backend that blends both branches lets these out of the one that is not taken.
    yield from named(not_finite(if_else(op, "float32"), "b"))
    yield from named({"variable": _with_a_variable(op)})
