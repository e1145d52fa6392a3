"""Sizes the arena, which is the one block of memory that TFLite Micro works in."""

from collections.abc import Sequence

from harness.errors import UsageError
from harness.model import Graph, Tensor
from harness.model.memory import size_in_bytes

LARGEST = (1 << 31) - 1  # the memory planner's offsets are of type int
SPARE = 1 << 18

_PER_NODE = 4096  # a kernel's own data, such as a lookup table
_PER_TENSOR = 512
_PER_CHANNEL = 16  # a multiplier, a shift and a zero point
_MOST_CHANNELS = 1 << 16


def checked_size(size: object) -> int | None:
    if size is None or (type(size) is int and size >= 1):
        return size
    raise UsageError(f"the option arena_size must be a whole number of bytes from 1 up, not {size!r}")


def ample_size(subgraphs: Sequence[Graph]) -> int:
    """Returns a size that holds all that the kernels allocate, since many crash if they get no memory.

    It may still lack room for scratch buffers. The planner allocates those, and says how much is missing.
    """
    return SPARE + sum(_PER_NODE * len(each.nodes) + sum(map(_room, each.tensors)) for each in subgraphs)


def _room(tensor: Tensor) -> int:
    """Constants count too, because some kernels keep a transposed copy."""
    channels = 0
    if tensor.quantization:
        channels = max(len(tensor.quantization.scales), min(max(tensor.shape, default=0), _MOST_CHANNELS))
    return _PER_TENSOR + _PER_CHANNEL * channels + max(0, size_in_bytes(tensor.shape, tensor.dtype))
