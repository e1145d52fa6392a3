"""Checks and cuts the quantization parameters of weights that have a scale for each block or each row.

Language models store their weights in few bits. These formats are for constants, and only at the operands
below. Any other operator declines them, so that none takes them for plain int8.

- int2, per tensor or per channel: FULLY_CONNECTED with a float32, qint8 or qint16 input, EMBEDDING_LOOKUP,
  DEQUANTIZE and CAST.
- uint4, per tensor or per channel: DEQUANTIZE and CAST.
- Blockwise int2, int4, uint4, int8 or uint8: FULLY_CONNECTED with a float32 input, EMBEDDING_LOOKUP and
  DEQUANTIZE.
- Weight-only, which is any of these, or int8 or int4, behind a DEQUANTIZE: every operator, since it gets
  floats. Such a layer is a float layer, so it may not quantize its input.

A blockwise weight is scale·(code - zero point), with the scale and zero point of its block. Scales are
float16 or float32, and zero points are integers or absent. A file describes the blocks in one of two ways:

- `block_size` cuts each row into equal blocks. Weights of 8x64 in blocks of 32 have 8x2 scales, or a vector
  of 16.
- `block_shape` gives a block's length on every axis. The last block of an axis may be short, and one scale or
  zero point may serve a whole axis.

Scales of another shape, or a scale that is not finite, raise `InvalidModel` when the file is read. The
harness has no bound for, and so declines, blockwise weights with a float16 or int8 input, float zero points,
bfloat16 scales, multi-axis quantization, and a sub-byte tensor that is no constant.

With `block_size`, LiteRT's FULLY_CONNECTED takes only int4 with float16 scales and no zero points, in XNNPACK
or in the optimized kernel from 4 channels up. Its EMBEDDING_LOOKUP takes int4 and int2, and its DEQUANTIZE
none. EMBEDDING_LOOKUP and XNNPACK's FULLY_CONNECTED ignore zero points without an error, and EMBEDDING_LOOKUP
reads float32 scales as float16. No case has such a file, but `compare` blames them on one. With
`block_shape`, LiteRT's own kernels take every format above, and XNNPACK none.
"""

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
