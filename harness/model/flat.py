"""The FlatBuffers format. The library's pure Python takes longer over a small model than running it does.

The fields of each table come from LiteRT's bindings, and the bytes are those that the library would write.
"""

import struct
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as fb
from flatbuffers import number_types

from harness.model.graph import Array

_OFFSET, _SIGNED, _SHORT = struct.Struct("<I"), struct.Struct("<i"), struct.Struct("<H")
_PADDING = [bytes(size) for size in range(64)]


class Field(NamedTuple):
    slot: int
    packer: struct.Struct  # `_OFFSET` itself if the value lies elsewhere
    default: Any


class _Recorder:
    """Stands in for a builder, to record the field that a `TableAddField` function of the bindings writes."""

    def __getattr__(self, method: str) -> Callable[..., None]:
        def record(slot: int, _: Any, default: Any) -> None:
            self.field = Field(slot, _packer(method.removeprefix("Prepend").removesuffix("Slot")), default)

        return record


def _packer(kind: str) -> struct.Struct:
    return _OFFSET if kind == "UOffsetTRelative" else getattr(number_types, f"{kind}Flags").packer_type


class TableLayout:
    """The fields of one of the schema's tables, by their names in the bindings."""

    def __init__(self, table: str) -> None:
        recorder, blank = _Recorder(), vars(getattr(fb, f"{table}T")())
        self.fields: dict[str, Field] = {}
        for name in blank:
            getattr(fb, f"{table}Add{name[0].upper()}{name[1:]}")(recorder, 0)
            self.fields[name] = recorder.field
        self.defaults = {name: 0 if value is None else value for name, value in blank.items()}
        self.all_scalars = all(field.packer is not _OFFSET for field in self.fields.values())
        named = {field.slot: (name, field.packer) for name, field in self.fields.items()}
        self.slots = [named.get(slot) for slot in range(max(named, default=-1) + 1)]  # None if deprecated


layout = cache(TableLayout)


