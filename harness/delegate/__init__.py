"""The Backend contract, and the layer that turns a table of kernels into a backend."""

from harness.delegate.backend import Backend, Session
from harness.delegate.kernel_backend import KernelBackend
from harness.delegate.kernels import Kernel

__all__ = ["Backend", "Kernel", "KernelBackend", "Session"]
