"""A run's folder on the device, and the shell scripts that work in it.

    files/          the runner and what is sent with it; the runner's current folder
    batch/          an export, and its outputs
    batch/state/    made when the runner starts: process ids, its stderr, and at last its exit status

The runner is detached from the connection, so losing that disturbs no case. The scripts need a POSIX
shell, /proc, and cat, df, grep, mkdir, rm, sleep, tail, tar and uname as toybox and busybox have them.
"""

import re
import shlex
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.boards.remote.address import Address
from harness.boards.remote.connection import ConnectionLost, ScriptFailed, output_of, text_of
from harness.errors import UsageError

EXPORT = "../batch"  # as the runner finds it

_PROBE = """
    for tool in cat df grep mkdir rm sleep tail tar uname; do
        command -v $tool >/dev/null || { echo "it has no $tool" >&2; exit 1; };
    done;
    [ /proc/$$/cwd -ef . ] || { echo "it has no /proc" >&2; exit 1; };
    mkdir -p "$base" && cd "$base" || exit 1;
    [ -w . ] || { echo "cannot write to $PWD" >&2; exit 1; };
    echo "folder $PWD";
    echo "machine $(uname -m)";
    echo "kernel $(uname -srv)";
    echo "name $(uname -n) $(getprop ro.serialno 2>/dev/null)";
    echo "android $(getprop ro.build.fingerprint 2>/dev/null)";
    echo "disk $(df -Pk . 2>/dev/null | tail -n 1)"
"""
# After a reboot another process may have the number, so it must also be in our folder.
_RUNNING = """
    running() {
        { read -r parent <batch/state/parent; } 2>/dev/null && [ "/proc/$parent/cwd" -ef files ];
    };
    pause() { sleep 0.1 2>/dev/null || sleep 1; }
"""
# SIGTERM goes to the runner alone, which might take its child's death for a crash of the case.
_STOP = """
    if running && read -r runner <batch/state/runner; then
        kill -s TERM "$runner" 2>/dev/null;
        turn=0;
        while running && [ $turn -lt 30 ]; do pause; turn=$((turn + 1)); done;
        kill -s KILL -- "-$runner" 2>/dev/null || { running && kill -s KILL "$runner"; };
        while running && [ $turn -lt 50 ]; do pause; turn=$((turn + 1)); done;
    fi
"""
_START_ONCE = """
    if [ -f batch/manifest.txt ] && [ -d files ] && mkdir batch/state 2>/dev/null; then
        trap "" HUP;
        cd files;
        (
            ulimit -c 0;
            export LD_LIBRARY_PATH="$PWD${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}";
            $(command -v setsid) "$@" &
            echo $! >../batch/state/runner;
            wait $!;
            echo $? >../batch/state/status
        ) </dev/null >/dev/null 2>../batch/state/stderr &
        cd ..;
        echo $! >batch/state/parent;
    fi
"""
# It ends after a while, so that it does not stay for ever if the harness is killed.
_FOLLOW = """
    turn=0;
    while running; do
        [ $turn -lt 600 ] || { echo "state running"; exit 0; };
        echo "ended $(grep -c "^end " batch/outputs/log.txt 2>/dev/null)";
        pause;
        turn=$((turn + 1));
    done;
    tail -n 3 batch/state/stderr 2>/dev/null | grep "" | while read -r line; do echo "said $line"; done;
    echo "state $(cat batch/state/status 2>/dev/null)"
"""


@dataclass(frozen=True)
class DeviceFacts:
    folder: str  # absolute; runs make their own folders in it
    machine: str
    kernel: str
    name: str
    android: str  # the build's fingerprint, or empty
    free_bytes: int | None

    @property
    def identity(self) -> dict[str, str]:
        """What must be the same for all results of a run."""
        return {"name": self.name, "processor": self.machine, "system": f"{self.kernel} {self.android}"}


@dataclass(frozen=True)
class RunnerExit:
    status: int | None  # None if it vanished, as in a reboot
    said: str  # the end of its stderr


