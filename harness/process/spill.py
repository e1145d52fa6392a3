"""Keeps large arrays in temporary files, so that they take memory only while they are being read.

A spilled array is an ordinary read-only array on a mapping of its file. The files have no names, so they
vanish with the last array in them, and with the process however that ends.
"""

import mmap
import os
import sys
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from harness.errors import TooLarge
from harness.model import Array, Shape

IN_MEMORY = 48 << 20  # bytes
BLOCK = 1 << 16  # elements. Temporaries of this length stay in the cache
_RELEASE_EVERY = 1 << 21  # elements
_SMALLEST = 1 << 14  # bytes
_SMALLEST_FILE = 1 << 26  # bytes


class _Mapping(mmap.mmap):
    file: IO[bytes] | None = None  # set in the process that writes it


_mappings: "weakref.WeakSet[_Mapping]" = weakref.WeakSet()


def _mapped(file: IO[bytes]) -> _Mapping:
    mapping = _Mapping(file.fileno(), 0, access=mmap.ACCESS_READ)
    _mappings.add(mapping)
    return mapping


class Spill:
    """Keeps the first `IN_MEMORY` bytes that it is given in memory, and spills the later arrays."""

    def __init__(self) -> None:
        self._total = 0
        self._mapping: _Mapping | None = None

    @property
    def has_begun(self) -> bool:
        return self._total > IN_MEMORY

    def keep(self, x: Array) -> Array:
        """Returns an array of the same values. Raises TooLarge if the disk is full."""
        self._total += x.nbytes
        if not self.has_begun or x.nbytes < _SMALLEST or _mapping_of(x) is not None:
            return x
        try:
            mapping, file = self._room_for(x.nbytes)
            offset = file.seek(-file.tell() % 64, os.SEEK_CUR)
            file.write(np.ascontiguousarray(x).data)
            file.flush()
        except OSError as error:
            raise TooLarge(
                f"its values do not fit into {tempfile.gettempdir()} ({error.strerror}); "
                "set TMPDIR to a folder with more room"
            ) from None
        return np.ndarray(x.shape, x.dtype, mapping, offset)

    def _room_for(self, size: int) -> tuple[_Mapping, IO[bytes]]:
        mapping = self._mapping
        if mapping is None or not mapping.file or mapping.file.tell() + 64 + size > len(mapping):
            file = tempfile.TemporaryFile()  # noqa: SIM115 - it is closed with its mapping
            file.truncate(max(size, _SMALLEST_FILE, self._total // 8))  # few files, since each stays open
            mapping = self._mapping = _mapped(file)
            mapping.file = file
            weakref.finalize(mapping, file.close)
        assert mapping.file
        return mapping, mapping.file


def release() -> None:
    """Gives back the memory that reading spilled arrays has taken. They stay valid."""
    if sys.platform != "win32" and _mappings:
        for mapping in _mappings:
            mapping.madvise(mmap.MADV_DONTNEED)


def blocks(*arrays: Array) -> Iterator[list[Array]]:
    """Goes through arrays of one size in flat blocks, and releases what it has read."""
    flat = [x.reshape(-1) for x in arrays]
    for start in range(0, flat[0].size, BLOCK):
        if start % _RELEASE_EVERY == BLOCK:
            release()
        yield [x[start : start + BLOCK] for x in flat]


def _mapping_of(x: Array) -> _Mapping | None:
    """Returns the mapping of an array that was spilled as it is, and None for a view of one."""
    return x.base if isinstance(x.base, _Mapping) else None


@dataclass(frozen=True)
class _Location:
    """Turns into the spilled array when another process unpickles it."""

    path: str
    offset: int
    shape: Shape
    dtype: np.dtype[Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return _opened, (self.path, self.offset, self.shape, self.dtype)


_opened_files: "weakref.WeakValueDictionary[tuple[int, int], _Mapping]" = weakref.WeakValueDictionary()


def _opened(path: str, offset: int, shape: Shape, dtype: np.dtype[Any]) -> Array:
    with open(path, "rb") as file:  # noqa: PTH123
        status = os.fstat(file.fileno())
        key = status.st_dev, status.st_ino
        if (mapping := _opened_files.get(key)) is None:
            mapping = _opened_files[key] = _mapped(file)
    return np.ndarray(shape, dtype, mapping, offset)


def for_a_child(x: Array) -> Any:
    """Returns what to pickle for a child process. On Linux that maps a spilled array, and gets no copy."""
    mapping = _mapping_of(x)
    if mapping is None or not mapping.file or not x.flags.c_contiguous or sys.platform != "linux":
        return x
    path = f"/proc/{os.getpid()}/fd/{mapping.file.fileno()}"
    offset = x.ctypes.data - np.frombuffer(mapping, np.uint8).ctypes.data
    return _Location(path, offset, x.shape, x.dtype)
