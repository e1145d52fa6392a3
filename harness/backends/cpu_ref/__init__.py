"""CpuRef: numpy, written to be read."""

from harness.backends.cpu_ref.backend import CpuRef
from harness.discovery import import_all

__all__ = ["CpuRef"]

import_all(__name__)
