"""The kernels that compute with complex numbers, for the backends whose arrays are numpy's."""

import numpy as np

from harness.delegate import KernelBackend
from harness.model import Array, Operation


def rfft2d(node: Operation, x: Array, lengths: Array) -> Array:
    height, width = lengths.tolist()
    padded = np.zeros((*x.shape[:-2], height, width))
    padded[..., : x.shape[-2], : x.shape[-1]] = x[..., :height, :width]
    return np.fft.rfft2(padded).astype(np.complex64, order="C")


def multiply(node: Operation, a: Array, b: Array) -> Array:
    return np.asarray(a.astype(np.complex128) * b, np.complex64)


def add_to(backend: type[KernelBackend]) -> None:
    """What is rounded is computed in float64."""
    backend.kernel("RFFT2D")(rfft2d)
    backend.kernel("MUL", "complex64")(multiply)
    backend.kernel("REAL", "complex64")(lambda node, z: z.real.copy())
    backend.kernel("IMAG", "complex64")(lambda node, z: z.imag.copy())
    backend.kernel("COMPLEX_ABS", "complex64")(
        lambda node, z: abs(z.astype(np.complex128)).astype(np.float32)
    )
