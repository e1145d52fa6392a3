"""The start of a replay in native code: it checks the inputs, allocates the outputs and notes their places.

A large kernel leaves none of the interpreter in the caches, so in Python this took a tenth of its time.
The code uses CPython's stable interface, and the fields of an array that numpy's C interface fixes.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from harness.backends.cpu_acc.jit.argument_packing import DATA
from harness.backends.cpu_acc.jit.compiler import compile_method, source
from harness.backends.cpu_acc.jit.methods import Method
from harness.backends.cpu_acc.jit.primitives import call, i32, i64, scalar, set_word, word_at
from harness.model import Array, Shape

Form = tuple[Shape, np.dtype[Any]]

_TYPE = object.__basicsize__ - 8
_RANK, _LENGTHS, _DTYPE, _FLAGS = (DATA + 8 * field for field in (1, 2, 5, 6))
_C_ORDER_AND_ALIGNED = 0x101
_EQUAL = 2  # for PyObject_RichCompareBool


class _Python(NamedTuple):
    """The addresses of objects, and of the functions with these names."""

    none: int
    list: int
    tuple: int
    empty: int
    Py_DecRef: int
    Py_IncRef: int
    PyErr_NoMemory: int
    PyEval_RestoreThread: int
    PyEval_SaveThread: int
    PyList_Append: int
    PyList_GetItem: int
    PyList_Size: int
    PyObject_CallObject: int
    PyObject_RichCompareBool: int
    PySequence_List: int


_OBJECTS = None, list, tuple, np.empty
_PYTHON = _Python(
    *map(id, _OBJECTS),
    *(
        ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0
        for name in _Python._fields[len(_OBJECTS) :]
    ),
)


@scalar
def _is_like(x: int, pattern: int, py: _Python) -> bool:
    if word_at(x + _TYPE) != word_at(pattern + _TYPE):
        return False
    rank = i32(word_at(pattern + _RANK))
    if i32(word_at(x + _RANK)) != rank or ~word_at(x + _FLAGS) & _C_ORDER_AND_ALIGNED:
        return False
    for axis in range(rank):
        if word_at(word_at(x + _LENGTHS) + 8 * axis) != word_at(word_at(pattern + _LENGTHS) + 8 * axis):
            return False
    dtypes = word_at(x + _DTYPE), word_at(pattern + _DTYPE)
    return bool(i32(call(py.PyObject_RichCompareBool, dtypes[0], dtypes[1], i64(_EQUAL))) == 1)


@scalar
def _declined(py: _Python, arrays: int) -> int:
    call(py.Py_DecRef, arrays)
    call(py.Py_IncRef, py.none)
    return py.none


@cache
def _method() -> Method:
    def enter(given: int, py: _Python, patterns: Array, forms: Array, patches: Array, first: Any) -> int:
        """Returns a new reference, or 0 with an exception set."""
        if word_at(given + _TYPE) != py.list and word_at(given + _TYPE) != py.tuple:
            return _declined(py, i64(0))
        arrays: int = call(py.PySequence_List, given)  # a copy, which no other thread can empty
        if not arrays:
            return 0
        if call(py.PyList_Size, arrays) != len(patterns):
            return _declined(py, arrays)
        for at in range(len(patterns)):
            if not _is_like(call(py.PyList_GetItem, arrays, at), patterns[at], py):
                return _declined(py, arrays)
        for form in forms:
            y = call(py.PyObject_CallObject, py.empty, form)
            is_kept = y != 0 and i32(call(py.PyList_Append, arrays, y)) == 0
            call(py.Py_DecRef, y)
            if not is_kept:
                call(py.Py_DecRef, arrays)
                return 0
        for at in range(len(patches)):
            data = word_at(call(py.PyList_GetItem, arrays, patches[at, 1]) + DATA)
            set_word(patches[at, 0], data + patches[at, 2])
        entry, words, units = first
        if entry:
            thread = call(py.PyEval_SaveThread)
            is_done = call(entry, words, i64(0), units)
            call(py.PyEval_RestoreThread, thread)
            if not is_done:
                call(py.Py_DecRef, arrays)
                call(py.PyErr_NoMemory)
                return 0
        return arrays

    int64 = np.dtype(np.int64)
    arrays = source(int64), source(int64), source(int64, 2)
    return compile_method(enter, "native_entry", numba.typeof(_PYTHON), *arrays, numba.typeof((0, 0, 0)))


def native_entry(
    inputs: Sequence[Form],
    outputs: Sequence[Form],
    patches: Sequence[tuple[int, int, int]],
    first: tuple[int, int, int] | None,
) -> Callable[[Any], list[Array] | None]:
    """A function from the inputs to them and new outputs. It gives None, and does nothing, unless they are
    a list or tuple of plain arrays in C order, of just these forms.

    A patch is the address of a word, the place of an array in that list, and an offset to add to the array's
    address. Then it calls `first`, a `Program.alone`. The caller keeps both of these alive.
    """
    patterns = tuple(np.broadcast_to(np.zeros((), dtype), shape) for shape, dtype in inputs)
    objects = patterns, tuple(outputs)
    ids = (np.array([*map(id, each)], np.int64) for each in objects)
    table = np.array(patches, np.int64).reshape(-1, 3)
    return _method().bound(_PYTHON, *ids, table, first or (0, 0, 0), keeping=objects)
