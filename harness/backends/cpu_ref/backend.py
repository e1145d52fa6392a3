"""The backend class, apart from its kernels so that they can import it."""

import numpy as np

from harness.delegate import KernelBackend


class CpuRef(KernelBackend):
    """numpy, written to be read. Floats are computed in float64 and rounded once."""

    name = "CpuRef"
    profile = "strict"

    def versions(self) -> dict[str, str]:
        return {"numpy": np.__version__}
