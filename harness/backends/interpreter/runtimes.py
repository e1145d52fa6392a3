"""The three packages that have TFLite's interpreter."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from harness.errors import Unavailable, cause_in, one_line

# By whose kernels run. XNNPACK is the delegate that the plain resolver brings along.
RESOLVERS = {
    "optimized": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "reference": "BUILTIN_REF",
    "xnnpack": "BUILTIN",
}


@dataclass(frozen=True)
class Runtime:
    package: str
    module: str  # the one with `Interpreter` and `OpResolverType`
    install: str  # what to give pip
    needs_numpy_1: bool = False

    def load(self) -> Any:
        if self.needs_numpy_1 and not np.__version__.startswith("1."):
            raise Unavailable(f"{self.package} needs numpy 1, not {np.__version__}")
        try:
            return import_module(self.module)
        except ImportError as error:
            cause = f"cannot import {self.package} ({one_line(error)})"
            raise Unavailable(f"{cause}; pip install {self.install}") from None

    def versions(self) -> dict[str, str]:
        self.load()
        return {self.package: import_module(self.module.partition(".")[0]).__version__}

    def interpreter(self, model: bytes, kernels: str, threads: int = 1) -> Any:
        """With no tensors allocated, so no kernel has seen the model yet."""
        module = self.load()
        resolver = module.OpResolverType[RESOLVERS[kernels]]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # TensorFlow announces the end of its interpreter for each one
            return module.Interpreter(
                model_content=model, num_threads=threads, experimental_op_resolver_type=resolver
            )


LITERT = Runtime("ai-edge-litert", "ai_edge_litert.interpreter", "ai-edge-litert")
TENSORFLOW = Runtime(
    "tensorflow", "tensorflow.lite.python.interpreter", "'tflite-delegate-harness[tensorflow]'"
)
TFLITE_RUNTIME = Runtime(
    "tflite-runtime", "tflite_runtime.interpreter", "tflite-runtime 'numpy<2'", needs_numpy_1=True
)
RUNTIMES = {"LiteRt": LITERT, "TensorFlow": TENSORFLOW, "TfliteRuntime": TFLITE_RUNTIME}


@contextmanager
def starting(python: str) -> Iterator[None]:
    """Raises Unavailable if the enclosed call cannot start `python`, or cannot import a runtime in it."""
    try:
        yield
    except OSError as error:
        raise Unavailable(f"cannot run {python!r}: {str(error.strerror or error).lower()}") from None
    except Exception as error:
        first, last = cause_in(str(error)), str(error).rpartition("\n")[2]  # a traceback ends with its cause
        raise Unavailable(f"in {python!r}: {first if 'died of' in first else last}") from None
