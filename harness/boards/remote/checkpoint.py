"""The folder on this machine from which an interrupted `run --device` carries on.

journal.jsonl   a line that describes the run, and then one for each batch that came back
batch/          the export that is on the device
batch/sent      made once all of it is there
on-device       there for as long as the run may have a folder on the device
lock            held while the run lasts
"""

import fcntl
import hashlib
import json
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from harness.errors import UsageError
from harness.files import cache_folder, write_whole
from harness.runner.result import BackendInfo, Result

_ON_DEVICE = "on-device"


@dataclass
class Step:
    """What one batch added to the run."""

    results: list[Result] = field(default_factory=list)
    backend: BackendInfo | None = None
    hardware: dict[str, Any] = field(default_factory=dict)
    suspects: list[str] = field(default_factory=list)  # the device went down, perhaps during one of these
    cuts: list[str] = field(default_factory=list)  # each of these must start a batch


@dataclass
class _Start:
    token: str  # in the name of the run's folder on the device
    facts: dict[str, str]


class Checkpoint:
    """Adds up the steps of a run. The journal only grows, so a kill can cost no more than its last line."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._journal, self.batch = folder, folder / "journal.jsonl", folder / "batch"
        self.sent, self.on_device = self.batch / "sent", folder / _ON_DEVICE
        self.token = secrets.token_hex(6)
        self.results: dict[str, Result] = {}
        self.backend: BackendInfo | None = None
        self.hardware: dict[str, Any] = {}
        self.suspected: Counter[str] = Counter()
        self.cuts: set[str] = set()

    def begin(self, facts: Mapping[str, str], restart: bool, note: Callable[[str], None]) -> None:
        """Takes up the earlier steps if the `facts` are what they were. Each key names what may change."""
        start, steps = self._read()
        if start:
            self.token = start.token  # what an earlier run left on the device is then replaced
            changed = next(
                (key for key in {**facts, **start.facts} if facts.get(key) != start.facts.get(key)), ""
            )
            if changed and steps and not restart:
                note(f"starting afresh: {changed} has changed since this run was interrupted")
            restart = restart or bool(changed)
        if restart or not start:
            steps = []
            self.drop_batch()
        lines: list[_Start | Step] = [_Start(self.token, dict(facts)), *steps]
        write_whole(self._journal, b"".join(map(_line, lines)))
        for step in steps:
            self._take(step)

    def _read(self) -> tuple[_Start | None, list[Step]]:
        """Stops at a line that was cut short."""
        start, steps = None, []
        with suppress(OSError, msgspec.DecodeError), self._journal.open("rb") as file:
            start = msgspec.json.decode(file.readline(), type=_Start)
            for line in file:
                steps.append(msgspec.json.decode(line, type=Step))
        return start, steps

    def add(self, step: Step) -> None:
        """A case whose outputs are missing is not stored, so that a resumed run tries it again."""
        self._take(step)
        with self._journal.open("ab") as file:
            file.write(_line(replace(step, results=[each for each in step.results if not each.missing])))

    def _take(self, step: Step) -> None:
        self.results |= {result.case: result for result in step.results}
        self.backend, self.hardware = self.backend or step.backend, self.hardware or step.hardware
        self.suspected.update(step.suspects)
        self.cuts.update(step.cuts)

    def drop_batch(self) -> None:
        self.sent.unlink(missing_ok=True)  # first, so that half a batch is never taken up
        shutil.rmtree(self.batch, ignore_errors=True)

    def finish(self) -> None:
        """The same command then starts a new run."""
        shutil.rmtree(self.folder, ignore_errors=True)


@contextmanager
def held(device: Any, command: Any) -> Iterator[Checkpoint]:
    """Gives the checkpoint of this command on this device, for this process alone."""
    with ExitStack() as stack:
        folder = cache_folder("devices") / f"{digest_of(device)}-{digest_of(command)}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            is_ours = _lock(folder, stack)
        except OSError as error:
            raise UsageError(
                f"cannot keep the run's progress in {folder}: {error.strerror}; set XDG_CACHE_HOME"
            ) from None
        if not is_ours:
            raise UsageError("the same run is already under way on this device")
        yield Checkpoint(folder)


def abandoned(own: Checkpoint) -> Iterator[str]:
    """Yields the token of each killed run that has left a folder on the same device, to be removed.

    Its results are kept.
    """
    device = own.folder.name.partition("-")[0]
    for mark in own.folder.parent.glob(f"{device}-*/{_ON_DEVICE}"):
        with ExitStack() as stack, suppress(FileNotFoundError):
            if _lock(mark.parent, stack):
                other = Checkpoint(mark.parent)
                other.drop_batch()
                if start := other._read()[0]:
                    yield start.token
                mark.unlink()


def _lock(folder: Path, stack: ExitStack) -> bool:
    try:
        fcntl.flock(stack.enter_context((folder / "lock").open("ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _line(entry: _Start | Step) -> bytes:
    return f"{json.dumps(entry, default=vars)}\n".encode()


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
