"""Registers StableHLO's operators, whose numpy kernels CpuAcc shares."""

from harness.backends import stablehlo
from harness.backends.cpu_ref.backend import CpuRef

stablehlo.add_to(CpuRef)
