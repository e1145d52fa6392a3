"""What a node's integer operands and parameters say. For shape rules and kernels, not for expectations."""

from harness.errors import InvalidModel
from harness.model import Operation, Shape, Tensor
from harness.model.graph import is_quantized
from harness.ops.checks import axis_in, constant_values

Pairs = tuple[tuple[int, int], ...]


def _wrong_shape(tensor: Tensor, wanted: str) -> InvalidModel:
    return InvalidModel(f"{tensor.name!r} must be {wanted}, but has the shape {list(tensor.shape)}")


def single(tensor: Tensor) -> int:
    if set(tensor.shape) - {1}:
        raise _wrong_shape(tensor, "one number")
    return constant_values(tensor)[0]


def vector(tensor: Tensor, length: int | None = None, lowest: int | None = None) -> tuple[int, ...]:
    if len(tensor.shape) != 1 or length not in (None, tensor.shape[0]):
        raise _wrong_shape(tensor, "a vector" if length is None else f"a vector of length {length}")
    return constant_values(tensor) if lowest is None else _at_least(tensor, lowest)


def pairs(tensor: Tensor, count: int) -> Pairs:
    """How much is added or cut off before and after each of `count` axes."""
    if tensor.shape != (count, 2):
        raise _wrong_shape(tensor, f"a {count} by 2 matrix")
    values = _at_least(tensor, 0)
    return tuple(zip(values[::2], values[1::2], strict=True))


def _at_least(tensor: Tensor, lowest: int) -> tuple[int, ...]:
    values = constant_values(tensor)
    if (least := min(values, default=lowest)) < lowest:
        raise InvalidModel(f"{tensor.name!r} holds {least}; the lowest value allowed is {lowest}")
    return values


def distinct_axes(tensor: Tensor, rank: int, length: int | None = None) -> tuple[int, ...]:
    """Counted from the front."""
    axes = tuple(axis_in(axis, rank) for axis in vector(tensor, length))
    if len(set(axes)) < len(axes):
        raise InvalidModel(f"{tensor.name!r} names an axis twice")
    return axes


def with_length(shape: Shape, axis: int, *lengths: int) -> Shape:
    """With these lengths, or none, in place of that of `axis`."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def stored_zero(tensor: Tensor) -> int:
    """What stands for a real 0, and so pads the tensor."""
    return tensor.quantization.zero_points[0] if tensor.quantization and is_quantized(tensor.type) else 0


def differently_quantized(source: Tensor, output: Tensor) -> bool:
    """Parameters that are missing or per channel do not count. LiteRT sees neither."""
    both = [each.quantization for each in (source, output) if is_quantized(each.type)]
    found = [(each.scale, each.zero_point) for each in both if each and len(each.scales) == 1]
    return len(set(found)) == 2


def is_rescaled(source: Tensor, node: Operation) -> bool:
    """Of an input of CONCATENATION. Only uint8 is."""
    return source.type == "quint8" and differently_quantized(source, node.output)


def with_new_axis(x: Shape, axis: int, length: int) -> list[Shape]:
    axis = axis_in(axis, len(x) + 1)
    return [(*x[:axis], length, *x[axis:])]


def divided(length: int, divisor: int, what: str) -> int:
    if length % divisor:
        raise InvalidModel(f"the {what} {length} is not a multiple of {divisor}")
    return length // divisor
