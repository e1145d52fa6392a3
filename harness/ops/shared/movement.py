"""Defines what the operators that only move data share.

Our backends move every type, up to rank 30. Padding is the output's zero point, or PADV2's value. Where an
input's quantization parameters are not the output's:

- A uint8 CONCATENATION rescales it.
- The model is declined, as by LiteRT, for an int8 CONCATENATION, PACK, UNPACK, EXPAND_DIMS, MIRROR_PAD,
  SPACE_TO_BATCH_ND or BATCH_TO_SPACE_ND, and for PADV2's value.
- Elsewhere stored values are copied, as LiteRT does. No case has this, because a delegate might rescale with
  equal right.

Stored values are also copied if either side's parameters are missing or per channel. An int8 or int16 PAD of
an input without parameters pads with the output's zero point here, and with 0 in LiteRT.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Shape, Tensor
from harness.model.graph import is_quantized, name_of
from harness.model.limits import limits_of
from harness.ops import checks
from harness.ops.record import Operator, ParallelAxes, register
from harness.ops.shared.movement_operands import differently_quantized, stored_zero

DATA = ("x", "value")  # the operands that hold what is moved


@dataclass(eq=False)
class DataMovement(Operator):
    """An operator that moves stored values without changing them."""

    name: str
    operands: tuple[str, ...]  # those in DATA hold what is moved; the others are integers that say where to
    shapes: Callable[..., list[Shape]]
    # By dtype, `rank_N`, `above_N` for higher ranks, an option that is set, or `always`. The highest counts.
    versions: Mapping[str, int] = field(default_factory=dict)
    optional_inputs: tuple[int, ...] = ()
    variadic: bool = False  # it takes any number of inputs, which all hold data
    outputs_option: str = ""  # the one that says how many outputs it has, if that is not 1
    pads: bool = False
    # LiteRT copies stored values whatever their parameters are, but for some operators refuses other ones.
    keeps_parameters: bool = False
    is_view: bool = False
    parallel: Callable[[Operation], ParallelAxes] = lambda node: {}

    def __post_init__(self) -> None:
        self.arity, self.data_input = len(self.operands), self.operands.index("x")
        self.constant_inputs = tuple(at for at, name in enumerate(self.operands) if name not in DATA)

    def _data(self, inputs: Sequence[Any]) -> list[Any]:
        return [each for at, each in enumerate(inputs) if at not in self.constant_inputs]

    def validate(self, node: Operation) -> None:
        self._count_operands(node)
        data = self._data(node.inputs)
        for tensor in (*data, *node.outputs):
            if tensor.dtype != data[0].dtype:
                checks.one_type([data[0], tensor])
        for at, tensor in enumerate(node.inputs):
            if at in self.constant_inputs and tensor.dtype.kind != "i":
                raise InvalidModel(f"{tensor.name!r} is {tensor.dtype}; it must be a signed integer")
        self._check_parameters(node, data)
        if self.pads:
            _check_zero_point(node.output)

    def _count_operands(self, node: Operation) -> None:
        outputs = max(node.options[self.outputs_option], 1) if self.outputs_option else 1
        if self.optional_inputs:
            checks.optional_operands(node, self.optional_inputs[0], self.arity, self.optional_inputs)
        else:
            checks.count_operands(node, max(len(node.inputs), 1) if self.variadic else self.arity, outputs)

    def _check_parameters(self, node: Operation, data: list[Tensor]) -> None:
        """The value that PADV2 pads with must have the output's, though its input need not."""
        for source in data if self.keeps_parameters else data[1:]:
            for output in node.outputs:
                check_same_parameters(source, output)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        found = tuple(self.shapes(node, *self._data(shapes)))
        for shape in found:
            checks.within_rank(shape)
        return found

    def parallel_axes(self, node: Operation) -> ParallelAxes:
        return self.parallel(node)

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        count = node.options[self.outputs_option] if self.outputs_option else 1
        return super().output_dtypes(node) * count

    def version(self, node: Operation) -> int:
        x = node.inputs[self.data_input]
        traits = {"always", name_of(x.dtype), f"rank_{len(x.shape)}"}
        traits.update(f"above_{rank}" for rank in range(len(x.shape)))
        traits.update(name for name, value in node.options.items() if value)
        return max(self.versions.get(trait, 1) for trait in traits)


def data_movement(name: str, *fields: Any, **details: Any) -> DataMovement:
    """Registers an operator that moves data. The arguments are the fields of `DataMovement`."""
    return register(DataMovement(name, *fields, **details))


def check_same_parameters(source: Tensor, output: Tensor) -> None:
    if source.dtype.itemsize <= 2 and differently_quantized(source, output):
        raise Unsupported(f"{source.name!r} and {output.name!r} need the same scale and zero point")


def _check_zero_point(output: Tensor) -> None:
    if output.quantization and is_quantized(output.type):
        if len(set(output.quantization.zero_points)) != 1:
            raise Unsupported(f"{output.name!r} has several zero points, and padding needs one")
        if not limits_of(output.dtype).min <= (zero := stored_zero(output)) <= limits_of(output.dtype).max:
            raise InvalidModel(f"{output.name!r} has the zero point {zero}, outside {output.dtype}")
