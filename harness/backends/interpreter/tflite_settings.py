"""Turns `--delegate-option`s into the `TFLiteSettings` flatbuffer that a stable delegate is created with.

`xnnpack_settings.num_threads=2` sets one field. `settings=FILE` reads the JSON that TFLite's own tools take,
or a finished flatbuffer. This runs on boards, so it cannot use the flatbuffers package or `harness.model`.
"""

from __future__ import annotations

import difflib
import json
import os
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.backends.interpreter.settings_schema import (
    SCALAR_CODES,
    SETTINGS_ENUMS,
    SETTINGS_ROOT,
    SETTINGS_TABLES,
)
from harness.errors import UsageError

_FILE_KEY = "settings"
_PATH_KEY = "stable_delegate_loader_settings.delegate_path"
# flatc's JSON may also have comments, a comma before a closing bracket, and names without quotes.
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_STRING_OR_LAXITY = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[]}])|\b(?!true\b|false\b|null\b)([A-Za-z_]\w*)')


def encode_settings(library: str, options: Sequence[tuple[str, str]]) -> bytes:
    """Returns the flatbuffer, or raises UsageError. A single field overrides the same one in the file."""
    fields = dict(options)
    values: Any = {}
    if _FILE_KEY in fields:
        path = fields.pop(_FILE_KEY)
        values = _read_settings(path)
        if isinstance(values, bytes):
            if fields:
                raise UsageError(
                    f"{path!r} is a finished flatbuffer, so {min(fields)} cannot be set beside it"
                )
            return values
    # TFLite's tools find the library through this field, so a delegate may count on it.
    for key, text in {_PATH_KEY: library, **fields}.items():
        _set_field(values, key, text)
    writer = _SettingsWriter()
    writer.refer(0, SETTINGS_ROOT, values, "")
    return bytes(writer.content)


def _read_settings(path: str) -> dict[str, Any] | bytes:
    try:
        content = Path(os.path.expanduser(path)).read_bytes()  # noqa: PTH111 - leaves an unknown ~name
    except OSError as error:
        raise UsageError(f"cannot read {path!r}: {str(error.strerror).lower()}") from None
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    if b"\0" in content and encoding == "utf-8-sig":
        try:
            _verify_part(content, 0, SETTINGS_ROOT)
        except struct.error:
            raise UsageError(f"{path!r} is neither JSON nor a whole {SETTINGS_ROOT} flatbuffer") from None
        return content
    try:
        text = _STRING_OR_COMMENT.sub(lambda m: m[1] or "\n" * m[0].count("\n"), content.decode(encoding))
        text = _STRING_OR_LAXITY.sub(lambda m: m[1] or (f'"{m[2]}"' if m[2] else ""), text)
        values = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path!r} is not JSON, at line {error.lineno}: {error.msg}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path!r} is not UTF-8 text") from None
    if not isinstance(values, dict):
        raise UsageError(f"{path!r} must hold one JSON object, with the fields of {SETTINGS_ROOT}")
    return values


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"the file sets {name!r} twice")
    return dict(pairs)


def _set_field(values: dict[str, Any], key: str, text: str) -> None:
    *tables, last = key.split(".")
    kind, where = SETTINGS_ROOT, ""
    for name in tables:
        kind, where = _field_kind(kind, name, where), f"{where}{name}."
        if values.get(name) is None:
            values[name] = {}
        values = values[name]
        if kind not in SETTINGS_TABLES:
            raise UsageError(f"{where[:-1]} has no fields, so there is no {key!r}")
        _expect_setting(isinstance(values, dict), where[:-1], "a table of fields", values)
    kind = _field_kind(kind, last, where)
    values[last] = text
    if kind != "string" and text.strip() != "null":
        with suppress(ValueError):  # then it is an enum's name, or the writer refuses it
            values[last] = json.loads(text)


def _field_kind(table: str, name: str, where: str) -> str:
    fields = SETTINGS_TABLES[table]
    if name in fields:
        return fields[name]
    close = [where + each for each in difflib.get_close_matches(name.lower(), fields, 1)]
    inner = [
        f"{where}{each}.{name}" for each, kind in fields.items() if name in SETTINGS_TABLES.get(kind, ())
    ]
    guesses = " or ".join(inner or close)
    hint = f"did you mean {guesses}?" if guesses else f"{table} has {', '.join(fields)}"
    raise UsageError(f"there is no field {where + name!r}; {hint}")


def _expect_setting(holds: bool, where: str, wanted: str, value: Any) -> None:
    if not holds:
        raise UsageError(f"{where} takes {wanted}, not {value!r}")


