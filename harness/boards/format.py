"""Reads an export's manifest and a board's log. docs/reference/file-formats.md describes them."""

from __future__ import annotations

import hashlib
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import mul
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.errors import (
    BackendCrashed,
    BackendTimedOut,
    DelegateFailed,
    Unsupported,
    UsageError,
    WrongOutput,
)

FORMAT = 1
COMPILED_FORMAT = 2  # of the manifest of an export whose models are a compiler's
PACKED_FORMAT = 3  # of the manifest of an export whose files are in packs, compiled or not
MANIFEST, MANIFEST_MARK = "manifest.txt", "tflite-harness-export"
LOG, LOG_MARK = "log.txt", "tflite-harness-outputs"
MODEL = "model.tflite"

# The words with which the log ends a case early, and what a backend raises for each in a direct run.
EARLY_ENDINGS = {
    "unsupported": Unsupported,
    "fail": WrongOutput,
    "error": DelegateFailed,
    "timeout": BackendTimedOut,
    "crash": BackendCrashed,
}
FINAL = ("ok", *EARLY_ENDINGS)

NO_COMPILED_FILE = "the compiler made no"  # starts a message of `run_on_board.py --compiled`


class DamagedFile(UsageError):
    """A file of an export or of its outputs cannot be used. The text names the file and the cause."""


