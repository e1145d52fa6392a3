"""The fixtures that the project's own tests share. Those for users, such as `check_op`, are the plugin's."""

import pytest
from running import backend_or_skip

import harness


@pytest.fixture(params=["CpuRef", "CpuAcc", "GpuAcc", "CudaOnHost"])
def backend(request):
    """Each of our backends in turn. A file that wants fewer has a fixture of its own."""
    return backend_or_skip(request.param)


@pytest.fixture(scope="module")
def litert():
    """LiteRT's reference kernels, as a second opinion."""
    return harness.get_backend("LiteRtRef")


@pytest.fixture
def in_an_empty_folder(tmp_path, monkeypatch):
    """Makes `tmp_path` the current folder, and puts the user's cache folder inside it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
