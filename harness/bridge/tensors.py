"""The runtime's tensors: describing, reading, resizing and writing them."""

import ctypes
import math
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from harness.errors import Unsupported
from harness.model import Array, BlockQuantization, Quantization, Shape, Tensor
from harness.model.blocks import check_blocks
from harness.model.graph import OMITTED, bits_of, dtype_of, refuse_foreign
from harness.model.packing import unpack
from harness.native import structs
from harness.native.subgraph import Subgraph

DTYPES = {code: np.dtype(name) for code, name in structs.TYPE_NAMES.items()}

_malloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(
    ("malloc", ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None))
)


def describe(subgraph: Subgraph, index: int) -> Tensor:
    """Raises Unsupported for a tensor that must stay with the runtime."""
    tensor = subgraph.tensor(index)
    name, is_constant = structs.text(tensor.name), tensor.allocation_type == structs.READ_ONLY
    if tensor.type not in DTYPES and not (tensor.type in structs.SUB_BYTE_NAMES and is_constant):
        raise Unsupported(f"tensor {name!r} has a type that numpy cannot hold")
    if tensor.sparsity:
        raise Unsupported(f"tensor {name!r} is sparse")
    if tensor.is_variable:
        raise Unsupported(f"tensor {name!r} is a variable")
    shape, bits = structs.ints(tensor.dims), bits_of(structs.SUB_BYTE_NAMES.get(tensor.type, ""))
    data = _unpacked(tensor, shape, bits) if bits else read(tensor) if is_constant else None
    described = Tensor(name, DTYPES[tensor.type] if data is None else data.dtype, shape, data=data, bits=bits)
    if tensor.quantization_type != structs.BLOCKWISE_QUANTIZATION:
        return replace(described, quantization=_quantization(name, tensor))
    described = replace(described, blocks=_blocks(subgraph, tensor))
    refuse_foreign([described])
    check_blocks(described)
    return described


def _unpacked(tensor: structs.Tensor, shape: Shape, bits: int) -> Array:
    count, dtype = math.prod(shape), dtype_of(structs.SUB_BYTE_NAMES[tensor.type])
    if (size := (count * bits + 7) // 8) > tensor.bytes:
        raise Unsupported(f"tensor {structs.text(tensor.name)!r} has no memory for the shape {list(shape)}")
    return unpack(ctypes.string_at(tensor.data, size), bits, dtype)[:count].reshape(shape)


def _blocks(subgraph: Subgraph, tensor: structs.Tensor) -> BlockQuantization:
    def constant(index: int) -> Tensor:
        named = subgraph.tensor(index) if 0 <= index < subgraph.context.tensors_size else None
        if (
            not named
            or named.allocation_type != structs.READ_ONLY
            or named.quantization_type == tensor.quantization_type
        ):
            raise Unsupported(f"the blocks of tensor {structs.text(tensor.name)!r} use no plain constant")
        return describe(subgraph, index)

    blocks = structs.BlockwiseQuantization.from_address(tensor.quantization)
    zero_points = None if blocks.zero_point == OMITTED else constant(blocks.zero_point)
    return BlockQuantization(constant(blocks.scale), zero_points, blocks.block_size)


def _quantization(name: str, tensor: structs.Tensor) -> Quantization | None:
    if tensor.quantization_type == structs.NO_QUANTIZATION:
        return None
    if tensor.quantization_type != structs.AFFINE_QUANTIZATION:
        raise Unsupported(f"tensor {name!r} has a kind of quantization that as_delegate cannot read")
    affine = structs.AffineQuantization.from_address(tensor.quantization)
    scales, zero_points = structs.floats(affine.scale), structs.ints(affine.zero_point)
    if len(zero_points) == 1:  # the runtime may keep one for all channels
        zero_points *= len(scales)
    return Quantization(scales, zero_points, affine.quantized_dimension)


def read(tensor: structs.Tensor) -> Array:
    """A copy. A view would dangle if a kernel kept it."""
    return _memory(tensor, structs.ints(tensor.dims)).copy()


def write(tensor: structs.Tensor, array: Array) -> None:
    _memory(tensor, array.shape)[...] = array


def _memory(tensor: structs.Tensor, shape: Shape) -> Array:
    dtype: np.dtype[Any] = DTYPES[tensor.type]
    size = math.prod(shape) * dtype.itemsize
    if shape != structs.ints(tensor.dims) or (size and not (tensor.data and 0 < size <= tensor.bytes)):
        raise Unsupported(f"tensor {structs.text(tensor.name)!r} has no memory for the shape {list(shape)}")
    if not size:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, memoryview((ctypes.c_char * size).from_address(tensor.data)))


def resize(subgraph: Subgraph, index: int, shape: Shape) -> None:
    dims = structs.int_array(shape)
    owned = _malloc(ctypes.sizeof(dims))  # the runtime frees it
    if not owned:
        raise MemoryError
    ctypes.memmove(owned, dims, ctypes.sizeof(dims))
    tensor = ctypes.addressof(subgraph.tensor(index))
    if subgraph.context.resize_tensor(subgraph.address, tensor, owned) != structs.OK:
        raise RuntimeError(f"the runtime would not resize tensor {index} to {list(shape)}")


def make_dynamic(tensor: structs.Tensor) -> None:
    """Takes it out of the arena, so that it can be resized while the graph runs."""
    if tensor.allocation_type == structs.ARENA:
        tensor.allocation_type, tensor.data = structs.DYNAMIC, None
