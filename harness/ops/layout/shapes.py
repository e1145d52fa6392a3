"""Output shapes of the operators that reshape, join, split, pad and reorder, with the rules for their inputs.

Each function takes the node and the shapes of the inputs that hold data.
"""

import math

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.checks import axis_in, within_rank
from harness.ops.layout.operands import distinct_axes, pairs, single, vector, with_length


def reshape(node: Operation, x: Shape) -> list[Shape]:
    """LiteRT reads the second input if it is an int32 vector. Without the option, an int64 one does too."""
    option, operand = node.options["new_shape"], node.inputs[-1]
    if len(node.inputs) == 2 and len(operand.shape) == 1 and (operand.dtype == "int32" or not option):
        wanted = vector(operand)
    else:  # old converters wrote a scalar's shape as [0]
        wanted = () if not option or tuple(option) == (0,) else tuple(option)
    within_rank(wanted)  # before the lengths are multiplied
    # Beside a length of 0, any length would do for -1. LiteRT takes what the other lengths leave.
    size = math.prod(filter(None, x) if 0 in wanted else x)
    rest = size // math.prod(length for length in wanted if length > 0)
    shape = tuple(rest if length == -1 else length for length in wanted)
    if wanted.count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != math.prod(x):
        raise InvalidModel(f"the shape {list(x)} cannot become {list(wanted)}")
    return [shape]


def squeeze(node: Operation, x: Shape) -> list[Shape]:
    named = {axis_in(axis, len(x)) for axis in node.options["squeeze_dims"] or ()}
    if longer := [axis for axis in named if x[axis] != 1]:
        raise InvalidModel(f"the axis {longer[0]} of the shape {list(x)} cannot be squeezed")
    return [tuple(length for axis, length in enumerate(x) if (axis not in named if named else length != 1))]


def _with_new_axis(x: Shape, axis: int, length: int) -> list[Shape]:
    axis = axis_in(axis, len(x) + 1)
    return [(*x[:axis], length, *x[axis:])]


def expand_dims(node: Operation, x: Shape) -> list[Shape]:
    return _with_new_axis(x, single(node.inputs[1]), 1)


def concatenation(node: Operation, *xs: Shape) -> list[Shape]:
    if not any(xs) and node.options["axis"] == 0:  # LiteRT makes a vector of scalars
        return [(len(xs),)]
    first = xs[0]
    axis = axis_in(node.options["axis"], len(first))
    for x in xs:
        if len(x) != len(first) or with_length(x, axis) != with_length(first, axis):
            raise InvalidModel(f"the shapes {list(first)} and {list(x)} differ outside the axis {axis}")
    return [with_length(first, axis, sum(x[axis] for x in xs))]


def pack(node: Operation, *xs: Shape) -> list[Shape]:
    if node.options["values_count"] != len(xs):
        raise InvalidModel(f"values_count is {node.options['values_count']}, but it has {len(xs)} inputs")
    if others := [x for x in xs if x != xs[0]]:
        raise InvalidModel(f"the inputs need one shape, not {list(xs[0])} and {list(others[0])}")
    return _with_new_axis(xs[0], node.options["axis"], len(xs))


def unpack(node: Operation, x: Shape) -> list[Shape]:
    axis, count = axis_in(node.options["axis"], len(x)), node.options["num"]
    if x[axis] != count:
        raise InvalidModel(f"num is {count}, but the axis {axis} has the length {x[axis]}")
    return [with_length(x, axis)] * count


