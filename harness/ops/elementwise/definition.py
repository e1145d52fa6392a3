"""The record of an elementwise operator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from harness.accuracy.bounds import EXACT, Bound, Site
from harness.accuracy.formats import FloatFormat
from harness.accuracy.table_bounds import TableBound
from harness.cases.quantization import Range
from harness.model import Array, Operation, Options, Quantization
from harness.ops.attributes import Attributes
from harness.ops.builder import GraphBuilder
from harness.ops.elementwise.sampling import Sampling

FUSED = "fused_activation_function"


@dataclass(frozen=True)
class Lowering:
    """An operator that TFLite lacks, as builtins."""

    emit: Callable[[GraphBuilder, Operation], object]
    # Which values of the last input it is meant for, beyond being finite and far from overflow.
    covers: Callable[[Array, FloatFormat], Array | bool] = lambda x, fmt: True
    resizable: bool = True


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    arity: int
    # The expectation: float64 arrays, then the options that `parameters` names, by keyword.
    function: Callable[..., Array]
    bound: Bound
    # The types that TFLite defines it for, each with its operator version.
    types: Mapping[str, int] = field(default_factory=lambda: {"float32": 1, "float16": 1})
    version_rule: Callable[[Operation], int | None] = lambda node: None  # where the type does not decide
    parameters: tuple[str, ...] = ()
    variants: tuple[Options, ...] = ({},)  # the options to test; the first gets every shape
    activations: Mapping[str, "Definition"] = field(default_factory=dict)  # those that it can fuse
    edges: tuple[float, ...] = ()  # inputs at which the function bends, jumps or crosses zero
    landmarks: tuple[float, ...] = ()  # inputs with a hazard that the usual few values do not show
    plateaus: tuple[float, ...] = ()  # results, other than 0, at which it is flat
    positive: bool = False  # it has no real result below 0
    # For integer and quantized inputs less their zero points: what TFLite demands, in code and in words.
    # It may look at the last operand only, so that a constant there needs no check in every run.
    requires: tuple[Callable[..., Array], str] | None = None
    requires_of_floats: bool = False  # TFLite demands the same of floats
    integer_function: Callable[..., Array] | None = None  # where plain integers have another definition
    takes_bits: bool = False  # on integers the function also gets `bits`, the width of the type
    # TFLite works it out in double, and x86 casts an overflow to the lowest value.
    overflows_in_a_cast: bool = False
    # For plain integers and the width of their type: where all but `strict` take any result.
    undefined: Callable[..., Array] | None = None
    chooses: bool = False  # the result is one of the inputs, so quantized tensors share their parameters
    # For open results: the elements that have a second answer, and that answer. All but `strict` accept it.
    also: Callable[[Site], tuple[Array, Any]] | None = None
    signed_zero: bool = True  # IEEE 754 or C fixes the sign of a zero result
    fixed_output: Mapping[str, Quantization] = field(default_factory=dict)  # by type, where TFLite fixes it
    int16_bound: TableBound | None = None
    # In LSB, from the node and its real inputs, where TFLite's method needs more than 1.
    quantized_bound: Callable[[Operation, Sequence[Array]], Array] | None = None
    zoom: Range | None = None  # inputs whose results need an output range of their own to be told apart
    turns: tuple[float, ...] = ()  # inputs at which it goes from falling to rising
    huge_alone: bool = False  # a huge input is left out of the cases about other hazards
    broadcasts: bool = True
    broadcasts_a: bool = True  # otherwise the output has the shape of the first input
    weights_b: bool = False  # b is a weight, so it has 8 bits where the rest is qint16
    sampling: Sampling = field(default_factory=Sampling)
    aliases: tuple[str, ...] = ()
    is_activation: bool = False
    why_these_types: str = ""
    # An operator that TFLite lacks has both of these.
    attributes: Attributes | None = None
    lowering: Lowering | None = None

    @property
    def broadcasting(self) -> bool:
        return self.arity == 2 and self.broadcasts

    def bind(self, function: Callable[..., Array], options: Options) -> Callable[..., Array]:
        return partial(function, **{name: options[name] for name in self.parameters})

    def activation(self, options: Options) -> "Definition | None":
        return self.activations.get(options.get(FUSED, "NONE"))

    def fusable(self, type_name: str) -> list[str]:
        """On integers an activation can only be a clamp of the result."""
        return [
            name for name, step in self.activations.items() if step.bound is EXACT or "float" in type_name
        ]


DEFINITIONS: dict[str, Definition] = {}
