"""CpuRef: numpy, written to be read."""

from harness.backends import bidirectional, complex_numbers, control_flow, suppression, variables
from harness.backends.cpu_ref.backend import CpuRef
from harness.discovery import import_all

__all__ = ["CpuRef"]

bidirectional.add_to(CpuRef)
complex_numbers.add_to(CpuRef)
control_flow.add_to(CpuRef)
suppression.add_to(CpuRef)
variables.add_to(CpuRef)
import_all(__name__)