class Reader:
    """Reads parts by position. Position 0 means an absent part, and one past the end raises struct.error."""

    def __init__(self, content: bytes | memoryview) -> None:
        self.content = content
        (self.root,) = _OFFSET.unpack_from(content)

    def table(self, layout: TableLayout, at: int) -> dict[str, Any]:
        """Returns every field of a table: the value of a scalar, and the position of anything else."""
        content, fields = self.content, layout.defaults.copy()
        if (vtable := at - _SIGNED.unpack_from(content, at)[0]) < 0:
            raise struct.error(f"the table at byte {at} has its fields before the start")
        count = min(max(_SHORT.unpack_from(content, vtable)[0] - 3, 0) // 2, len(layout.slots))
        places = struct.unpack_from(f"<{count}H", content, vtable + 4)
        for field, place in zip(layout.slots, places, strict=False):
            if place and field:
                name, packer = field
                (value,) = packer.unpack_from(content, at + place)
                fields[name] = at + place + value if packer is _OFFSET else value
        return fields

    def place(self, layout: TableLayout, at: int, field: str) -> int:
        """Returns the position of a field that the table at `at` is known to hold."""
        vtable = at - _SIGNED.unpack_from(self.content, at)[0]
        return at + int(_SHORT.unpack_from(self.content, vtable + 4 + 2 * layout.fields[field].slot)[0])

    def numbers(self, at: int, code: str = "i") -> tuple[Any, ...]:
        """Reads a vector of numbers, whose type is the struct module's format character `code`."""
        if not at:
            return ()
        return struct.unpack_from(f"<{_OFFSET.unpack_from(self.content, at)[0]}{code}", self.content, at + 4)

    def positions(self, at: int) -> list[int]:
        """Returns the position of each table in a vector."""
        return [at + 4 * place + offset for place, offset in enumerate(self.numbers(at, "I"), 1)]

    def raw(self, at: int) -> bytes:
        """Reads a string or a vector of bytes."""
        return self.numbers(at, "s")[0] if at else b""

    def view(self, at: int) -> memoryview:
        """Returns a vector of bytes without copying it."""
        size = _OFFSET.unpack_from(self.content, at)[0] if at else 0
        if at + 4 + size > len(self.content):
            raise struct.error(f"the {size} bytes at byte {at} end after the file")
        return memoryview(self.content)[at + 4 : at + 4 + size]

    def unpacked(self, table: str, at: int) -> Any:
        """Reads a table as one of the bindings' objects, such as a Conv2DOptionsT."""
        kind = getattr(fb, f"{table}T")
        if not layout(table).all_scalars:
            return kind.InitFromBuf(self.content, at)
        return kind(**self.table(layout(table), at))


class Writer:
    """Writes from the end to the start, so a position counts from the end.

    A negative position is that of a part in the bytes which will follow those written here.
    """

    def __init__(self, alignment: int = 4) -> None:
        self._parts: list[bytes | memoryview] = []
        self._size = 0
        self._alignment = alignment
        self._vtables: dict[bytes, int] = {}

    def vector(self, content: bytes | memoryview, count: int, alignment: int = 4) -> int:
        if alignment > self._alignment:
            self._alignment = alignment
        padding = -(self._size + len(content)) % alignment
        self._parts += _PADDING[padding], content, _OFFSET.pack(count)
        self._size += padding + len(content) + 4
        return self._size

    def string(self, text: str | bytes) -> int:
        raw = text.encode() if isinstance(text, str) else text
        return self.vector(raw + b"\0", len(raw))

    def numbers(self, values: Sequence[Any], code: str = "i") -> int:
        """Writes a vector of numbers, whose type is the struct module's format character `code`."""
        content = struct.pack(f"<{len(values)}{code}", *values)
        return self.vector(content, len(values), 8 if code in "qQd" else 4)

    def positions(self, tables: Sequence[int]) -> int:
        first = self._size + -self._size % 4 + 4 * len(tables)
        return self.numbers([first - 4 * place - table for place, table in enumerate(tables)], "I")

    def table(self, layout: TableLayout, **values: Any) -> int:
        """The values must come in the schema's order. One that is not a scalar is a position, or 0."""
        return self.fields(zip(map(layout.fields.__getitem__, values), values.values(), strict=True))

    def fields(self, values: Iterable[tuple[Field, Any]]) -> int:
        parts, size, ends = self._parts, self._size, {}
        for (slot, packer, default), value in values:
            if value != default:
                width = packer.size
                if width > self._alignment:
                    self._alignment = width
                padding = -size % width
                size = ends[slot] = size + padding + width
                parts += _PADDING[padding], packer.pack(size - value if packer is _OFFSET else value)
        padding = -size % 4
        table = size = size + padding + 4
        places = [0] * (max(ends, default=-1) + 1)
        for slot, end in ends.items():
            places[slot] = table - end
        vtable = struct.pack(f"<{len(places) + 2}H", 2 * len(places) + 4, table - self._size, *places)
        if new := vtable not in self._vtables:  # tables share equal ones
            size = self._vtables[vtable] = table + len(vtable)
        parts += _PADDING[padding], _SIGNED.pack(self._vtables[vtable] - table), vtable if new else b""
        self._size = size
        return table

    def packed(self, table: Any) -> int:
        """Writes one of the bindings' objects, such as a Conv2DOptionsT. None gets position 0."""
        return 0 if table is None else table.Pack(_Builder(self))

    def finish(self, root: int, identifier: bytes) -> bytes:
        padding = -(self._size + 8) % self._alignment
        start = _OFFSET.pack(self._size + padding + 8 - root) + identifier + _PADDING[padding]
        return b"".join([start, *reversed(self._parts)])


class _Builder:
    """The part of `flatbuffers.Builder` that the bindings' `Pack` methods call."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._pending: list[Any] = []  # the fields of a table, or the elements of a vector from the last
        self._kind = "Int32"

    def __getattr__(self, method: str) -> Callable[..., None]:
        """Supplies PrependInt32, PrependInt32Slot, and the same methods for the other types."""
        kind = method.removeprefix("Prepend")
        if kind.endswith("Slot"):
            return partial(self._field, kind.removesuffix("Slot"))
        return partial(self._element, kind)

    def _field(self, kind: str, slot: int, value: Any, default: Any) -> None:
        self._pending.append((Field(slot, _packer(kind), default), _in_range(kind, value)))

    def _element(self, kind: str, value: Any) -> None:
        self._kind = kind
        self._pending.append(_in_range(kind, value))

    def StartObject(self, _: int) -> None:
        self._pending = []

    def EndObject(self) -> int:
        return self._writer.fields(self._pending)

    def StartVector(self, _: int, count: int, alignment: int) -> None:
        self._pending, self._kind = [], "Int64" if alignment == 8 else "Int32"  # which is all, if it is empty

    def EndVector(self) -> int:
        values, packer = self._pending[::-1], _packer(self._kind)
        if packer is _OFFSET:
            return self._writer.positions(values)
        return self._writer.numbers(values, packer.format[-1])

    def CreateString(self, text: str | bytes) -> int:
        return self._writer.string(text)

    def CreateNumpyVector(self, values: Array) -> int:
        return self._writer.vector(little_endian(values), values.size, max(values.dtype.alignment, 4))


def _in_range(kind: str, value: Any) -> Any:
    """Raises TypeError, where struct would take any object for a bool."""
    if kind != "UOffsetTRelative":
        number_types.enforce_number(value, getattr(number_types, f"{kind}Flags"))
    return value


def little_endian(values: Array) -> memoryview:
    """Returns the array's bytes as a file holds them. It copies them only if they lie in another order."""
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<")).ravel().view(np.uint8).data