class PackPart(NamedTuple):
    """Says where a pack has one file. That is a DEFLATE stream of the byte planes of its elements."""

    offset: int
    length: int
    width: int  # of an element

    def read(self, pack: Path, size: int) -> bytes:
        """Raises OSError or zlib.error. A stream that is cut short gives fewer bytes than `size`."""
        with pack.open("rb") as file:
            file.seek(self.offset)
            planes = zlib.decompressobj(-zlib.MAX_WBITS).decompress(file.read(self.length), size + 1)
        if self.width == 1 or len(planes) != size:
            return planes
        elements = np.empty((size // self.width, self.width), np.uint8)
        for place, plane in enumerate(np.frombuffer(planes, np.uint8).reshape(self.width, -1)):
            elements[:, place] = plane  # faster than a transposed copy
        return elements.tobytes()


class Stored(NamedTuple):
    name: str  # of its own file, or of the pack that has it
    size: int
    crc: str
    part: PackPart | None = None

    @classmethod
    def parse(cls, words: list[str]) -> Stored:
        """Reads the words FILE SIZE CRC. Raises ValueError, TypeError or IndexError."""
        (name, *place), size = words[0].split(":"), int(words[1])
        part = PackPart(*map(int, place)) if place else None
        if part and (min(part) < 0 or not part.width or size % part.width):
            raise ValueError("not a part of a pack")
        return cls(_plain(name), size, words[2], part)

    def read(self, folder: Path) -> bytes:
        path = folder / self.name
        try:
            content = self.part.read(path, self.size) if self.part else path.read_bytes()
        except OSError as error:
            raise DamagedFile(
                f"the export is damaged: {path}: {error.strerror}; copy or export it again"
            ) from None
        except zlib.error:
            content = None
        if content is None or (len(content), checksum(content)) != (self.size, self.crc):
            raise DamagedFile(
                f"the export is damaged or was altered: {path} is not the file that was exported"
            )
        return content


class Form(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @classmethod
    def parse(cls, words: list[str]) -> Form:
        """Reads a type and a shape from the words of a line. Raises ValueError."""
        if not words or not re.fullmatch("bool|u?int(8|16|32|64)|float(16|32|64)|complex64", words[0]):
            raise ValueError("unknown type")
        return cls(np.dtype(words[0]), counted(words[1:]))

    def __str__(self) -> str:
        return f"{self.dtype.name} {with_count(self.shape)}"

    @property
    def size(self) -> int:
        return reduce(mul, self.shape, self.dtype.itemsize)

    def array(self, content: bytes) -> Any:
        return np.frombuffer(content, self.dtype).reshape(self.shape).copy()


@dataclass
class Case:
    name: str
    op: str
    dtype: str
    hash: str
    files: dict[str, Stored] = field(default_factory=dict)  # "model" and "expected"
    nodes: tuple[int, ...] = ()  # under test
    runs: list[list[tuple[Stored, Form]]] = field(default_factory=list)  # their inputs
    others: list[Case] = field(default_factory=list)  # its further sessions; its own is session 0
    steps: list[tuple[str, int]] = field(default_factory=list)  # only if it has further sessions
    ending: tuple[str, str] | None = None  # the verdict and the message of a compiler that made no model
    derived: bool = False  # this session's expectations are not stored, but follow from its model and inputs

    def load(self, export: Path) -> tuple[bytes, list[list[Any]]]:
        """Reads the model of one session, and the inputs of each run."""
        folder = export / "cases" if self.files["model"].part else export / "cases" / self.name
        feeds = [[form.array(file.read(folder)) for file, form in run] for run in self.runs]
        return self.files["model"].read(folder), feeds


class Manifest(NamedTuple):
    id: str
    header: dict[str, list[str]]
    cases: list[Case]


@dataclass
class Record:
    """What the log says of one attempt at a case."""

    name: str
    lines: list[list[str]] = field(default_factory=list)
    ending: str = ""  # empty if the runner stopped there
    message: str = ""


class Log(NamedTuple):
    header: list[tuple[str, str]]
    records: list[Record]


def checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def with_count(numbers: Sequence[int]) -> str:
    return " ".join(map(str, [len(numbers), *numbers]))


def counted(words: list[str]) -> tuple[int, ...]:
    """Reads the numbers that `with_count` wrote. Raises ValueError."""
    count, *numbers = map(int, words)
    if count != len(numbers) or min(numbers, default=0) < 0:
        raise ValueError("wrong count")
    return tuple(numbers)


def output_name(case: str, run: int, index: int) -> str:
    return f"{case}.{run}.{index}.bin"


def id_of(lines: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def _lines(path: Path, mark: str, newest: int = FORMAT) -> list[str]:
    """Returns the lines after the format's. It allows for a power cut's zeros, and for any line ends."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise DamagedFile(f"cannot read {path}: {error.strerror}") from None
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    first, *lines = [line.strip() for line in re.split("[\r\n\0]+", text) if line.strip()] or [""]
    found = re.fullmatch(rf"{mark}\s+([1-9][0-9]{{0,8}})", first)
    if not found:
        raise DamagedFile(f"{path} is damaged, or another kind of file: it must start with '{mark} {FORMAT}'")
    if int(found[1]) > newest:
        raise DamagedFile(
            f"{path} has format {found[1]}, and this release reads format {newest}; "
            "upgrade tflite-delegate-harness"
        )
    return lines


def read_manifest(export: Path) -> Manifest:
    path = export / MANIFEST
    if export.is_dir() and not path.exists():
        raise DamagedFile(f"{export} has no {MANIFEST}: it is not an export, or the export was cut short")
    first, *lines = [" ".join(line.split()) for line in _lines(path, MANIFEST_MARK, PACKED_FORMAT)] or [""]
    if first != f"id {id_of(lines)}":
        raise DamagedFile(f"{path} is damaged or was altered; to choose other cases, export again")
    return parse_manifest(path, lines)


def parse_manifest(path: Path, lines: Sequence[str]) -> Manifest:
    """Reads the lines after the id."""
    manifest = Manifest(id_of(lines), {}, [])
    for line in lines:
        try:
            _take(manifest, *line.split())
        except (ValueError, TypeError, IndexError):
            raise DamagedFile(f"{path} is damaged: cannot read the line {line!r}") from None
    return manifest


def _take(manifest: Manifest, key: str, *rest: str) -> None:
    words = list(rest)
    if key == "case":
        manifest.cases.append(Case(_plain(words[0]), words[1], words[2], words[3]))
    elif not manifest.cases:
        manifest.header[key] = words
    elif key == "end":
        manifest.cases[-1].ending = (words[0], unescaped(" ".join(words[1:])))
    elif key == "step":
        manifest.cases[-1].steps.append((words[0], int(words[1])))
    elif key == "session":
        case = manifest.cases[-1]
        if int(words[0]) > len(case.others):
            case.others.append(Case(case.name, case.op, case.dtype, case.hash))
        _take_for(case.others[int(words[0]) - 1], words[1], words[2:])
    else:
        _take_for(manifest.cases[-1], key, words)


def _take_for(case: Case, key: str, words: list[str]) -> None:
    if key in ("model", "expected"):
        case.files[key] = Stored.parse(words)
    elif key == "nodes":
        case.nodes = counted(words)
    elif key == "derived":
        case.derived = True
    elif key == "run":
        case.runs.append([])
    elif key == "input":
        case.runs[-1].append((Stored.parse(words), Form.parse(words[3:])))


def _plain(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError("not a plain file name")
    return name


def escaped(text: str) -> str:
    return "\\n".join(text.replace("\\", "\\\\").replace("\0", "").splitlines()).strip()


def unescaped(text: str) -> str:
    return re.sub(r"\\([n\\])", lambda found: "\n" if found[1] == "n" else "\\", text)


def first_word(text: str) -> tuple[str, str]:
    word, rest = [*text.split(None, 1), "", ""][:2]
    return word, rest


def read_log(outputs: Path) -> Log:
    log = Log([], [])
    for line in _lines(outputs / LOG, LOG_MARK):
        key, rest = first_word(line)
        if key in ("export", "backend") and dict(log.header).get(key, rest) != rest:
            raise DamagedFile(
                f"{outputs / LOG} mixes two runs: it goes on with {line!r}; start a new log for each"
            )
        if key == "case":
            log.records.append(Record(rest))
        elif not log.records:
            log.header.append((key, rest))
        elif log.records[-1].ending:
            continue
        elif key == "end":
            log.records[-1].ending, message = first_word(rest)
            log.records[-1].message = unescaped(message)
        else:
            log.records[-1].lines.append(line.split())
    return log


def read_output(outputs: Path, case: str, words: list[str]) -> Any:
    """Reads the array that a line `output` of the log describes. Raises ValueError, with the cause."""
    try:
        run, index, crc, form = int(words[0]), int(words[1]), int(words[2], 16), Form.parse(words[3:])
    except (ValueError, IndexError):
        raise ValueError(f"the log has a line that cannot be read: output {' '.join(words)}") from None
    name = output_name(case, run, index)
    try:
        content = (outputs / name).read_bytes()
    except OSError as error:
        raise ValueError(f"the output {name} is missing: {error.strerror}") from None
    if len(content) != form.size:
        how = "short" if len(content) < form.size else "long"
        as_text = zlib.crc32(content.replace(b"\r\n", b"\n")) == crc
        cause = "; it was written or copied as text, not in binary mode" if as_text else ""
        raise ValueError(f"the output {name} is too {how}: {len(content)} bytes, not {form.size}{cause}")
    if zlib.crc32(content) != crc:
        raise ValueError(f"the output {name} is not the one in the log: it is damaged, or from another run")
    return form.array(content)
