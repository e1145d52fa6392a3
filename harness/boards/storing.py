"""Puts the models, inputs and expectations of an export on disk. `format.Stored` reads them again."""

import hashlib
import zlib
from pathlib import Path
from typing import Protocol

import numpy as np

from harness.boards.format import checksum

_PACK_BYTES = 16 << 20  # a pack ends at about this size, since it is held in memory until then
_SHORTEST_PLANE = 128  # that earns a Huffman code of its own
_TRIAL_BYTES = 1 << 14  # of a large tensor, on which both ways to compress it are tried
_SHORTEST_SHARED = 512  # it is not worth remembering fewer bytes


class Store(Protocol):
    def add(self, name: str, content: bytes, width: int = 1) -> str:
        """Returns the manifest's words FILE SIZE CRC. For a tensor, `width` is the size of an element."""

    def flush(self) -> None:
        """Writes what is still in memory."""


class PlainFiles:
    """Gives each content a file of its own. A name may start with a folder, which the manifest leaves out."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, name: str, content: bytes, width: int = 1) -> str:
        path = self._folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return f"{path.name} {len(content)} {checksum(content)}"

    def flush(self) -> None:
        """Does nothing, since each file is written at once."""


class Packs:
    """Compresses each content and appends it to one of a few large files. Equal contents are stored once."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._number, self._pack = folder, 0, bytearray()
        self._stored: dict[bytes, str] = {}  # by the content's hash

    def add(self, name: str, content: bytes, width: int = 1) -> str:
        if len(content) < _SHORTEST_SHARED:
            return self._append(content, width)
        key = hashlib.sha256(content).digest()
        if key not in self._stored:
            self._stored[key] = self._append(content, width)
        return self._stored[key]

    def flush(self) -> None:
        """Writes the pack at hand, and starts the next."""
        if self._pack:
            (self._folder / f"{self._number}.pack").write_bytes(self._pack)
            self._number, self._pack = self._number + 1, bytearray()

    def _append(self, content: bytes, width: int) -> str:
        if len(self._pack) >= _PACK_BYTES:
            self.flush()
        if width > 1 and _has_repeats(content, width):
            width = 1
        packed = _deflated(content) if width == 1 else _deflated_planes(content, width)
        place = f"{self._number}.pack:{len(self._pack)}:{len(packed)}:{width}"
        self._pack += packed
        return f"{place} {len(content)} {checksum(content)}"


def _has_repeats(content: bytes, width: int) -> bool:
    """Tells whether a large tensor shrinks more with its elements whole, as when it has few distinct ones."""
    start = content[:_TRIAL_BYTES]
    return len(content) > _TRIAL_BYTES and len(_deflated(start)) < len(_deflated_planes(start, width))


def _deflated(content: bytes) -> bytes:
    return zlib.compress(content, 4, -zlib.MAX_WBITS)


def _deflated_planes(content: bytes, width: int) -> bytes:
    """Compresses the first byte of every element, then the second, and so on.

    The low bytes of random numbers do not shrink, but their signs and exponents do. A search for repeated
    strings would take three times as long for almost no gain, so it looks only for runs of one byte.
    """
    packer, pieces = zlib.compressobj(1, wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE), []
    for plane in np.frombuffer(content, np.uint8).reshape(-1, width).T:
        pieces.append(packer.compress(plane.tobytes()))
        if plane.size >= _SHORTEST_PLANE:
            pieces.append(packer.flush(zlib.Z_BLOCK))
    return b"".join([*pieces, packer.flush()])
