"""Rules that the nodes of many operators must keep."""

import math
from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Shape, Tensor
from harness.model.graph import is_quantized
from harness.model.limits import limits_of

MAX_RANK = 30  # numpy 1 has 32 axes, and kernels add up to two


def count_operands(node: Operation, inputs: int, outputs: int = 1) -> None:
    if len(node.inputs) != inputs or len(node.outputs) != outputs or node.omitted:
        left_out = f", with input {', '.join(map(str, node.omitted))} left out" if node.omitted else ""
        raise InvalidModel(
            f"needs {inputs} input{'' if inputs == 1 else 's'} "
            f"and {outputs} output{'' if outputs == 1 else 's'}, "
            f"but has {len(node.inputs)} and {len(node.outputs)}{left_out}"
        )


def optional_operands(node: Operation, fewest: int, most: int, optional: Collection[int]) -> None:
    """One output. The inputs from `fewest` on may be absent, and those in `optional` left out."""
    count = len(node.inputs) + len(node.omitted)
    if not fewest <= count <= most or len(node.outputs) != 1:
        raise InvalidModel(
            f"needs {fewest} to {most} inputs and 1 output, but has {count} and {len(node.outputs)}"
        )
    if needed := [position for position in node.omitted if position not in optional]:
        raise InvalidModel(f"input {needed[0]} is left out, but it is not optional")


def axis_in(axis: int, rank: int) -> int:
    """Counted from the front."""
    if not -rank <= axis < rank:
        raise InvalidModel(f"the axis {axis} is not in a tensor of rank {rank}")
    return axis % rank


def within_rank(shape: Shape) -> None:
    """For an output. A run checks this too, but here it declines a model when that is loaded."""
    if len(shape) > MAX_RANK:
        raise Unsupported(f"the output has rank {len(shape)}, and the highest that is handled is {MAX_RANK}")


def one_type(tensors: Sequence[Tensor]) -> None:
    first, wanted = tensors[0], tensors[0].type
    for tensor in tensors[1:]:
        if tensor.type != wanted:
            raise InvalidModel(
                f"all operands need one dtype, but {first.name!r} is {wanted} "
                f"and {tensor.name!r} is {tensor.type}"
            )


def defined_for(tensor: Tensor, types: Collection[str], reason: str = "") -> None:
    if tensor.type not in types:
        because = f", because {reason}" if reason and tensor.dtype.kind != "f" else ""
        raise Unsupported(f"not defined for {tensor.type}, only for {', '.join(types)}{because}")


def is_per_channel(tensor: Tensor) -> bool:
    return is_quantized(tensor.type) and len(tensor.quantization.scales if tensor.quantization else ()) > 1


def valid_parameters(tensor: Tensor) -> None:
    if tensor.quantization is None or not is_quantized(tensor.type):
        return
    limits = limits_of(tensor.dtype)
    for scale, zero_point in zip(tensor.quantization.scales, tensor.quantization.zero_points, strict=True):
        if not 0 < scale < math.inf:
            raise InvalidModel(f"{tensor.name!r} has the scale {scale}; it must be positive and finite")
        if not limits.min <= zero_point <= limits.max:
            raise InvalidModel(f"{tensor.name!r} has the zero point {zero_point}, outside {tensor.dtype}")


def per_tensor(tensors: Sequence[Tensor]) -> None:
    """Those that are quantized have one valid scale and zero point."""
    for tensor in tensors:
        if not tensor.quantization:
            continue
        if is_per_channel(tensor):
            raise Unsupported(f"{tensor.name!r} is quantized per channel, and this operator works per tensor")
        valid_parameters(tensor)
        if tensor.type == "qint16" and tensor.zero_point:
            raise Unsupported(f"{tensor.name!r} has the zero point {tensor.zero_point}; int16 must have 0")


def same_quantization(tensors: Sequence[Tensor]) -> None:
    """For operators that only move stored values."""
    if any(is_quantized(each.type) and each.quantization != tensors[0].quantization for each in tensors):
        raise Unsupported("its inputs and its output need the same scale and zero point")


def constant_integers(tensor: Tensor) -> tuple[int, ...]:
    """The values of an operand that sets the output's shape."""
    if tensor.dtype not in (np.int32, np.int64):
        raise Unsupported(f"{tensor.name!r} is {tensor.dtype}; it must be int32 or int64")
    return constant_values(tensor)


def constant_values(tensor: Tensor) -> tuple[int, ...]:
    """The same, of whichever integer type."""
    if 0 in tensor.shape:  # a constant with no elements has no bytes in the file
        return ()
    if tensor.data is None:
        raise Unsupported(f"{tensor.name!r} sets the output's shape, so it must be a constant")
    return tuple(tensor.data.ravel().tolist())


def is_nonzero(x: Any) -> Any:
    """`x != 0` on any device. Floats go by their bits, because CuPy takes a subnormal for 0."""
    if x.dtype.kind == "f":
        bits = np.dtype(f"i{x.dtype.itemsize}")
        x = x.view(bits) & bits.type(np.iinfo(bits).max)
    return x != 0


def same(shapes: Sequence[Shape]) -> Shape:
    if len(set(shapes)) > 1:
        raise InvalidModel(f"the inputs need one shape, not {' and '.join(str(list(s)) for s in shapes)}")
    return shapes[0]


def broadcast(shapes: Sequence[Shape]) -> Shape:
    """Written out here, because expectations get their shape from numpy and the two must not share a slip."""
    if len(set(map(tuple, shapes))) == 1:
        return tuple(shapes[0])
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        stretched = set(sizes) - {1}
        if len(stretched) > 1:
            raise InvalidModel(f"the shapes {' and '.join(str(list(s)) for s in shapes)} do not broadcast")
        result.append(stretched.pop() if stretched else 1)
    return tuple(reversed(result))
