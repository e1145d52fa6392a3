"""The kernels of the operators. Each module registers its own with CpuAcc when it is imported."""
