"""The rules that an elementwise node and its inputs must keep."""

import math
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from harness.errors import InvalidInput, InvalidModel, Unsupported
from harness.model import Operation, Shape
from harness.model.graph import is_quantized
from harness.ops import checks
from harness.ops.elementwise.definition import FUSED, Definition


def validate(op: Definition, node: Operation) -> None:
    checks.count_operands(node, op.arity)
    narrow_b = op.weights_b and [tensor.type for tensor in node.inputs] == ["qint16", "qint8"]
    checks.one_type([*node.inputs[: 1 if narrow_b else None], node.output])
    checks.defined_for(node.output, op.types, op.why_these_types)
    checks.per_tensor([*node.inputs, node.output])
    if is_quantized(node.type) and not math.isfinite(node.options.get("alpha", 0)):
        raise InvalidModel(f"alpha is {node.options['alpha']}; on quantized values it must be finite")
    if op.chooses:
        checks.same_quantization([*node.inputs, node.output])
    fixed = op.fixed_output.get(node.type)
    # Only int16 kernels depend on it; an 8-bit table can be made for any output.
    if fixed and node.type == "qint16" and not math.isclose(node.output.scale, fixed.scale, rel_tol=1e-3):
        raise Unsupported(f"the int16 output needs the scale {fixed.scale:g}, not {node.output.scale:g}")
    fused = node.options.get(FUSED, "NONE")
    if fused != "NONE" and fused not in op.fusable(node.type):
        raise Unsupported(f"fused {fused} is not defined for {node.type}")


def output_shape(op: Definition, shapes: Sequence[Shape]) -> Shape:
    shape = broadcast(shapes) if op.broadcasts else same(shapes)
    if not op.broadcasts_a and shape != shapes[0]:
        raise InvalidModel(
            f"the second input's shape {list(shapes[1])} does not broadcast to {list(shapes[0])}"
        )
    return shape


def same(shapes: Sequence[Shape]) -> Shape:
    if len(set(shapes)) > 1:
        raise InvalidModel(f"the inputs need one shape, not {' and '.join(str(list(s)) for s in shapes)}")
    return shapes[0]


def broadcast(shapes: Sequence[Shape]) -> Shape:
    """Written out here, because expectations get their shape from numpy and the two must not share a slip."""
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        stretched = set(sizes) - {1}
        if len(stretched) > 1:
            raise InvalidModel(f"the shapes {' and '.join(str(list(s)) for s in shapes)} do not broadcast")
        result.append(stretched.pop() if stretched else 1)
    return tuple(reversed(result))


def requirement(op: Definition, node: Operation) -> tuple[Callable[..., Any], str] | None:
    return None if node.output.dtype.kind == "f" and not op.requires_of_floats else op.requires


def check_values(op: Definition, node: Operation, inputs: Sequence[Any]) -> None:
    if (required := requirement(op, node)) is None:
        return
    holds, words = required
    centred = (
        array.astype(np.int32) - tensor.zero_point if is_quantized(tensor.type) else array
        for array, tensor in zip(inputs, node.inputs, strict=True)
    )
    if not holds(*centred).all():
        raise InvalidInput(f"for {node.type}, {words}")