def probe(address: Address) -> DeviceFacts:
    """Raises ConnectionLost, or UsageError if the device lacks something."""
    choice = "base=.; [ -w . ] || base=${TMPDIR:-/tmp}"
    base = f"base={shlex.quote(address.folder)}" if address.folder else choice
    try:
        text = text_of(address, f"{base}; {_one_line(_PROBE)}")
    except ScriptFailed as cause:
        raise UsageError(f"cannot use {address.text}: {cause}") from None
    said = {key: value for key, _, value in (line.partition(" ") for line in text.splitlines())}
    free = re.search(r"(\d+)\s+\d+%", said["disk"])
    facts = {key: said[key].strip() for key in ("machine", "kernel", "name", "android")}
    return DeviceFacts(said["folder"], free_bytes=int(free[1]) * 1024 if free else None, **facts)


class Workspace:
    """Each method may raise ConnectionLost, and can then be called again."""

    def __init__(self, address: Address, folder: str) -> None:
        self._address, self.folder = address, folder

    def _script(self, *parts: str) -> str:
        """They run in the folder. If it is not there, nothing happens."""
        enter = f"cd {shlex.quote(self.folder)} 2>/dev/null || exit 0"
        return "; ".join([enter, _one_line(_RUNNING), *parts])

    def send(self, batch: Sequence[Path], runner_files: Sequence[Path] | None) -> None:
        """Replaces the batch, and the runner's files if they are given."""
        folders = {"batch": batch} | ({} if runner_files is None else {"files": runner_files})
        names = " ".join(folders)
        unpack = self._script(_one_line(_STOP), f"rm -rf {names} && mkdir {names} && tar -xof -")
        script = f"umask 077; mkdir -p {shlex.quote(self.folder)} || exit 1; {unpack}"
        with tempfile.TemporaryFile() as packed:
            with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT, dereference=True) as tar:
                for folder, paths in folders.items():
                    for path in paths:
                        tar.add(path, f"{folder}/{path.name}", filter=_anonymous)
            packed.seek(0)
            try:
                text_of(self._address, script, packed)
            except ScriptFailed as cause:
                raise UsageError(f"cannot send files to {self.folder} on the device: {cause}") from None

    def follow(self, command: Sequence[str], ended: Callable[[int], None]) -> RunnerExit | None:
        """Starts the runner, unless it has been started on this batch, and watches it for a while.

        Returns None if it is still running. `ended` gets the number of cases that its log has ended.
        """

        def watch(line: str) -> None:
            if found := re.fullmatch(r"ended (\d*)", line):
                ended(int(found[1] or 0))

        script = self._script(f"set -- {shlex.join(command)}", _one_line(_START_ONCE), _one_line(_FOLLOW))
        with output_of(self._address, script, watch=watch) as output:
            lines = output.read().decode(errors="replace").splitlines()
        state = lines[-1].removeprefix("state ") if lines else ""
        said = " ".join(line.removeprefix("said ") for line in lines if line.startswith("said "))
        return None if state == "running" else RunnerExit(int(state) if state.isdigit() else None, said)

    def fetch(self, outputs: Path) -> None:
        """Stops the runner if it still runs, and copies its outputs into a new folder."""
        shutil.rmtree(outputs, ignore_errors=True)
        outputs.mkdir()
        script = self._script(_one_line(_STOP), "cd batch/outputs 2>/dev/null || exit 0", "tar -cf - .")
        try:
            with output_of(self._address, script) as packed:
                if not packed.read(1):
                    return
                packed.seek(-1, 1)
                with tarfile.open(fileobj=packed, mode="r|") as tar:
                    for member in tar:
                        name = member.name.removeprefix("./")
                        content = tar.extractfile(member) if member.isfile() else None
                        if content and re.fullmatch(r"\w[\w.-]*", name):
                            with (outputs / name).open("wb") as file:
                                shutil.copyfileobj(content, file)
        except tarfile.TarError as error:
            raise ConnectionLost(f"the outputs were damaged on their way: {error}") from None
        except ScriptFailed as cause:
            raise UsageError(f"cannot fetch the outputs from {self.folder} on the device: {cause}") from None

    def remove(self) -> None:
        script = self._script(_one_line(_STOP), "cd /", f"rm -rf {shlex.quote(self.folder)}")
        text_of(self._address, script)


def _one_line(script: str) -> str:
    """A login shell such as csh takes no line break in a quoted word."""
    return " ".join(line.strip() for line in script.strip().splitlines())


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Every file may be a program. An early date keeps tar quiet on a board whose clock was never set."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode, member.mtime = 0o700, 1
    return member
