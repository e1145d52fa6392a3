"""What an elementwise operator is. `unary`, `activation` and `binary` register one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.errors import InvalidInput, InvalidModel, Unsupported
from harness.model import Array, Operation, Quantization, Shape
from harness.model.graph import is_quantized
from harness.ops import checks
from harness.ops.attributes import Attributes
from harness.ops.checks import broadcast, same
from harness.ops.record import FUSED, Operator, register


def types(**versions: int) -> dict[str, int]:
    """Gives float32 and float16 at version 1, and these types, each with the version that introduced it."""
    return {"float32": 1, "float16": 1, **versions}


@dataclass(eq=False)
class Elementwise(Operator):
    name: str
    arity: int
    # The types that TFLite defines it for, each with its operator version.
    types: Mapping[str, int] = field(default_factory=types)
    version_rule: Callable[[Operation], int | None] = lambda node: None  # where the type does not decide
    complex_version: int = 0  # set if it also takes complex64, which has a reference and cases of its own
    activations: tuple[str, ...] = ()  # those that it can fuse
    # For integer and quantized inputs less their zero points: what TFLite demands, in code and in words.
    # It may look at the last operand only, so that a constant there needs no check in every run.
    requires: tuple[Callable[..., Array], str] | None = None
    requires_of_floats: bool = False  # TFLite demands the same of floats
    chooses: bool = False  # the result is one of the inputs, so quantized tensors share their parameters
    fixed_output: Mapping[str, Quantization] = field(default_factory=dict)  # by type, where TFLite fixes it
    broadcasts: bool = True
    broadcasts_a: bool = True  # otherwise the output has the shape of the first input
    weights_b: bool = False  # b is a weight, so it has 8 bits where the rest is qint16
    aliases: tuple[str, ...] = ()
    why_these_types: str = ""
    is_activation: bool = False
    attributes: Attributes | None = None  # set for an operator that TFLite lacks
    elementwise = True

    @property
    def broadcasting(self) -> bool:
        return self.arity == 2 and self.broadcasts

    def fusable(self, type_name: str) -> list[str]:
        """Lists the activations for this type. On integers one can only be a clamp of the result."""
        if type_name == "complex64":
            return []
        return [name for name in self.activations if name != "TANH" or "float" in type_name]

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, self.arity)
        narrow_b = self.weights_b and [tensor.type for tensor in node.inputs] == ["qint16", "qint8"]
        checks.one_type([*node.inputs[: 1 if narrow_b else None], node.output])
        if not (self.complex_version and node.type == "complex64"):
            checks.defined_for(node.output, self.types, self.why_these_types)
        checks.per_tensor([*node.inputs, node.output])
        if is_quantized(node.type) and not math.isfinite(node.options.get("alpha", 0)):
            raise InvalidModel(f"alpha is {node.options['alpha']}; on quantized values it must be finite")
        if self.chooses:
            checks.same_quantization([*node.inputs, node.output])
        fixed = self.fixed_output.get(node.type)
        # Only int16 kernels depend on it; an 8-bit table can be made for any output.
        if fixed and node.type == "qint16" and not math.isclose(node.output.scale, fixed.scale, rel_tol=1e-3):
            raise Unsupported(f"the int16 output needs the scale {fixed.scale:g}, not {node.output.scale:g}")
        fused = node.options.get(FUSED, "NONE")
        if fused != "NONE" and fused not in self.fusable(node.type):
            raise Unsupported(f"fused {fused} is not defined for {node.type}")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        shape = broadcast(shapes) if self.broadcasts else same(shapes)
        if not self.broadcasts_a and shape != shapes[0]:
            raise InvalidModel(
                f"the second input's shape {list(shapes[1])} does not broadcast to {list(shapes[0])}"
            )
        return (shape,)

    def requirement(self, node: Operation) -> tuple[Callable[..., Any], str] | None:
        return None if node.output.dtype.kind == "f" and not self.requires_of_floats else self.requires

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        if (required := self.requirement(node)) is None:
            return
        holds, words = required
        centred = (
            array.astype(np.int32) - tensor.zero_point if is_quantized(tensor.type) else array
            for array, tensor in zip(inputs, node.inputs, strict=True)
        )
        if not holds(*centred).all():
            raise InvalidInput(f"for {node.type}, {words}")

    def refuses_values(self, node: Operation) -> bool:
        return self.requirement(node) is not None and node.inputs[-1].data is None

    def version(self, node: Operation) -> int:
        return self.version_rule(node) or {"complex64": self.complex_version, **self.types}[node.type]


def unary(name: str, **details: Any) -> Elementwise:
    """Registers an operator of one input. `details` are the other fields of `Elementwise`."""
    return register(Elementwise(name, 1, **details))


def activation(name: str, **details: Any) -> Elementwise:
    """Registers an operator of one input that `find_activation` knows."""
    return unary(name, is_activation=True, **details)


def binary(name: str, **details: Any) -> Elementwise:
    """Registers an operator of two inputs."""
    return register(Elementwise(name, 2, **details))
