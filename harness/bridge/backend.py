"""The backend that takes the suites through an interpreter and `as_delegate`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from harness.backends import registry
from harness.backends.interpreter import library
from harness.backends.interpreter.delegated import ExternalDriver
from harness.backends.interpreter.driver import REFUSALS, Arrays, Shapes, words
from harness.backends.interpreter.probe import PrepareProbe
from harness.backends.interpreter.remote import RemoteLoader
from harness.backends.interpreter.runtimes import RUNTIMES, Runtime
from harness.backends.litert.environment import python_for
from harness.backends.litert.session import CheckedSession
from harness.bridge.delegate import Delegate, as_delegate
from harness.delegate import Backend
from harness.errors import Unsupported, UsageError, resolve_name
from harness.model import Array
from harness.native.layout import check_layout

_DECLINED = re.compile(r": Unsupported: (.*?)(?: Node number|$)")


class AsDelegate(Backend):
    """Another backend, as a delegate in a real interpreter. The execution plan says which nodes it ran."""

    name = "AsDelegate"

    def __init__(self, backend: str = "CpuAcc", interpreter: str = "LiteRt") -> None:
        runtime = RUNTIMES[resolve_name("interpreter", str(interpreter), RUNTIMES)]
        if registry.find(str(backend)).name == self.name:
            raise UsageError("the option backend of AsDelegate must name another backend")
        start = partial(_Host, str(backend), runtime)
        python = python_for(runtime)
        host = self._host = RemoteLoader(start, runtime, python) if python else start()
        self._versions: dict[str, str]
        self.profile, self._versions = (
            host.ask(_Host.describe) if isinstance(host, RemoteLoader) else host.describe()
        )

    def load(self, model: bytes) -> CheckedSession:
        return CheckedSession(self._host.load(bytes(model)))

    def versions(self) -> dict[str, str]:
        return self._versions


class _AsExternal(library.NativeDelegate):
    def __init__(self, delegate: Delegate) -> None:
        self._delegate, self.pointer = delegate, delegate._get_native_delegate_pointer()
        self.errno = lambda: 0

    def __del__(self) -> None:
        """No library made it, so none destroys it."""


@contextmanager
def _declining(prefix: str = "") -> Iterator[None]:
    """The interpreter has only one kind of error, but a backend may decline a resize or its first run."""
    try:
        yield
    except RuntimeError as error:
        if declined := _DECLINED.search(str(error)):
            raise Unsupported(prefix + declined[1]) from None
        raise


class _Driver(ExternalDriver):
    def run(self, arrays: Arrays) -> list[Array]:
        with _declining():
            return super().run(arrays)

    def _prepare(self, shapes: Shapes | None) -> None:
        with _declining("" if shapes is None else "cannot resize: "):
            super()._prepare(shapes)


class _Host:
    """Loads models with the backend as their delegate, in the process that holds the runtime."""

    def __init__(self, backend: str, runtime: Runtime) -> None:
        check_layout(runtime.load().Interpreter)
        self._runtime, self._delegate = runtime, as_delegate(backend)
        self._probe = PrepareProbe(runtime)

    def describe(self) -> tuple[str, dict[str, str]]:
        backend = self._delegate.backend
        versions = {**getattr(backend, "versions", dict)(), **self._runtime.versions()}
        return getattr(backend, "profile", Backend.profile), versions

    def load(self, model: bytes) -> _Driver:
        try:
            interpreter = self._runtime.interpreter(model, "optimized")
        except REFUSALS as error:
            raise Unsupported(words(error)) from None
        try:
            return _Driver(interpreter, partial(self._probe, model), _AsExternal(self._delegate))
        except Unsupported as reason:
            raise Unsupported("; ".join([str(reason), *self._delegate.declined])) from None
