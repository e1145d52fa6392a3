"""CpuRef: numpy, written to be read."""

from harness.backends import control_flow
from harness.backends.cpu_ref.backend import CpuRef
from harness.discovery import import_all

__all__ = ["CpuRef"]

control_flow.add_to(CpuRef)
import_all(__name__)