def split(node: Operation, x: Shape) -> list[Shape]:
    axis, count = axis_in(single(node.inputs[0]), len(x)), node.options["num_splits"]
    if count < 1 or x[axis] % count:
        raise InvalidModel(f"the length {x[axis]} cannot be split into {count} equal parts")
    return [with_length(x, axis, x[axis] // count)] * count


def split_v(node: Operation, x: Shape) -> list[Shape]:
    axis = axis_in(single(node.inputs[2]), len(x))
    sizes = vector(node.inputs[1], node.options["num_splits"], lowest=-1)
    rest = x[axis] - sum(size for size in sizes if size != -1)
    if sizes.count(-1) > 1 or rest < 0 or (rest and -1 not in sizes):
        raise InvalidModel(f"the length {x[axis]} cannot be split into {list(sizes)}")
    return [with_length(x, axis, rest if size == -1 else size) for size in sizes]


def pad(node: Operation, x: Shape, value: Shape = ()) -> list[Shape]:
    if math.prod(value) != 1:
        raise InvalidModel(f"the value to pad with must be one number, but has the shape {list(value)}")
    return [tuple(length + sum(pair) for length, pair in zip(x, pairs(node.inputs[1], len(x)), strict=True))]


def mirror_pad(node: Operation, x: Shape) -> list[Shape]:
    mode = node.options["mode"]
    for length, pair in zip(x, pairs(node.inputs[1], len(x)), strict=True):
        if max(pair) > max(length - (mode == "REFLECT"), 0):
            raise InvalidModel(f"the length {length} is too short to be padded by {max(pair)} in mode {mode}")
    return pad(node, x)


def transpose(node: Operation, x: Shape) -> list[Shape]:
    return [tuple(x[axis] for axis in distinct_axes(node.inputs[1], len(x), len(x)))]


def tile(node: Operation, x: Shape) -> list[Shape]:
    multiples = vector(node.inputs[1], len(x), lowest=0)
    return [tuple(length * times for length, times in zip(x, multiples, strict=True))]


def broadcast_to(node: Operation, x: Shape) -> list[Shape]:
    shape = vector(node.inputs[1], lowest=0)
    if len(x) > len(shape) or any(
        old not in (1, new) for old, new in zip(x[::-1], shape[::-1], strict=False)
    ):
        raise InvalidModel(f"the shape {list(x)} does not broadcast to {list(shape[:64])}")
    return [shape]


def reverse_v2(node: Operation, x: Shape) -> list[Shape]:
    distinct_axes(node.inputs[1], len(x))
    return [x]


def reverse_sequence(node: Operation, x: Shape) -> list[Shape]:
    along, batch = (axis_in(node.options[name], len(x)) for name in ("seq_dim", "batch_dim"))
    if along == batch:
        raise InvalidModel(f"seq_dim and batch_dim are both {batch}")
    if (longest := max(vector(node.inputs[1], x[batch], lowest=0), default=0)) > x[along]:
        raise InvalidModel(f"a sequence has the length {longest}, but its axis has only {x[along]}")
    return [x]


def _block_size(node: Operation, x: Shape) -> int:
    if len(x) != 4:
        raise InvalidModel(f"the input must have rank 4, but has the shape {list(x)}")
    if (size := node.options["block_size"]) < 1:
        raise InvalidModel(f"block_size is {size}; it must be positive")
    return size


def _divided(length: int, divisor: int, what: str) -> int:
    if length % divisor:
        raise InvalidModel(f"the {what} {length} is not a multiple of {divisor}")
    return length // divisor


def depth_to_space(node: Operation, x: Shape) -> list[Shape]:
    size = _block_size(node, x)
    return [(x[0], x[1] * size, x[2] * size, _divided(x[3], size * size, "depth"))]


def space_to_depth(node: Operation, x: Shape) -> list[Shape]:
    size = _block_size(node, x)
    return [(x[0], _divided(x[1], size, "height"), _divided(x[2], size, "width"), x[3] * size * size)]


def _spatial_axes(node: Operation, x: Shape) -> list[tuple[int, int, int]]:
    """The length of each, that of its blocks, and the sum of its two paddings or crops."""
    if len(x) not in (3, 4):
        raise InvalidModel(f"the input must have rank 3 or 4, but has the shape {list(x)}")
    block, margins = vector(node.inputs[1], len(x) - 2, lowest=1), pairs(node.inputs[2], len(x) - 2)
    return list(zip(x[1:-1], block, map(sum, margins), strict=True))


def space_to_batch_nd(node: Operation, x: Shape) -> list[Shape]:
    axes = _spatial_axes(node, x)
    lengths = (_divided(length + padding, block, "padded length") for length, block, padding in axes)
    return [(x[0] * math.prod(block for _, block, _ in axes), *lengths, x[-1])]


def batch_to_space_nd(node: Operation, x: Shape) -> list[Shape]:
    axes = _spatial_axes(node, x)
    for length, block, crop in axes:
        if crop > length * block:
            raise InvalidModel(f"the length {length * block} cannot be cropped by {crop}")
    batch = _divided(x[0], math.prod(block for _, block, _ in axes), "batch")
    return [(batch, *(length * block - crop for length, block, crop in axes), x[-1])]
