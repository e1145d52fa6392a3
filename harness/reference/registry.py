"""Holds each operator's reference: its right answer and its bound."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from harness.accuracy.expected import Expected, Interval
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation
from harness.ops.record import Operator

Outputs: TypeAlias = tuple[Expected, ...]
Expect: TypeAlias = Callable[[Operation, Sequence[Array], Profile], Expected | Outputs]
Between: TypeAlias = Callable[[Operation, Sequence[Interval], Profile], Outputs]
# It also gets the state that the run before left, which is empty at first, and returns the new one.
Advance: TypeAlias = Callable[[Operation, Sequence[Array], Sequence[Any], Profile], tuple[Outputs, list[Any]]]
Follow: TypeAlias = Callable[[Operation, Sequence[Array], Profile, Sequence[Array]], Outputs]

_Function = TypeVar("_Function", bound=Expect)


@dataclass(frozen=True)
class Reference:
    expect: Expect  # an operator with one output need not put it in a tuple
    exact: bool = False  # nothing is rounded, so it has no bound to explain
    # An input that another node has computed is known only as an interval. For an operator that is
    # `monotonic` in each input between its `extrema`, the intervals' ends give the ends of the result.
    monotonic: bool = False
    extrema: tuple[float, ...] = ()  # inputs at which it goes from falling to rising
    # Tells whether it is monotonic on these real intervals, for an operator that is so only in places.
    monotonic_on: Callable[..., Array] | None = None
    between: Between | None = None  # the expectation from such intervals, for any other operator
    advance: Advance | None = None  # one run of an operator that keeps a state
    # For an operator whose ties and roundings decide what it selects: of its defensible answers, the one
    # that makes the same choices as the given outputs.
    follow: Follow | None = None
    # Tells whether no intermediate result overflows on these inputs, where the bound presumes that.
    stays_in_range: Callable[[Operation, Sequence[Array]], bool] = lambda node, inputs: True


REFERENCES: dict[str, Reference] = {}
COMPLEX_REFERENCES: dict[str, Reference] = {}  # for the operators that need another on complex tensors


def reference_of(node: Operation) -> Reference:
    if node.op in COMPLEX_REFERENCES and any(x.dtype.kind == "c" for x in (*node.inputs, *node.outputs)):
        return COMPLEX_REFERENCES[node.op]
    return REFERENCES[node.op]


def register_reference(op: Operator, expect: Expect, **details: Any) -> None:
    """`details` are the other fields of `Reference`."""
    if op.name in REFERENCES:
        raise ValueError(f"operator {op.name} has two references")
    REFERENCES[op.name] = Reference(expect, **details)


def reference(*ops: Operator, **details: Any) -> Callable[[_Function], _Function]:
    """Registers `function(node, inputs, profile)` as the reference of these operators."""

    def add(function: _Function) -> _Function:
        for op in ops:
            register_reference(op, function, **details)
        return function

    return add


def expect_node(node: Operation, inputs: Sequence[Array], profile: Profile) -> Outputs:
    """Says what each output of the node must be for these inputs."""
    with np.errstate(all="ignore"):  # NaN and infinity are results here, not accidents
        found = reference_of(node).expect(node, inputs, profile)
    return found if isinstance(found, tuple) else (found,)
