"""Lists the cases of STABLEHLO_CASE."""

from collections.abc import Iterator
from typing import Any

from harness.cases import Case, Sample, cases_for, fed, fixed, named, sampler, table
from harness.cases.extras import not_finite
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import CONVERTER_WRITES
from harness.cases.shapes import EVERY_RANK
from harness.cases.shared.subgraphs import COMPUTED, MOVED, Function, calling, operand
from harness.model import Shape
from harness.ops.case import CASE
from harness.ops.record import Operator

_ARITHMETIC: tuple[Function, ...] = (
    lambda g, a, b: [g.call("ADD", a, b)],
    lambda g, a, b: [g.call("SUB", a, b)],
    lambda g, a, b: [g.call("MUL", b, g.constant(-2, a.dtype))],
    lambda g, a, b: [g.call("MAXIMUM", a, b)],
)
_BRANCHES: dict[str, tuple[Function, ...]] = {
    "passing": (lambda g, a, b: [a, b], lambda g, a, b: [b, a], lambda g, a, b: [b, b]),
    "one": _ARITHMETIC[1:2],
    "two": _ARITHMETIC[:2],
    "three": _ARITHMETIC[:3],
    "four": _ARITHMETIC,
    "unequal_shapes": (lambda g, a, b: [g.joined(b, a)], _ARITHMETIC[1], lambda g, a, b: [g.joined(a, b)]),
}
_INDICES = {
    "fed": fed([0, 1, 2, 3, 0]),
    "fed_vector": fed([[1], [0], [3], [2], [1]]),
    "negative": fed([-1, 0, -2, 1, -(2**31)]),
    "beyond": fed([4, 0, 256, 1, 2**31 - 2]),  # the low bits of these name other branches than the last
    "constant": fixed(1),
}
_ORDERS = {"first_to_last": (1, 2, 3, 4), "last_to_first": (4, 3, 2, 1)}  # of the subgraphs in the file
_FACTORS: Factors = {
    "branches": ("passing", "one", "two", "four", "unequal_shapes"),
    "index": tuple(_INDICES),
    "shape": ((2, 3, 5), (), (127,), (2, 0, 3)),
    "order": tuple(_ORDERS),
    "resize": (False, True),
}


def _allowed(row: Row) -> bool:
    return bool(row["shape"]) or not (row["resize"] or row["branches"] == "unequal_shapes")


def case(
    op: Operator,
    type_name: str,
    shape: Shape = (2, 3, 5),
    branches: str = "passing",
    index: str = "fed",
    order: str = "first_to_last",
    resize: bool = False,
) -> Sample:
    x = operand(type_name, shape, (0, 0, 2, 2, 0) if resize else (0,) * 5, branches == "unequal_shapes")
    functions = _BRANCHES[branches]
    indices = [each for each in _ORDERS[order] if each <= len(functions)]
    inputs = {"index": _INDICES[index], "a": x, "b": x}
    return calling(op, inputs, lambda g, i, a, b: g.case(i, functions, a, b), indices)


_DRAWN: Factors = {
    "operand_shape": EVERY_RANK,
    "branches": ("passing", "three"),
    "index": ("fed", "fed_vector", "constant"),
    "order": tuple(_ORDERS),
}


@sampler(CASE, COMPUTED + MOVED, _DRAWN, lambda row: row["type"] in COMPUTED or row["branches"] == "passing")
def _drawn(op: Operator, type_name: str, operand_shape: Shape, **row: Any) -> Sample:
    return case(op, type_name, operand_shape, **row)


# The sampler's models have three subgraphs. A twin with fewer branches would leave one that nothing calls.
CONVERTER_WRITES[CASE.name] = lambda node: len(node.subgraphs) == 3


@cases_for(CASE)
def cases(op: Operator) -> Iterator[Case]:
    yield from table(op, "float32", case, _FACTORS, allowed=_allowed)
    yield from table(op, "int32", case, {"branches": ("passing", "four"), "index": ("fed", "beyond")})
    for type_name in MOVED:
        yield from table(op, type_name, case, {"branches": ("passing",)})
    # A backend that blends its branches lets these out of one that is not taken.
    yield from named(not_finite(case(op, "float32"), "a"))
