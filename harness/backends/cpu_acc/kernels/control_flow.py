"""IF and WHILE."""

from harness.backends import control_flow
from harness.backends.cpu_acc.backend import CpuAcc

control_flow.add_to(CpuAcc)
