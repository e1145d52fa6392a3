"""A buffer between guard bytes, which show a write before its start or past its end."""

from __future__ import annotations

import zlib
from ctypes import addressof, c_char

GUARD = 4096  # bytes on each side
LARGE = 1 << 20  # bytes, above which a checksum stands for a copy
_ALIGNMENT = 64  # of the runtime's own tensors
_PERIOD = 13


def fingerprint(memory: memoryview) -> bytes | int:
    """Returns something that changes when these bytes do: a copy of them, or a checksum if they are many."""
    return zlib.crc32(memory) if memory.nbytes > LARGE else memory.tobytes()


def _pattern(first: int, run: int) -> bytes:
    """As floats of any width, these bytes are ordinary numbers of both signs, so reading them is harmless."""
    return bytes(first + i % _PERIOD + 0x80 * ((i // 3 + run) % 2) for i in range(GUARD + _PERIOD))


# No byte of an input's guard is in an output's, so copying one to the other shows. Every byte changes from
# one run to the next, so no constant goes unseen twice.
_PATTERNS = {
    (written, run): _pattern(0x41 if written else 0x31, run) for written in (False, True) for run in (0, 1)
}


class GuardedBuffer:
    """`size` bytes at `address`. `view` is the same memory."""

    def __init__(self, size: int) -> None:
        self._memory = bytearray(size + 2 * GUARD + _ALIGNMENT)
        base = addressof(c_char.from_buffer(self._memory))
        self._start = GUARD + -(base + GUARD) % _ALIGNMENT
        self._end = self._start + size
        self._guard = b""
        self.size, self.address = size, base + self._start
        self.view = memoryview(self._memory)[self._start : self._end]

    def set_guards(self, written: bool, place: int, run: int) -> None:
        """`written` is true for an output. `place` makes the guards of one kernel's buffers differ."""
        self._guard = _PATTERNS[written, run % 2][place % _PERIOD :][:GUARD]
        self._memory[self._start - GUARD : self._start] = self._guard
        self._memory[self._end : self._end + GUARD] = self._guard

    def overrun(self) -> str:
        """How far outside it a byte has changed, as in "12 bytes past the end". It is empty if none has."""
        for side, start, outermost_first in (
            ("past the end", self._end, range(GUARD - 1, -1, -1)),
            ("before the start", self._start - GUARD, range(GUARD)),
        ):
            if not self._memory.startswith(self._guard, start):
                kept = [self._memory[start + i] == self._guard[i] for i in outermost_first]
                reach = GUARD - kept.index(False)
                amount = "1 byte" if reach == 1 else f"{reach} bytes"
                return f"at least {amount} {side}" if reach == GUARD else f"{amount} {side}"
        return ""