def _scalar_code(kind: str) -> str | None:
    """Returns the type's format for `struct`. It is None for what lies behind an offset."""
    code = SCALAR_CODES.get("int" if kind in SETTINGS_ENUMS else kind)
    return code and f"<{code}"


def _packed_scalar(kind: str, code: str, value: Any, where: str) -> bytes:
    if kind == "bool":
        _expect_setting(isinstance(value, int) and value in (0, 1), where, "true or false", value)
        return struct.pack(code, value)
    names = SETTINGS_ENUMS.get(kind, {})
    number = names.get(value.upper()) if isinstance(value, str) else value
    if type(number) is int:
        with suppress(struct.error):
            return struct.pack(code, number)
    wanted = (
        f"a number or one of {', '.join(names)}" if names else f"a whole number that fits its type, {kind}"
    )
    raise UsageError(f"{where} takes {wanted}, not {value!r}")


class _SettingsWriter:
    """Writes from the start to the end, each part before those that it refers to."""

    def __init__(self) -> None:
        self.content = bytearray(4)  # the offset of the root

    def refer(self, at: int, kind: str, value: Any, where: str) -> None:
        """Appends a table, vector or string, and writes its offset at `at`. `where` names it in errors."""
        if kind == "string":
            try:
                raw = value.encode(errors="surrogateescape")
            except (AttributeError, UnicodeEncodeError):
                raise UsageError(f"{where} takes text, not {value!r}") from None
            start = self._append(struct.pack("<I", len(raw)) + raw + b"\0", 4)
        elif kind.startswith("["):
            _expect_setting(isinstance(value, list), where, 'a list such as [1, 2] or ["a"]', value)
            start = self._append(struct.pack("<I", len(value)), 4)
            self._members([(kind[1:-1], each, where) for each in value])
        else:
            _expect_setting(isinstance(value, dict), where, "a table of fields", value)
            start = self._table(kind, value, where and f"{where}.")
        struct.pack_into("<I", self.content, at, start - at)

    def _table(self, table: str, values: dict[str, Any], where: str) -> int:
        kinds = {name: _field_kind(table, name, where) for name in values}
        given = [name for name in values if values[name] is not None]
        slots = list(SETTINGS_TABLES[table])
        vtable = self._append(bytes(4 + 2 * len(slots)), 2)
        start = self._append(bytes(4), 4)
        struct.pack_into("<i", self.content, start, start - vtable)
        places, end = self._members([(kinds[name], values[name], where + name) for name in given])
        offsets = [places[given.index(name)] - start if name in given else 0 for name in slots]
        struct.pack_into(
            f"<{2 + len(slots)}H", self.content, vtable, 4 + 2 * len(slots), end - start, *offsets
        )
        return start

    def _members(self, members: list[tuple[str, Any, str]]) -> tuple[list[int], int]:
        """Appends the fields of a table or the elements of a vector. Returns their places, and their end."""
        places = []
        for kind, value, where in members:
            code = _scalar_code(kind)
            raw = _packed_scalar(kind, code, value, where) if code else bytes(4)
            places.append(self._append(raw, len(raw)))
        end = len(self.content)
        for place, (kind, value, where) in zip(places, members):
            if not _scalar_code(kind):
                self.refer(place, kind, value, where)
        return places, end

    def _append(self, raw: bytes, alignment: int) -> int:
        self.content += bytes(-len(self.content) % alignment) + raw
        return len(self.content) - len(raw)


def _verify_part(content: bytes, at: int, kind: str) -> None:
    """Raises struct.error if reading a value would leave the buffer. It cannot follow fields that we lack."""

    def number(code: str, place: int) -> int:
        if place < 0 or place % struct.calcsize(code):
            raise struct.error(f"no {code} can lie at {place}")
        return int(struct.unpack_from(code, content, place)[0])

    code = _scalar_code(kind)
    if code:
        number(code, at)
        return
    start = at + number("<I", at)
    if start == at:
        raise struct.error("an offset is zero")
    if kind == "string":
        if number("<B", start + 4 + number("<I", start)):
            raise struct.error("a string has no end")
    elif kind.startswith("["):
        width = struct.calcsize(_scalar_code(kind[1:-1]) or "<I")
        for place in range(number("<I", start)):
            _verify_part(content, start + 4 + width * place, kind[1:-1])
    else:
        vtable = start - number("<i", start)
        header = [number("<H", vtable + place) for place in range(0, number("<H", vtable), 2)]
        if len(header) < 2 or start + header[1] > len(content):
            raise struct.error("a table has no end")
        for offset, member in zip(header[2:], SETTINGS_TABLES[kind].values()):
            if offset:
                _verify_part(content, start + offset, member)
