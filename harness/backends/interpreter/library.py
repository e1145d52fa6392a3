"""An external delegate's shared library: `tflite_plugin_create_delegate` and its counterpart."""

from __future__ import annotations

import ctypes
import os
import re
import struct
import sys
from collections.abc import Sequence
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_size_t, c_void_p
from pathlib import Path

from harness.backends.interpreter.streams import native_output
from harness.errors import UsageError
from harness.native import structs

_CREATE, _DESTROY = "tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"
_Report = CFUNCTYPE(None, c_char_p)
_MACHINES = {3: "x86", 8: "MIPS", 21: "POWER", 40: "Arm", 62: "x86-64", 183: "AArch64", 243: "RISC-V"}


class Library:
    """Raises UsageError unless the file loads, and makes a delegate with these options."""

    def __init__(self, path: str, options: Sequence[tuple[str, str]]) -> None:
        self._options = options
        try:
            loaded = _open(Path(path))
        except UsageError as cause:
            raise UsageError(f"cannot load the delegate {path!r}: {cause}") from None
        self._create, self.destroy = getattr(loaded, _CREATE), getattr(loaded, _DESTROY)
        self._create.argtypes = [POINTER(c_char_p), POINTER(c_char_p), c_size_t, _Report]
        self._create.restype = c_void_p
        self.destroy.argtypes, self.destroy.restype = [c_void_p], None
        self._said: list[bytes] = []
        self._report = _Report(lambda text: self._said.append(text or b""))
        # A delegate may keep these pointers, so they last as long as the library.
        self._keys, self._values = (_strings([pair[side] for pair in options]) for side in (0, 1))
        if not self._try():
            reason = self._reason() or self._printed() or "it gives no reason"
            given = " ".join(repr(f"{key}={value}") for key, value in options)
            problem = f"rejects {given}" if options else "does not start"
            raise UsageError(f"the delegate {path!r} {problem}: {reason}")

    def new_delegate(self) -> NativeDelegate:
        """Makes a delegate. Each interpreter needs its own, because many keep the state of their graph."""
        delegate = self._try()
        if delegate:
            return delegate
        raise RuntimeError(f"{_CREATE} worked at first, but now fails: {self._reason() or 'no reason given'}")

    def _try(self) -> NativeDelegate | None:
        self._said.clear()
        pointer = self._create(self._keys, self._values, len(self._options), self._report)
        return NativeDelegate(self, pointer) if pointer else None

    def _reason(self) -> str:
        return " ".join(b" ".join(self._said).decode(errors="replace").split())

    def _printed(self) -> str:
        """Many delegates print their complaint and do not report it. This tries again, to catch it."""
        with native_output() as output:
            self._try()
        return " ".join(output.text[-300:].split())


class NativeDelegate:
    """One delegate that a library has made. It is destroyed with this object."""

    def __init__(self, library: Library, pointer: int) -> None:
        self._library, self.pointer = library, pointer

    def __del__(self) -> None:
        self._library.destroy(self.pointer)

    @property
    def flags(self) -> int:
        fields = structs.Delegate.from_address(self.pointer)
        if not fields.prepare and fields.later_fields[0]:  # an opaque delegate's builder has the same fields
            fields = structs.Delegate.from_address(fields.later_fields[0])
        return fields.flags


def _strings(texts: Sequence[str]) -> ctypes.Array[c_char_p]:
    return (c_char_p * len(texts))(*map(os.fsencode, texts))


def _open(path: Path) -> ctypes.CDLL:
    try:
        _check_file(path)
    except OSError as error:
        raise UsageError(str(error.strerror).lower()) from None
    try:
        loaded = ctypes.CDLL(str(path.absolute()))
    except OSError as error:
        cause = " ".join(str(error).replace(f"{path.absolute()}: ", "", 1).split())
        missing = re.match(r"(.+): cannot open shared object file", cause)
        if missing:
            cause = f"it needs {missing[1]}, which was not found; add its folder to LD_LIBRARY_PATH"
        raise UsageError(cause) from None
    absent = [name for name in (_CREATE, _DESTROY) if not hasattr(loaded, name)]
    if absent:
        raise UsageError(f"it does not export {' or '.join(absent)}, so it is not an external delegate")
    return loaded


def _check_file(path: Path) -> None:
    """The loader calls a library for another processor missing, and dies of one that is cut short."""
    header = _header(path)
    if sys.platform != "linux":
        return
    if len(header) < 64 or not header.startswith(b"\x7fELF"):
        raise UsageError("it is not a shared library for Linux")
    theirs, ours = _architecture(header), _architecture(_header(Path(sys.executable)))
    if theirs != ours:
        raise UsageError(f"it is built for another architecture: {theirs}, where this Python is {ours}")
    (sections,) = (
        struct.unpack_from("Q", header, 40) if header[4] == 2 else struct.unpack_from("I", header, 32)
    )
    if sections > path.stat().st_size:
        raise UsageError("the file is truncated")


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)


def _architecture(header: bytes) -> str:
    machine = int.from_bytes(header[18:20], "little" if header[5] == 1 else "big")
    return f"{32 * header[4]}-bit {_MACHINES.get(machine, f'machine {machine}')}"
