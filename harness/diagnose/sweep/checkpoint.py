"""The file from which an interrupted sweep goes on.

- Is for another operator, type, option, scale, backend, profile, range or sample. In the cache folder: Each
  has a file of its own. From `--checkpoint`: Refused.
- Is older than a change to a version, the processor, or a module or library that is loaded with the model.
  In the cache folder: Starts afresh, with a note. From `--checkpoint`: Refused.
- Is damaged. In the cache folder: Starts afresh, with a note. From `--checkpoint`: Refused.
- Has a format above 1. In the cache folder: Refused. From `--checkpoint`: Refused.
"""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

import msgspec
import numpy as np

from harness.diagnose.sweep.checker import Trouble
from harness.diagnose.sweep.progress import Failure, Progress
from harness.diagnose.sweep.spans import Span
from harness.diagnose.sweep.tally import Point, Tally
from harness.errors import UsageError
from harness.files import cache_folder, check_writable, is_stream, write_whole

FORMAT = 1
_KIND = "tflite-harness sweep checkpoint"
Facts = Mapping[str, Any]


class _Bins(TypedDict):
    errors: list[float]
    shares: list[float]
    outside: list[int]


class _Body(TypedDict):
    """What a checkpoint holds, under its checksum."""

    sweep: Facts
    software: Facts
    done: list[int]
    troubled: list[tuple[int, str, str]]  # a block, its verdict and its message
    failures: tuple[Failure, ...]
    judged: int
    worst: dict[str, Point]
    spans: tuple[Span, ...]
    bins: _Bins


class Unusable(Exception):
    """A checkpoint cannot be used. The text says why, and reads on from the file's name."""


class TooNew(Unusable):
    pass


class Checkpoint:
    """`sweep` says which sweep it is for, and `software` what must not have changed since.

    A file that the user chose is never replaced unasked. One in the cache folder is, with a note.
    """

    def __init__(self, path: Path | None, sweep: Facts, software: Facts, note: Callable[[str], None]) -> None:
        self._sweep, self._software = json.loads(json.dumps((sweep, software)))  # as a file holds them
        self._note, self._chosen, self._failing = note, path is not None, False
        self.path = path or cache_folder("sweeps") / f"{sweep['op']}-{_digest(self._sweep)[:16]}.json"

    @staticmethod
    def check_path(path: Path) -> None:
        check_writable(path, "the checkpoint")
        if is_stream(path):
            raise UsageError(f"cannot keep the checkpoint in {path}: it is not a plain file")

    def load(self) -> Progress | None:
        # False, too, where the folder is closed to us. mktemp leaves an empty file.
        if not os.path.exists(self.path) or not self.path.stat().st_size:  # noqa: PTH110
            return None
        try:
            sweep, software, progress = read(self.path)
            if name := _differing(sweep, self._sweep, {*sweep, *self._sweep}):
                raise Unusable(f"is for another sweep, with {name} {json.dumps(sweep.get(name))}")
            # Which files a process loads depends on what is cached, so only those of both runs count.
            if name := _differing(software, self._software, software.keys() & self._software.keys()):
                raise Unusable(f"is from before a change to {name}")
        except Unusable as reason:
            if self._chosen or isinstance(reason, TooNew):
                raise UsageError(f"the checkpoint {self.path} {reason}; --restart replaces it") from None
            self._note(f"starting afresh: the checkpoint {self.path} {reason}")
            return None
        return progress

    def save(self, progress: Progress) -> bool:
        """The sweep is worth more than its checkpoint, so it goes on if this fails."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self.path, _packed(self._sweep, self._software, progress))
        except OSError as error:
            if not self._failing:
                self._note(f"cannot write the checkpoint {self.path}: {error.strerror}")
            self._failing = True
            return False
        return True

    def remove(self) -> None:
        with suppress(OSError):
            self.path.resolve().unlink()


def read(path: Path) -> tuple[Facts, Facts, Progress]:
    try:
        document = json.loads(path.read_bytes())
        if document["kind"] != _KIND:
            raise ValueError
        if document["format"] > FORMAT:
            raise TooNew(f"has format {document['format']}, and this release reads only up to {FORMAT}")
        if _digest(document["body"]) != document["sha256"]:
            raise ValueError
        body = msgspec.convert(document["body"], _Body)
        errors, shares, outside = (np.array(body["bins"][name]) for name in ("errors", "shares", "outside"))
        tally = Tally(errors, shares, outside, body["judged"], body["worst"], body["spans"])
        troubled = {block: Trouble(verdict, message) for block, verdict, message in body["troubled"]}
        progress = Progress(tally, frozenset(body["done"]), troubled, body["failures"])
        return body["sweep"], body["software"], progress
    except OSError as error:
        raise Unusable(f"cannot be read: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, RecursionError, msgspec.ValidationError):
        raise Unusable("is damaged, or is not a checkpoint") from None


def _packed(sweep: Facts, software: Facts, progress: Progress) -> bytes:
    tally = progress.tally
    body: _Body = {
        "sweep": sweep,
        "software": software,
        "done": sorted(progress.done),
        "troubled": [
            (block, trouble.verdict, trouble.message) for block, trouble in progress.troubled.items()
        ],
        "failures": progress.failures,
        "judged": tally.judged,
        "worst": tally.worst,
        "spans": tally.spans,
        "bins": _Bins(
            errors=tally.errors.tolist(), shares=tally.shares.tolist(), outside=tally.outside.tolist()
        ),
    }
    return (
        f"{json.dumps({'kind': _KIND, 'format': FORMAT, 'sha256': _digest(body), 'body': body})}\n".encode()
    )


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _differing(these: Facts, those: Facts, names: set[str]) -> str | None:
    return next((n for n in (*these, *those) if n in names and these.get(n) != those.get(n)), None)
