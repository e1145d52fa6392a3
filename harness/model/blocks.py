"""Checks and cuts the quantization parameters of weights that have a scale for each block or each row."""

import math
from dataclasses import replace

import numpy as np

from harness.errors import InvalidModel
from harness.model.graph import Array, Tensor


def check_blocks(tensor: Tensor) -> None:
    """Raises InvalidModel unless there is one finite scale, and one zero point if any, for each block."""
    if not (blocks := tensor.blocks) or tensor.foreign:
        return
    name, shape, size = repr(tensor.name), tensor.shape, blocks.block_size
    if not shape or size < 1 or shape[-1] % size:
        raise InvalidModel(
            f"tensor {name} has the shape {list(shape)}, whose rows do not divide into blocks of {size}"
        )
    needed = (*shape[:-1], shape[-1] // size)
    fitting = [[n for n in each if n != 1] for each in (needed, [math.prod(needed)])]
    for what, given in (("scales", blocks.scales), ("zero points", blocks.zero_points)):
        if given and [n for n in given.shape if n != 1] not in fitting:
            raise InvalidModel(
                f"tensor {name} of shape {list(shape)} has blocks of {size}, so it needs {what} of shape "
                f"{list(needed)}, but tensor {given.name!r} has the shape {list(given.shape)}"
            )
    if not np.isfinite(per_block(blocks.scales, tensor)).all():
        raise InvalidModel(f"tensor {name} has a block whose scale is not finite")


def per_block(parameters: Tensor, weights: Tensor) -> Array:
    """Returns the scales or zero points in the weights' shape, with the blocks of a row on the last axis."""
    assert parameters.data is not None
    assert weights.blocks
    return parameters.data.reshape(*weights.shape[:-1], weights.shape[-1] // weights.blocks.block_size)


def with_data(tensor: Tensor, data: Array) -> Tensor:
    return replace(tensor, shape=data.shape, data=data)


def take_along(tensor: Tensor, axis: int, taken: Array | slice) -> Tensor:
    """Returns the part of a tensor that has these indices on an axis, with its own scales.

    That must not be the last axis of a tensor that is quantized in blocks.
    """
    blocks, channels, region = tensor.blocks, tensor.quantization, (*[slice(None)] * axis, taken)
    if blocks:
        scales, zero_points = (
            each and with_data(each, per_block(each, tensor)[region])
            for each in (blocks.scales, blocks.zero_points)
        )
        assert scales
        blocks = replace(blocks, scales=scales, zero_points=zero_points)
    kept = np.arange(tensor.shape[axis])[taken]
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
