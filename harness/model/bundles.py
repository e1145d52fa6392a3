"""Finds the models in a file: a `.tflite`, a `.litertlm` bundle, or a zip archive such as a `.task`."""

import io
import struct
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO, NamedTuple, TypeAlias

from flatbuffers import number_types
from flatbuffers.table import Table

from harness.errors import InvalidModel, one_line
from harness.model import schema
from harness.model.reader import refusing_damage

Opener: TypeAlias = Callable[[], BinaryIO]

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")  # MediaPipe pads the front, to align the models inside
_MAX_NESTING = 4
# From LiteRT-LM's schema/core: what precedes the header's flatbuffer, and numbers of its schema.
_PREAMBLE = struct.Struct("<8sIII4xQ")  # the magic word, three parts of a version, and the header's end
_MAGIC, _MAJOR_VERSION = b"LITERTLM", 1
_MODEL_SECTION, _STRING_VALUE = 3, 9


class Member(NamedTuple):
    """One model of a file. It is read only when needed, since a bundle may hold gigabytes."""

    name: str  # empty if the file is no bundle
    read: Callable[[], bytes]


def models_in(opener: Opener) -> list[Member]:
    """Raises InvalidModel for a bundle that is damaged or holds no model. Any other file is its own model."""
    with opener() as file:
        start, size = file.read(_PREAMBLE.size), file.seek(0, io.SEEK_END)
    if start.startswith(_MAGIC):
        members = list(_sections(opener, start, size))
    elif _is_zip(start):
        members = list(_entries(opener, 1))
    else:
        return [Member("", partial(_range, opener, 0, size))]
    if not members:
        raise InvalidModel("the bundle holds no TFLite model")
    names = [each.name for each in members]
    return [
        Member(f"{name}#{names[:place].count(name) + 1}" if names.count(name) > 1 else name, read)
        for place, (name, read) in enumerate(members)
    ]


def _is_zip(start: bytes) -> bool:
    return start[4:8] != schema.FILE_IDENTIFIER and any(mark in start[:8] for mark in _ZIP)


def _range(opener: Opener, begin: int, end: int) -> bytes:
    with opener() as file:
        file.seek(begin)
        return file.read(end - begin)


def _sections(opener: Opener, start: bytes, size: int) -> Iterator[Member]:
    def check_end(what: str, begin: int, end: int) -> None:
        if not begin <= end <= size:
            raise InvalidModel(
                f"the bundle is truncated or damaged: {what} is from byte {begin:,} to {end:,}, "
                f"but the file has {size:,}"
            )

    check_end("the start of its header", 0, _PREAMBLE.size)
    _, major, minor, _, header_end = _PREAMBLE.unpack(start)
    if major != _MAJOR_VERSION:
        raise InvalidModel(f"the bundle has format {major}.{minor}, and this release reads format 1")
    check_end("its header", _PREAMBLE.size, header_end)
    header = _range(opener, _PREAMBLE.size, header_end)
    with refusing_damage("the bundle's header"):
        listing = _child(Table(header, struct.unpack_from("<I", header)[0]), 1)
        for number, section in enumerate(_children(listing, 0)):
            if section.GetSlot(_slot(3), 0, number_types.Uint8Flags) == _MODEL_SECTION:
                begin, end = (section.GetSlot(_slot(at), 0, number_types.Uint64Flags) for at in (1, 2))
                name = _texts(section).get("model_type") or f"section_{number}"
                check_end(f"its model {name!r}", begin, end)
                yield Member(name, partial(_range, opener, begin, end))


def _slot(field: int) -> int:
    return 4 + 2 * field


def _child(table: Table, field: int) -> Table:
    if not (offset := table.Offset(_slot(field))):
        raise ValueError("a table is missing")
    return Table(table.Bytes, table.Indirect(table.Pos + offset))


def _children(table: Table, field: int) -> Iterator[Table]:
    if offset := table.Offset(_slot(field)):
        for place in range(table.VectorLen(offset)):
            yield Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * place))


def _texts(section: Table) -> dict[str, str]:
    """Returns those of a section's keys and values whose value is a string."""

    def text(table: Table) -> str:
        offset = table.Offset(_slot(0))
        return str(table.String(table.Pos + offset), errors="replace") if offset else ""

    return {
        text(pair): text(_child(pair, 2))
        for pair in _children(section, 0)
        if pair.GetSlot(_slot(1), 0, number_types.Uint8Flags) == _STRING_VALUE
    }


def _entries(opener: Opener, depth: int) -> Iterator[Member]:
    """A model is known by its content, since a language model's entry has no suffix. Bundles may nest."""
    with _archive(opener) as archive:
        starts = {}
        for entry in archive.infolist():
            with archive.open(entry) as file:
                starts[entry] = file.read(8)
    for entry, start in starts.items():
        read = partial(_entry, opener, entry)
        is_named_so = entry.filename.endswith(".tflite") and not entry.filename.startswith("__MACOSX/")
        if start[4:8] == schema.FILE_IDENTIFIER or is_named_so:
            yield Member(entry.filename, read)
        elif _is_zip(start):
            if depth == _MAX_NESTING:
                raise InvalidModel(f"the bundle holds archives that are nested more than {depth} deep")
            inner = _entries(partial(_in_memory, read), depth + 1)
            yield from (Member(f"{entry.filename}/{name}", read) for name, read in inner)


def _in_memory(read: Callable[[], bytes]) -> BinaryIO:
    return io.BytesIO(read())


def _entry(opener: Opener, entry: zipfile.ZipInfo) -> bytes:
    with _archive(opener) as archive:
        return archive.read(entry)


@contextmanager
def _archive(opener: Opener) -> Iterator[zipfile.ZipFile]:
    with opener() as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except MemoryError:
            raise
        except Exception as error:  # zipfile and the decompressors raise many kinds
            raise InvalidModel(f"the bundle is truncated, damaged or encrypted ({one_line(error)})") from None
