"""Checks and cuts the quantization parameters of weights that have a scale for each block or each row."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from harness.errors import InvalidModel
from harness.model.graph import Array, BlockQuantization, Shape, Tensor


def check_blocks(tensor: Tensor) -> None:
    """Raises InvalidModel unless there is a finite scale, and a zero point if any, for each block."""
    if not (blocks := tensor.blocks) or tensor.foreign:
        return
    shape, block = tensor.shape, block_shape(tensor)
    start = f"tensor {tensor.name!r} of shape {list(shape)} has blocks of {list(block)}"
    if len(block) != len(shape) or min(block) < 1 or (not blocks.block_shape and shape[-1] % block[-1]):
        raise InvalidModel(f"{start}, into which it does not divide")
    grid = tuple(-(-length // size) for length, size in zip(shape, block, strict=True))
    for what, given in (("scales", blocks.scales), ("zero points", blocks.zero_points)):
        if given and not _fits(given.shape, grid, may_broadcast=bool(blocks.block_shape)):
            raise InvalidModel(
                f"{start}, so it needs {what} of shape {list(grid)}, "
                f"but tensor {given.name!r} has the shape {list(given.shape)}"
            )
    if not np.isfinite(per_block(blocks.scales, tensor)).all():
        raise InvalidModel(f"tensor {tensor.name!r} has a block whose scale is not finite")


def _fits(shape: Shape, grid: Shape, may_broadcast: bool) -> bool:
    """With a `block_shape` LiteRT lets one entry serve a whole axis. Without, it also takes a vector."""
    if may_broadcast:
        return len(shape) == len(grid) and all(n in (1, m) for n, m in zip(shape, grid, strict=True))
    given, *fitting = ([n for n in each if n != 1] for each in (shape, grid, [math.prod(grid)]))
    return given in fitting


def block_shape(weights: Tensor) -> Shape:
    assert weights.blocks
    return weights.blocks.block_shape or (*[1] * (len(weights.shape) - 1), weights.blocks.block_size)


def block_length(weights: Tensor) -> int:
    """Returns the length of the equal parts of a row that each lie in one block."""
    return math.gcd(block_shape(weights)[-1], weights.shape[-1])


def per_block(parameters: Tensor, weights: Tensor) -> Array:
    """Returns the scales or zero points for each row of the weights, with one for every `block_length`."""
    assert parameters.data is not None
    assert weights.blocks
    values, length = parameters.data, block_length(weights)
    if not weights.blocks.block_shape:
        return values.reshape(*weights.shape[:-1], weights.shape[-1] // length)
    for axis, size in enumerate(weights.blocks.block_shape):
        starts = np.arange(0, weights.shape[axis], length if axis == values.ndim - 1 else 1)
        values = values.take(starts // size, axis, mode="clip")
    return values


def with_data(tensor: Tensor, data: Array) -> Tensor:
    return replace(tensor, shape=data.shape, data=data)


def changed_blocks(tensor: Tensor, change: Callable[[Array], Array]) -> BlockQuantization | None:
    """Applies a function to the scales of a tensor's blocks, and to their zero points."""
    if not (blocks := tensor.blocks):
        return None
    scales, zeros = blocks.scales, blocks.zero_points
    return replace(
        blocks,
        scales=with_data(scales, change(per_block(scales, tensor))),
        zero_points=zeros and with_data(zeros, change(per_block(zeros, tensor))),
        block_size=block_length(tensor),
        block_shape=blocks.block_shape and (*[1] * (len(tensor.shape) - 1), block_length(tensor)),
    )


def take_along(tensor: Tensor, axis: int, taken: Array | slice) -> Tensor:
    """Returns the part of a tensor that has these indices on an axis, with its own scales.

    Raises InvalidModel if that splits a block of a row.
    """
    channels, region = tensor.quantization, (*[slice(None)] * axis, taken)
    kept = np.arange(*taken.indices(tensor.shape[axis])) if isinstance(taken, slice) else taken
    size = block_length(tensor) if tensor.blocks and axis == len(tensor.shape) - 1 else 1
    chosen = kept[::size] // size
    if not np.array_equal(kept, np.add.outer(chosen * size, np.arange(size)).ravel()):
        raise InvalidModel(f"tensor {tensor.name!r} can lose only whole blocks")
    blocks = changed_blocks(tensor, lambda values: values.take(chosen, axis))
    if channels and len(channels.scales) > 1 and channels.axis == axis:
        channels = replace(
            channels,
            scales=tuple(channels.scales[index] for index in kept),
            zero_points=tuple(channels.zero_points[index] for index in kept),
        )
    data = None if tensor.data is None else tensor.data[region]
    shape = (*tensor.shape[:axis], len(kept), *tensor.shape[axis + 1 :])
    return replace(tensor, shape=shape, data=data, quantization=channels, blocks=blocks)


def take_rows(tensor: Tensor, rows: Array | slice) -> Tensor:
    return take_along(tensor, 0, rows)
