"""CpuAcc: vectorized kernels compiled by numba."""

from harness.backends import bidirectional, complex_numbers, control_flow, suppression, variables
from harness.backends.cpu_acc.backend import CpuAcc
from harness.discovery import import_all

__all__ = ["CpuAcc"]

bidirectional.add_to(CpuAcc)
complex_numbers.add_to(CpuAcc)
control_flow.add_to(CpuAcc)
suppression.add_to(CpuAcc)
variables.add_to(CpuAcc)
import_all(f"{__name__}.kernels")
CpuAcc.own_entries = frozenset(id(entry) for entries in CpuAcc._entries.values() for entry in entries)
