"""What the adapters on LiteRT's `CompiledModel` share."""

import math
from typing import Any

import numpy as np

from harness.model import Array
from harness.native.arena import UNWRITTEN


def new_buffers(compiled: Any) -> tuple[Any, Any]:
    """For the inputs and for the outputs. The latter are filled, so that one left unwritten is wrong."""
    inputs, outputs = compiled.create_input_buffers(0), compiled.create_output_buffers(0)
    for buffer in outputs:
        details = buffer.get_tensor_details()
        if size := math.prod(details["shape"]) * np.dtype(details["dtype"]).itemsize:
            buffer.write(np.full(size, UNWRITTEN, np.uint8))
    return inputs, outputs


def read_buffer(buffer: Any) -> Array:
    """As bytes, since a buffer has no int16."""
    details = buffer.get_tensor_details()
    dtype, shape = np.dtype(details["dtype"]), details["shape"]
    return buffer.read(math.prod(shape) * dtype.itemsize, np.uint8).view(dtype).reshape(shape)


def last_line(error: Exception) -> str:
    """The others are places in LiteRT's source."""
    return " ".join(str(error).rpartition("└")[2].split())
