"""What the adapters on LiteRT's `CompiledModel` share.

On Xnnpack, half precision goes through `CompiledModel`, which does not tell which nodes are delegated.
XNNPACK takes the same nodes in single precision, so the adapter asks there. A model that falls back in part
makes each run in single precision first, where an error can be traced to its node, and is declined if the
shapes of its outputs are known only after the run.

`CompiledModel` takes host memory from Python only for outputs, so in half precision XNNPACK's guards are
around the model's outputs.
"""

import math
from typing import Any

import numpy as np

from harness.model import Array
from harness.native.arena import UNWRITTEN


def new_buffers(compiled: Any, signature: int = 0) -> tuple[Any, Any]:
    """For the inputs and for the outputs. The latter are filled, so that one left unwritten is wrong."""
    inputs, outputs = compiled.create_input_buffers(signature), compiled.create_output_buffers(signature)
    for buffer in outputs:
        dtype, shape = _dtype_and_shape(buffer)
        if size := math.prod(shape) * dtype.itemsize:
            buffer.write(np.full(size, UNWRITTEN, np.uint8))
    return inputs, outputs


def read_buffer(buffer: Any) -> Array:
    """As bytes, since a buffer has no int16."""
    dtype, shape = _dtype_and_shape(buffer)
    return buffer.read(math.prod(shape) * dtype.itemsize, np.uint8).view(dtype).reshape(shape)


def _dtype_and_shape(buffer: Any) -> tuple[np.dtype[Any], list[int]]:
    """Of the types that LiteRT makes buffers for, its Python lacks a name only for uint64."""
    details = buffer.get_tensor_details()
    return np.dtype(details["dtype"].replace("unknown", "uint64")), details["shape"]


def last_line(error: Exception) -> str:
    """The others are places in LiteRT's source."""
    return " ".join(str(error).rpartition("└")[2].split())
