"""Compiled functions as Python's own built-in ones, whose calls cost far less than those of ctypes."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int, c_void_p, py_object
from typing import Any

from harness.backends.cpu_acc.jit.argument_packing import packer

WORDS = bytes.__basicsize__ - 1  # where the content of a bytes object starts
_ONE_ARGUMENT = 8  # METH_O


class _Definition(ctypes.Structure):
    """PyMethodDef"""

    _fields_ = (("name", c_char_p), ("entry", c_void_p), ("flags", c_int), ("doc", c_char_p))


class _Self(bytes):
    """A function's words, and what their addresses point to."""

    kept: Any


_built_in = ctypes.PYFUNCTYPE(py_object, c_void_p, py_object, c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


class Method:
    def __init__(self, compiled: Any, parameters: Sequence[Any]) -> None:
        self._compiled, self._pack = compiled, packer(parameters)
        self._definition = _Definition(b"compiled", compiled.address, _ONE_ARGUMENT)
        # CPython reads the definition until the last function is freed, which may be as it shuts down.
        ctypes.pythonapi["Py_IncRef"](py_object(self))

    def bound(self, *arguments: Any, keeping: Any) -> Callable[[Any], Any]:
        """A function of one object, which comes before these arguments. `keeping` lives as long as it."""
        own = _Self(self._pack(arguments)[0])
        own.kept = arguments, keeping
        function: Callable[[Any], Any] = _built_in(ctypes.addressof(self._definition), own, None)
        return function
