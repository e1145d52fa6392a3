import pytest
from running import backend_or_skip


@pytest.fixture(params=["CpuRef", "CpuAcc", "GpuAcc", "CudaOnHost"])
def backend(request):
    """Each of ours. A file that wants fewer has a fixture of its own."""
    return backend_or_skip(request.param)
