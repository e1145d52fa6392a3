"""CpuRef: numpy, written to be read."""

from harness.backends.cpu_ref import arithmetic, unary  # noqa: F401 - importing them adds their kernels
from harness.backends.cpu_ref.backend import CpuRef

__all__ = ["CpuRef"]
