"""The two ways in which a library makes delegates: the classic pair of functions, and the stable ABI."""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    addressof,
    c_char,
    c_char_p,
    c_int,
    c_size_t,
    c_uint64,
    c_void_p,
    sizeof,
)

from harness.backends.interpreter.tflite_settings import encode_settings
from harness.errors import UsageError
from harness.native import structs
from harness.native.layout import bytes_at

_CREATE, _DESTROY = "tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"
STABLE_SYMBOL = "TFL_TheStableDelegate"
STABLE_ABI = "stable delegate ABI"  # among a backend's versions
_Report = CFUNCTYPE(None, c_char_p)


class ClassicEntry:
    """Options go to the library as they are."""

    def __init__(self, loaded: ctypes.CDLL, options: Sequence[tuple[str, str]]) -> None:
        self.versions: dict[str, str] = {}
        self.said: list[bytes] = []  # what the latest `create` reported
        self._create, self.destroy = getattr(loaded, _CREATE), getattr(loaded, _DESTROY)
        self._create.argtypes = [POINTER(c_char_p), POINTER(c_char_p), c_size_t, _Report]
        self._create.restype = c_void_p
        self.destroy.argtypes, self.destroy.restype = [c_void_p], None
        self._report = _Report(lambda text: self.said.append(text or b""))
        # A delegate may keep these pointers, so they last as long as the library.
        self._keys, self._values = (_strings([pair[side] for pair in options]) for side in (0, 1))

    def create(self) -> int | None:
        self.said.clear()
        pointer: int | None = self._create(self._keys, self._values, len(self._keys), self._report)
        return pointer

    def errno(self, _pointer: int) -> int:
        return 0


class StableEntry:
    """Options become a `TFLiteSettings` flatbuffer. Raises UsageError if either side is not usable."""

    def __init__(self, loaded: ctypes.CDLL, path: str, options: Sequence[tuple[str, str]]) -> None:
        self.said: list[bytes] = []  # this ABI has no way to report
        address = addressof(c_char.in_dll(loaded, STABLE_SYMBOL))
        abi = _text_at(c_void_p.from_address(address).value)
        if abi is None or not re.fullmatch(r"\d+(\.\d+)*([-+][!-~]*)?", abi):
            raise UsageError(f"its {STABLE_SYMBOL} does not start with an ABI version, such as '1.0.0'")
        if abi.partition(".")[0] != "1":  # another major version has another struct
            raise UsageError(
                f"it has version {abi} of the stable delegate ABI, and the harness knows only 1.x"
            )
        fields = structs.StableDelegate.from_address(address)
        if bytes_at(fields.plugin, sizeof(structs.DelegatePlugin)) is None:
            raise UsageError(f"its {STABLE_SYMBOL} has no delegate_plugin")
        self._plugin = structs.DelegatePlugin.from_address(fields.plugin)
        for function in ("create", "destroy"):
            if not getattr(self._plugin, function):
                raise UsageError(f"its delegate_plugin has no function {function}")
        self.destroy = self._plugin.destroy
        name, version = (" ".join((_text_at(each) or "").split()) for each in (fields.name, fields.version))
        self.versions = {name or "stable delegate": version or "unknown", STABLE_ABI: abi}
        try:
            settings = encode_settings(path, options)
        except UsageError as cause:
            raise UsageError(f"its options are TFLiteSettings, and {cause}") from None
        self._settings = (c_uint64 * (len(settings) // 8 + 1))()  # aligned for every field
        ctypes.memmove(self._settings, settings, len(settings))

    def create(self) -> int | None:
        # The plugin takes the address of the root table, not of the buffer.
        root = addressof(self._settings) + c_int.from_buffer(self._settings).value
        pointer: int | None = self._plugin.create(root)
        return pointer

    def errno(self, pointer: int) -> int:
        return int(self._plugin.get_errno(pointer)) if self._plugin.get_errno else 0


def entry_of(
    loaded: ctypes.CDLL, path: str, options: Sequence[tuple[str, str]]
) -> ClassicEntry | StableEntry:
    """Chooses the classic entry if the library has both. Raises UsageError if it has neither."""
    absent = [name for name in (_CREATE, _DESTROY) if not hasattr(loaded, name)]
    if not absent:
        return ClassicEntry(loaded, options)
    if hasattr(loaded, STABLE_SYMBOL):
        return StableEntry(loaded, path, options)
    raise UsageError(
        f"it does not export {' or '.join(absent)}, nor {STABLE_SYMBOL}, so it is not a delegate"
    )


def _strings(texts: Sequence[str]) -> ctypes.Array[c_char_p]:
    return (c_char_p * len(texts))(*map(os.fsencode, texts))


def _text_at(address: int | None) -> str | None:
    return None if bytes_at(address, 1) is None else structs.text(address)
