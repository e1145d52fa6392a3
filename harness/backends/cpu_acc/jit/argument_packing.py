"""Packs a loop's arguments into 64-bit words, so that Python and native code call every loop in one way.

A number takes one word, an array its address and then its shape, and a tuple the words of its members.
"""

import ctypes
import struct
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, TypeAlias

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

from harness.model import Array

ADDRESS = types.voidptr  # as a parameter: any array, of which the loop gets the address as an integer
REST = types.Opaque("rest")  # as the last parameter: the address of whatever words follow

Pointers: TypeAlias = list[tuple[int, Array]]  # each array among the arguments, and the word of its address
_Packer: TypeAlias = Callable[[Any, list[Any], Pointers], None]

_DATA = object.__basicsize__  # where an array keeps its address: the first field in numpy's C interface
_word_at = ctypes.c_int64.from_address


def _address_reader() -> Callable[[Array], int]:
    """Returns a function that gives `array.ctypes.data`, if possible faster, by reading numpy's field."""

    def read_field(array: Array) -> int:
        return _word_at(id(array) + _DATA).value

    view = np.zeros(2)[1:]
    return read_field if read_field(view) == view.ctypes.data else lambda array: array.ctypes.data


address = _address_reader()


def source(dtype: np.dtype[Any], ndim: int = 1) -> Any:
    """Returns the numba type of an array that a loop only reads. Writable arrays fit it too."""
    return types.Array(numba.from_dtype(dtype), ndim, "C", readonly=True)


def target(dtype: np.dtype[Any], ndim: int = 1) -> Any:
    return types.Array(numba.from_dtype(dtype), ndim, "C")


def _array_packer(kind: Any) -> _Packer:
    dtype, ndim, written = as_dtype(kind.dtype), kind.ndim, kind.mutable

    def pack(array: Array, words: list[Any], pointers: Pointers) -> None:
        flags = array.flags
        if array.dtype != dtype or array.ndim != ndim or not flags.c_contiguous or written > flags.writeable:
            raise TypeError(f"a loop takes {kind}, not {numba.typeof(array)}")
        _pack_address(array, words, pointers)
        words += array.shape

    return pack


def _pack_address(array: Array, words: list[Any], pointers: Pointers) -> None:
    pointers.append((len(words), array))
    words.append(address(array))


def _packer(kind: Any) -> tuple[str, _Packer]:
    """Returns the `struct` format of a parameter's words, and a function that appends them to a list."""
    if kind == ADDRESS:
        return "q", _pack_address
    if isinstance(kind, types.Array):
        return "q" * (1 + kind.ndim), _array_packer(kind)
    if isinstance(kind, types.Float | types.Integer):
        return "d" if isinstance(kind, types.Float) else "q", lambda value, words, _: words.append(value)
    if isinstance(kind, types.Boolean):
        return "q", lambda value, words, _: words.append(bool(value))
    if kind in (types.none, REST):
        return "", lambda *_: None
    members = [_packer(each) for each in kind]
    layout = "".join(layout for layout, _ in members)
    if all(isinstance(each, types.Float | types.Integer) for each in kind):
        return layout, lambda values, words, _: words.extend(values)

    def pack(values: Any, words: list[Any], pointers: Pointers) -> None:
        for value, (_, pack_member) in zip(values, members, strict=True):
            pack_member(value, words, pointers)

    return layout, pack


def packer(parameters: Sequence[Any]) -> Callable[[Sequence[Any]], tuple[bytes, Pointers]]:
    layout, pack_all = _packer(tuple(parameters))
    to_bytes = struct.Struct(layout).pack

    def pack(arguments: Sequence[Any]) -> tuple[bytes, Pointers]:
        words: list[Any] = []
        pointers: Pointers = []
        pack_all(arguments, words, pointers)
        return to_bytes(*words), pointers

    return pack


def word_count(parameters: Sequence[Any]) -> int:
    return len(_packer(tuple(parameters))[0])


def numba_type(kind: Any) -> Any:
    return types.int64 if kind in (ADDRESS, REST) else kind


def _unpacked(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if kind == types.none:
        return context.get_dummy_value()
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_unpacked(context, builder, each, words) for each in kind])
    if isinstance(kind, types.Float):
        wide = builder.bitcast(next(words), context.get_value_type(types.float64))
        return context.cast(builder, wide, types.float64, kind)
    if not isinstance(kind, types.Array):
        return context.cast(builder, next(words), types.int64, kind)
    array = context.make_array(kind)(context, builder)
    data, shape = builder.inttoptr(next(words), array.data.type), [next(words) for _ in range(kind.ndim)]
    strides = [cgutils.intp_t(as_dtype(kind.dtype).itemsize)]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    return populate_array(array, data, shape, strides, strides[-1], meminfo=None)._getvalue()


def unpack(context: Any, builder: Any, parameters: Sequence[Any], at: Any) -> list[Any]:
    """Emits the code that reads a loop's arguments from the words at the address `at`."""
    first = builder.inttoptr(at, cgutils.intp_t.as_pointer())
    words = (builder.load(builder.gep(first, [cgutils.intp_t(word)]), align=1) for word in count())
    return [
        builder.add(at, cgutils.intp_t(8 * word_count(parameters)))
        if each == REST
        else _unpacked(context, builder, numba_type(each), words)
        for each in parameters
    ]
