"""Fourier transforms, complex arithmetic and non-maximum suppression, with every step rounded."""

from functools import partial

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.model.parts import joined, parts
from harness.ops.detection import DETECTION_POST_PROCESS
from mutation.entries import variant
from mutation.shared import selection
from mutation.shared.fourier import by_butterflies, by_matrix


def _magnitude(dtype, node, z):
    """It scales by the larger part, so that no square overflows."""
    small, large = np.moveaxis(np.sort(np.abs(parts(z)).astype(dtype)), -1, 0)
    return np.asarray(large * np.sqrt(1 + np.where(large == small, 1, small / large) ** 2), np.float32)


def _product(dtype, node, a, b):
    (p, q), (r, s) = (np.moveaxis(parts(z).astype(dtype), -1, 0) for z in (a, b))
    return joined(np.stack([p * r - q * s, p * s + q * r], -1).astype(np.float32))


def _computes_in(dtype, backend):
    backend.kernel("RFFT2D")(lambda node, x, lengths: by_butterflies(x, lengths, dtype))
    backend.kernel("COMPLEX_ABS", "complex64")(partial(_magnitude, dtype))
    backend.kernel("MUL", "complex64")(partial(_product, dtype))
    backend.kernel(("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"))(
        partial(selection.suppress, dtype=dtype)
    )
    backend.kernel(DETECTION_POST_PROCESS.name, DETECTION_POST_PROCESS.types)(
        partial(selection.detect, dtype=dtype)
    )


@variant()
class SignalsInFloat32(CpuRef):
    """It has a radix-2 FFT, takes the last of equal scores, and leaves NaN behind its detections."""


@variant(profile="fp16")
class SignalsInHalves(CpuRef):
    """It does the same in half precision."""


@variant()
class PlainDft(CpuRef):
    """RFFT2D is two matrix products."""


@variant(profile="fp16")
class PlainDftInHalves(CpuRef):
    """It does the same in half precision."""


_computes_in(np.float32, SignalsInFloat32)
_computes_in(np.float16, SignalsInHalves)
PlainDft.kernel("RFFT2D")(lambda node, x, lengths: by_matrix(x, lengths, np.float32))
PlainDftInHalves.kernel("RFFT2D")(lambda node, x, lengths: by_matrix(x, lengths, np.float16))
