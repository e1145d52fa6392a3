"""Holds the mathematical definition of each elementwise operator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from harness.model import Array, Operation, Options
from harness.ops.record import FUSED
from harness.ops.shared.elementwise import Elementwise
from harness.reference.shared.bounds import Bound, Site
from harness.reference.shared.table_bounds import TableBound


@dataclass(frozen=True, eq=False)
class Definition:
    """The mathematical definition of an elementwise operator, with its bounds and its open results."""

    op: Elementwise
    # The expectation: float64 arrays, then the options that `parameters` names, by keyword.
    function: Callable[..., Array]
    bound: Bound
    parameters: tuple[str, ...] = ()
    plateaus: tuple[float, ...] = ()  # results, other than 0, at which it is flat
    positive: bool = False  # it has no real result below 0
    integer_function: Callable[..., Array] | None = None  # where plain integers have another definition
    takes_bits: bool = False  # on integers the function also gets `bits`, the width of the type
    # TFLite works it out in double, and x86 casts an overflow to the lowest value.
    overflows_in_a_cast: bool = False
    # For plain integers and the width of their type: where all but `strict` take any result.
    undefined: Callable[..., Array] | None = None
    # For open results: the elements that have a second answer, and that answer. All but `strict` accept it.
    also: Callable[[Site], tuple[Array, Any]] | None = None
    signed_zero: bool = True  # IEEE 754 or C fixes the sign of a zero result
    int16_bound: TableBound | None = None
    # In LSB, from the node and its real inputs, where TFLite's method needs more than 1.
    quantized_bound: Callable[[Operation, Sequence[Array]], Array] | None = None

    def bind(self, function: Callable[..., Array], options: Options) -> Callable[..., Array]:
        return partial(function, **{name: options[name] for name in self.parameters})

    def activation(self, options: Options) -> "Definition | None":
        return DEFINITIONS[options[FUSED]] if options.get(FUSED) in self.op.activations else None


DEFINITIONS: dict[str, Definition] = {}
