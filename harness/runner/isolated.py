"""`get_backend`, and the proxy that it returns for a backend that valid models can abort."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from harness.backends import registry
from harness.backends.registry import BackendSpec
from harness.delegate import Backend
from harness.process.remote import Remote, RemoteSession


def get_backend(name: str, /, **options: Any) -> Backend:
    """The backend with this name, in any letter case, or `module:Class`. The keywords are its options.

    Raises UsageError for an unknown name or option, and Unavailable if it cannot run here.
    """
    spec = registry.find(name)
    return IsolatedBackend(spec, options) if spec.aborts else registry.create(spec, options)


class IsolatedBackend(Backend):
    """Where the backend's process dies, this raises BackendCrashed. The next `load` starts a new one."""

    def __init__(self, spec: BackendSpec, options: Mapping[str, Any]) -> None:
        self.name = spec.name
        self._remote = Remote(partial(registry.create, spec, options))
        self.profile, self.static_shapes, self._versions = self._remote.ask(_description)

    def versions(self) -> dict[str, str]:
        return self._versions

    def load(self, model: bytes) -> RemoteSession:
        return RemoteSession(self._remote, model)


def _description(backend: Backend) -> tuple[str, bool, dict[str, str]]:
    return backend.profile, backend.static_shapes, backend.versions()
