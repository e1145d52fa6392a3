"""Creates interpreters with the package `tflite_micro`, and works around the faults of its Python wrapper."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from harness.errors import Unavailable, one_line
from harness.native.arena import UNWRITTEN

_M_PERTURB = -6  # glibc's option of `mallopt`: new memory is filled with the complement of this byte


def import_package() -> Any:
    try:
        import tflite_micro
    except ImportError as error:
        raise Unavailable(f"{one_line(error)}; install tflite-delegate-harness[micro]") from None
    return tflite_micro


def create_interpreter(model: bytes, arena_size: int, variables: int) -> Any | None:
    """Returns an interpreter with room for so many resource variables, or None if it refuses the model."""
    runtime = import_package().runtime
    # The wrapper counts variables by name, and so has too few if two containers hold the same name.
    with patch.object(runtime, "count_resource_variables", lambda _: variables), _filling_new_memory():
        references = sys.getrefcount(model)
        try:
            return runtime.Interpreter.from_bytes(model, arena_size=arena_size)
        except RuntimeError:
            pass
        # A failed constructor keeps its reference to the model, which would never be freed.
        if sys.getrefcount(model) == references + 1:
            ctypes.pythonapi.Py_DecRef(ctypes.py_object(model))
        return None


@contextmanager
def _filling_new_memory() -> Iterator[None]:
    """The wrapper allocates the arena and does not clear it, so it could hold an earlier right answer."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda option, value: 0)
    mallopt(_M_PERTURB, UNWRITTEN ^ 0xFF)
    try:
        yield
    finally:
        mallopt(_M_PERTURB, 0)
