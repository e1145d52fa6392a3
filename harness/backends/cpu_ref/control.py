"""IF and WHILE."""

from harness.backends import control_flow
from harness.backends.cpu_ref.backend import CpuRef

control_flow.add_to(CpuRef)
