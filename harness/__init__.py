"""A conformance harness for TFLite/LiteRT delegates.

Each public name loads on first use, so that the command starts quickly.
PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from harness.backends.interpreter.streams import native_output as native_output
    from harness.bridge import as_delegate as as_delegate
    from harness.delegate import Backend as Backend
    from harness.delegate import KernelBackend as KernelBackend
    from harness.delegate import Session as Session
    from harness.delegate.model_io import model_io as model_io
    from harness.errors import BackendCrashed as BackendCrashed
    from harness.errors import InvalidInput as InvalidInput
    from harness.errors import InvalidModel as InvalidModel
    from harness.errors import Unavailable as Unavailable
    from harness.errors import Unsupported as Unsupported
    from harness.errors import UsageError as UsageError
    from harness.frameworks.onnx import from_onnx as from_onnx
    from harness.model import Operation as Operation
    from harness.ops import find_activation as find_activation
    from harness.runner.isolated import get_backend as get_backend

_HOMES = {
    "Backend": "delegate",
    "BackendCrashed": "errors",
    "InvalidInput": "errors",
    "InvalidModel": "errors",
    "KernelBackend": "delegate",
    "Operation": "model",
    "Session": "delegate",
    "Unavailable": "errors",
    "Unsupported": "errors",
    "UsageError": "errors",
    "as_delegate": "bridge",
    "find_activation": "ops",
    "from_onnx": "frameworks.onnx",
    "get_backend": "runner.isolated",
    "model_io": "delegate.model_io",
    "native_output": "backends.interpreter.streams",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(import_module(f"harness.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
