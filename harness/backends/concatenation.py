"""CONCATENATION: a backend's own kernels rescale its inputs and activate its output."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from harness.backends import fused, movement
from harness.delegate import Kernel, KernelBackend
from harness.delegate.kernels import ANY_TYPE
from harness.model import Operation, Tensor
from harness.ops.builder import operation
from harness.ops.shared.movement_operands import is_rescaled

_SATURATING = np.float32(512)  # from this gain on, one step of the input is beyond any uint8 output


class Rescaling(NamedTuple):
    """round(x * gain + bias) + zero_point, which TFLite computes in float32 with ties away from 0."""

    gain: np.float32
    bias: np.float32
    zero_point: np.float32


def _rescaling(source: Tensor, output: Tensor) -> Rescaling:
    with np.errstate(all="ignore"):
        gain = min(np.float32(source.scale) * (np.float32(1) / np.float32(output.scale)), _SATURATING)
    return Rescaling(gain, np.float32(-source.zero_point) * gain, np.float32(output.zero_point))


def add_to(owner: type[KernelBackend], rescaler: Callable[[Any, Rescaling], Kernel]) -> None:
    """`rescaler(backend, rescaling)` makes the kernel for one input."""

    @owner.prepare("CONCATENATION", ANY_TYPE)
    def prepare(backend: KernelBackend, node: Operation) -> Kernel:
        join, y, name = movement.prepare(backend, node), node.output, fused.activation(node)
        rescales = [
            rescaler(backend, _rescaling(source, y)) if is_rescaled(source, node) else None
            for source in node.inputs
        ]
        activate = None if name == "NONE" else backend._kernel_for(operation(name, [y], [y], {}))

        def kernel(*xs: Any) -> Any:
            joined = join(*(rescale(x) if rescale else x for x, rescale in zip(xs, rescales, strict=True)))
            return activate(joined) if activate else joined

        return kernel
