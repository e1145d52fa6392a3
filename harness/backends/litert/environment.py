"""Finds the Python environment in which a runtime lives."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from harness.backends.interpreter.engine import Engine, Setup
from harness.backends.interpreter.remote import RemoteEngine
from harness.backends.interpreter.runtimes import TFLITE_RUNTIME, Runtime
from harness.errors import Unavailable, UsageError

VARIABLE = "HARNESS_TFLITE_RUNTIME_PYTHON"


def engine_for(setup: Setup, python: object) -> Engine | RemoteEngine:
    """`python` is the user's option."""
    if python is None:
        found = python_for(setup.runtime)
    elif not (found := _executable(str(python))):
        raise UsageError(f"the option python must name a Python executable, and {python!r} is none")
    return RemoteEngine(setup, found) if found else Engine(setup)


def python_for(runtime: Runtime) -> str | None:
    """None means this one."""
    if runtime != TFLITE_RUNTIME:
        return None
    if named := os.environ.get(VARIABLE):
        if not (found := _executable(named)):
            raise Unavailable(f"{VARIABLE} must name a Python executable, and {named!r} is none")
        return found
    if find_spec("tflite_runtime"):
        return None
    if found := _executable(f"{sys.prefix}/tflite-runtime/bin/python"):  # where `make test-interop` puts it
        return found
    raise Unavailable(
        f"pip install {TFLITE_RUNTIME.install} in a Python 3.11 environment of its own, "
        f"and set {VARIABLE} to its python"
    )


def _executable(name: str) -> str | None:
    """Links stay as they are: an environment's python is a link out of it."""
    found = shutil.which(os.path.expanduser(name))  # noqa: PTH111 - leaves an unknown ~name as it is
    return found and str(Path(found).absolute())
