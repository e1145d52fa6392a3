"""The backends and their options."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from harness.backends.interpreter.engine import Engine, Setup
from harness.backends.interpreter.runtimes import LITERT, RESOLVERS, RUNTIMES, TENSORFLOW, TFLITE_RUNTIME
from harness.backends.litert.environment import engine_for
from harness.backends.litert.session import CheckedSession, Loaded
from harness.delegate import Backend
from harness.delegate.backend import switch, thread_count
from harness.errors import resolve_name


class _Engine(Protocol):
    versions: dict[str, str]

    def load(self, model: bytes) -> Loaded: ...


class _Adapter(Backend):
    def __init__(self, engine: _Engine) -> None:
        self._engine = engine

    def load(self, model: bytes) -> CheckedSession:
        return CheckedSession(self._engine.load(bytes(model)))

    def versions(self) -> dict[str, str]:
        return self._engine.versions


class LiteRtRef(_Adapter):
    """LiteRT's reference kernels: a second opinion on the expectations."""

    name = "LiteRtRef"

    def __init__(self, threads: int = 1) -> None:
        super().__init__(Engine(Setup(LITERT, "reference", thread_count(threads))))


class LiteRtCpu(_Adapter):
    """LiteRT's optimized kernels, with no delegate."""

    name = "LiteRtCpu"

    def __init__(self, threads: int = 1) -> None:
        super().__init__(Engine(Setup(LITERT, "optimized", thread_count(threads))))


class Xnnpack(_Adapter):
    """LiteRT's default delegate. With `fp16` it computes float32 tensors in half precision."""

    name = "Xnnpack"

    def __init__(self, threads: int = 1, fp16: bool = False) -> None:
        engine = Engine(Setup(LITERT, "xnnpack", thread_count(threads)))
        if switch("fp16", fp16):
            from harness.backends.litert.half import HalfEngine  # it loads more of LiteRT

            self.profile = "fp16"
            super().__init__(HalfEngine(engine, threads))
        else:
            super().__init__(engine)


class TensorFlow(_Adapter):
    """`tf.lite.Interpreter`."""

    name = "TensorFlow"

    def __init__(self, threads: int = 1, kernels: str = "optimized") -> None:
        super().__init__(Engine(Setup(TENSORFLOW, _kernels(kernels), thread_count(threads))))


class TfliteRuntime(_Adapter):
    """The package tflite-runtime, here or in the environment of `python`."""

    name = "TfliteRuntime"

    def __init__(self, threads: int = 1, kernels: str = "optimized", python: str | None = None) -> None:
        super().__init__(engine_for(Setup(TFLITE_RUNTIME, _kernels(kernels), thread_count(threads)), python))


class ExternalDelegate(_Adapter):
    """A library with `tflite_plugin_create_delegate` or `TFL_TheStableDelegate`, and no other delegate."""

    name = "ExternalDelegate"

    def __init__(
        self,
        library: str,
        delegate_options: Mapping[str, str] | Iterable[tuple[str, str]] = (),
        interpreter: str = "LiteRt",
        threads: int = 1,
        python: str | None = None,
    ) -> None:
        runtime = RUNTIMES[resolve_name("interpreter", str(interpreter), RUNTIMES)]
        options = tuple((str(key), str(value)) for key, value in dict(delegate_options).items())
        setup = Setup(runtime, "optimized", thread_count(threads), str(library), options)
        super().__init__(engine_for(setup, python))


def _kernels(name: object) -> str:
    return resolve_name("value of the option kernels", str(name), RESOLVERS)
