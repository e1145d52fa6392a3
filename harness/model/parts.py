"""Views complex numbers as pairs of real ones, so that code for floats serves them too."""

import numpy as np

from harness.model.graph import Array


def parts(values: Array) -> Array:
    """Gives complex values a last axis with the real and the imaginary part. Others stay as they are."""
    return np.stack([values.real, values.imag], -1) if values.dtype.kind == "c" else values


def joined(pairs: Array) -> Array:
    """Undoes `parts`. Unlike `a + 1j * b`, it keeps an infinity or a NaN to its own part."""
    dtype = np.result_type(pairs.dtype, np.complex64)
    return np.ascontiguousarray(pairs, np.finfo(dtype).dtype).view(dtype)[..., 0]
