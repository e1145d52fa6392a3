"""Writes a board's log and outputs, so that a run can carry on after an interruption."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.boards.format import (
    FINAL,
    FORMAT,
    LOG,
    LOG_MARK,
    Form,
    Manifest,
    Record,
    checksum,
    escaped,
    output_name,
    read_log,
    read_output,
)
from harness.errors import UsageError


class Journal:
    """Appends to the log in a folder. No line is ever changed, so a power cut can cost only the last ones."""

    def __init__(
        self, folder: Path, header: list[tuple[str, str]], manifest: Manifest, restart: bool
    ) -> None:
        import fcntl

        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self._file = (folder / LOG).open("ab")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another runner is writing to {folder}") from None
        self.endings: dict[str, str] = {}
        if self._file.tell() and not restart:
            self._resume(header, manifest)
            return
        self._file.truncate(0)
        started = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())
        self.write(f"{LOG_MARK} {FORMAT}", *map(" ".join, header), f"started {started}", durable=True)
        entry = os.open(folder, os.O_RDONLY)
        with suppress(OSError):  # not every file system can
            os.fsync(entry)
        os.close(entry)

    def _resume(self, header: list[tuple[str, str]], manifest: Manifest) -> None:
        way_out = "pass --restart to replace it, or --outputs DIR to keep it"
        log = read_log(self._folder)
        earlier = [line for line in log.header if line[0] != "started"]
        if earlier != header:
            key, text = min([*header, *earlier], key=lambda line: line in header and line in earlier)
            raise UsageError(f"{self._folder} holds another run, which differs in '{key} {text}'; {way_out}")
        latest = {record.name: record for record in log.records}
        self.endings = {name: record.ending for name, record in latest.items() if self._is_whole(record)}
        if all(case.name in self.endings for case in manifest.cases):
            raise UsageError(f"{self._folder} holds a finished run; judge it, {way_out}")
        self.write("")  # the last line may be cut short
        if log.records and not log.records[-1].ending:
            name = log.records[-1].name
            if any(record.name == name and record.ending == "lost" for record in log.records):
                self.end(name, "crash", "the board or the runner went down during this case, twice")
            else:  # a power cut is not the fault of the case that it hits
                self.end(name, "lost", "")
                print(f"the last run stopped during {name}, which gets one more try", file=sys.stderr)

    def _is_whole(self, record: Record) -> bool:
        """Outputs are not synced, so a power cut may have cost some."""
        try:
            for key, *words in record.lines:
                if key == "output":
                    read_output(self._folder, record.name, words)
        except ValueError:
            return False
        return record.ending in FINAL

    def write(self, *lines: str, durable: bool = False) -> None:
        self._file.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))
        self._file.flush()
        if durable:
            os.fsync(self._file.fileno())

    def add(self, case: str, claims: list[str], outputs: list[list[Any]]) -> None:
        """Records who ran the case, if that is known, and the outputs of each run that finished."""
        lines = list(claims)
        for run, arrays in enumerate(outputs):
            for index, array in enumerate(arrays):
                content = array.tobytes()
                (self._folder / output_name(case, run, index)).write_bytes(content)
                lines.append(f"output {run} {index} {checksum(content)} {Form(array.dtype, array.shape)}")
        self.write(*lines)

    def end(self, case: str, ending: str, message: str) -> None:
        self.write(f"end {ending} {escaped(message)}".rstrip())
        if ending in FINAL:
            self.endings[case] = ending
