"""Stand-ins for a device: an sshd on loopback, an `adb` program, and a runner that can misbehave.

The "device" is a folder of this machine.
"""

import atexit
import getpass
import json
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

from running import SUPPORT

from harness.boards import c_build
from harness.cli import main

LIBRARY = Path(find_spec("ai_edge_litert").origin).with_name("libLiteRt.so")
SIX = [f"NEG-float32-shape_{size}" for size in (127, 7, 16, 33, 1026, "3x5")]  # in the order of a run

# What a device is said to need, and setsid, which it may lack.
TOOLS = ("cat", "df", "grep", "mkdir", "rm", "sleep", "tail", "tar", "uname", "setsid")


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@cache
def built_runner():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    command = c_build.build_command(["cc"], Path(folder, "runner"))
    subprocess.run([*command, "-O1"], check=True)  # at -O0 each start would take long to hash LiteRT
    return Path(folder, "runner")


def living(pids):
    """Tells of each process in this file, which need not exist yet, whether it is alive."""
    return [Path(f"/proc/{pid}/cwd").exists() for pid in pids.read_text().split()] if pids.exists() else []


def hurry(monkeypatch, module, pids):
    """While one of these processes is alive, an hour passes each time that the module reads its clock."""
    hours = []

    def monotonic():
        hours.append(any(living(pids)))
        return time.monotonic() + 3600 * sum(hours)

    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=monotonic, sleep=time.sleep))


def run_here(capsys, *flags, cases=SIX):
    """Calls `run` in this process, in the current folder."""
    path = Path("results.json")
    path.unlink(missing_ok=True)
    status = main(["run", *map(str, flags), *(f"--case={name}" for name in cases), f"--json={path}"])
    out, err = capsys.readouterr()
    document = json.loads(path.read_text()) if path.exists() else {"results": []}
    results = {result["case"]: result for result in document["results"]}
    verdicts = {name: result["verdict"] for name, result in results.items()}
    return SimpleNamespace(
        status=status, out=out, err=err, document=document, results=results, verdicts=verdicts
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def toolbox(folder, box):
    """Returns a folder for the PATH that has only the TOOLS of toybox or busybox, and a shell."""
    folder.mkdir()
    program = shutil.which(box)
    assert program, f"install {box}"
    for name in TOOLS:
        (folder / name).symlink_to(program)
    shell = shutil.which("mksh") if box == "toybox" else program  # as on Android
    assert shell, "install mksh"
    (folder / "sh").symlink_to(shell)
    return folder


def install_adb(folder, monkeypatch, path=None):
    """Puts the stand-in first on the PATH. Its one phone has the serial `PHONE 1`, and this PATH."""
    folder.mkdir()
    (folder / "adb").symlink_to(SUPPORT / "stand_in_adb.sh")
    (folder / "phones").write_text("PHONE 1\n")
    monkeypatch.setenv("STAND_IN_ADB", str(folder))
    monkeypatch.setenv("STAND_IN_ADB_PATH", str(path or os.environ["PATH"]))
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder


class Sshd:
    """Listens on loopback, and starts a real sshd for each connection, as inetd does. So it can cut them."""

    def __init__(self, folder, path):
        self.program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
        assert self.program, "install openssh-server"
        if not os.getuid():
            os.makedirs("/run/sshd", exist_ok=True)  # noqa: PTH103 - root's sshd does not start without it
        for name in ("host", "key", "other"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        self.folder, self.config, self.key = folder, folder / "ssh config", folder / "key"
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.is_up, self._connections, self._servers = True, [], []
        login = f'echo Welcome; PATH={shlex.quote(str(path))} exec sh -c "$SSH_ORIGINAL_COMMAND"'
        (folder / "sshd_config").write_text(
            f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/key.pub\nStrictModes no\nUsePAM no\n"
            f"KexAlgorithms curve25519-sha256\nPermitUserRC no\nForceCommand {login}\n"
        )
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {(folder / 'host.pub').read_text()}")
        self.config.write_text(
            f"Host board\n  Port {self.port}\n  User {getpass.getuser()}\n  IdentityFile {self.key}\n"
            "Host *\n  HostName 127.0.0.1\n  IdentitiesOnly yes\n  IdentityAgent none\n"
            f"  UserKnownHostsFile {folder}/known_hosts\n  GlobalKnownHostsFile /dev/null\n"
        )
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def _serve(self):
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                if not self.is_up:
                    connection.close()
                    continue
                self._connections.append(connection)
                command = [self.program, "-i", "-f", self.folder / "sshd_config", "-E", self.folder / "log"]
                self._servers.append(subprocess.Popen(command, stdin=connection, stdout=connection))

    def cut(self):
        while self._connections:
            with self._connections.pop() as connection, suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
        self.cut()
        for server in self._servers:
            server.wait(60)


@contextmanager
def meanwhile(action):
    thread = threading.Thread(target=action)
    thread.start()
    try:
        yield
    finally:
        thread.join()
