"""The rules that an elementwise node and its inputs must keep."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from harness.errors import InvalidInput, InvalidModel, Unsupported
from harness.model import Operation, Shape, Tensor
from harness.model.graph import is_quantized
from harness.ops.elementwise.definition import FUSED, Definition


def validate(op: Definition, node: Operation) -> None:
    if len(node.inputs) != op.arity or len(node.outputs) != 1:
        raise InvalidModel(
            f"needs {op.arity} input{'s' * (op.arity > 1)} and 1 output, "
            f"but has {len(node.inputs)} and {len(node.outputs)}"
        )
    first = node.inputs[0]
    for tensor in (*node.inputs, node.output):
        if tensor.type != first.type:
            raise InvalidModel(
                f"all operands need one dtype, but {first.name!r} is {first.type} "
                f"and {tensor.name!r} is {tensor.type}"
            )
    if node.type not in op.types:
        raise Unsupported(f"not defined for {node.type}, only for {', '.join(op.types)}")
    if is_quantized(node.type):
        for tensor in (*node.inputs, node.output):
            _validate_quantization(tensor)
    fixed = op.fixed_output.get(node.type)
    # Only int16 kernels depend on it; an 8-bit table can be made for any output.
    if fixed and node.type == "qint16" and not math.isclose(node.output.scale, fixed.scale, rel_tol=1e-3):
        raise Unsupported(f"the int16 output needs the scale {fixed.scale:g}, not {node.output.scale:g}")
    fused = node.options.get(FUSED, "NONE")
    if fused != "NONE" and fused not in op.fusable(node.type):
        raise Unsupported(f"fused {fused} is not defined for {node.type}")


def _validate_quantization(tensor: Tensor) -> None:
    if tensor.quantization and len(tensor.quantization.scales) > 1:
        raise Unsupported(f"{tensor.name!r} is quantized per channel, and this operator works per tensor")
    if not 0 < tensor.scale < math.inf:
        raise InvalidModel(f"{tensor.name!r} has the scale {tensor.scale}; it must be positive and finite")
    limits = np.iinfo(tensor.dtype)
    if not limits.min <= tensor.zero_point <= limits.max:
        raise InvalidModel(f"{tensor.name!r} has the zero point {tensor.zero_point}, outside {tensor.dtype}")
    if tensor.dtype == np.int16 and tensor.zero_point:
        raise Unsupported(f"{tensor.name!r} has the zero point {tensor.zero_point}; int16 must have 0")


def broadcast(shapes: Sequence[Shape]) -> Shape:
    """Written out here, because expectations get their shape from numpy and the two must not share a slip."""
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        stretched = set(sizes) - {1}
        if len(stretched) > 1:
            raise InvalidModel(f"the shapes {' and '.join(str(list(s)) for s in shapes)} do not broadcast")
        result.append(stretched.pop() if stretched else 1)
    return tuple(reversed(result))


def check_values(op: Definition, node: Operation, inputs: Sequence[Any]) -> None:
    if op.requires is None or node.output.dtype.kind == "f":
        return
    holds, words = op.requires
    centred = (
        array.astype(np.int32) - tensor.zero_point for array, tensor in zip(inputs, node.inputs, strict=True)
    )
    if not holds(*centred).all():
        raise InvalidInput(f"for {node.type}, {words}")
