"""Writes an export. docs/board-format.md describes the folder."""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import harness
from harness.accuracy.profiles import Profile
from harness.boards import expectations
from harness.boards.bundle import RUNNER, runner_source
from harness.boards.format import (
    FORMAT,
    MANIFEST,
    MANIFEST_MARK,
    MODEL,
    Form,
    checksum,
    id_of,
    with_count,
)
from harness.cases import Case, Run
from harness.errors import LeftOut, UsageError
from harness.files import write_whole
from harness.runner.execution import Job
from harness.runner.judge import prepare
from harness.runner.scope import Scope

CASES, EXPECTED = "cases", "expected"


def check_empty(folder: Path) -> None:
    """So nothing is replaced, and no earlier outputs lie beside the new cases."""
    try:
        if (folder.exists() or folder.is_symlink()) and any(folder.iterdir()):
            raise UsageError(f"will not export into {folder}, which is not empty; name a new folder")
    except OSError as error:
        raise UsageError(f"cannot export into {folder}: {error.strerror}") from None


def export(folder: Path, cases: Iterable[Case], profile: Profile, scope: Scope) -> int:
    """Returns the number of cases written, which lacks those that the profile leaves out.

    The manifest comes last, so a folder that has one is whole. After an error nothing is left.
    """
    check_empty(folder)
    written = 0
    try:
        with ExitStack() as undo:
            if not folder.exists():
                folder.mkdir(parents=True)
                undo.callback(_remove_if_empty, folder)
            for name in (CASES, EXPECTED):
                (folder / name).mkdir()  # of two exports at once, the second stops here
                undo.callback(shutil.rmtree, folder / name, ignore_errors=True)
            lines = list(_header(folder, profile, scope))
            for case in cases:
                with suppress(LeftOut):
                    lines += _write_case(folder, case, profile)
                    written += 1
            if not written:
                raise UsageError(f"the profile {profile.name} leaves out every chosen case; choose more")
            undo.callback((folder / RUNNER.name).unlink, missing_ok=True)
            (folder / RUNNER.name).write_bytes(runner_source().encode())
            text = "\n".join([f"{MANIFEST_MARK} {FORMAT}", f"id {id_of(lines)}", *lines, ""])
            write_whole(folder / MANIFEST, text.encode())
            undo.pop_all()
    except OSError as error:
        raise UsageError(f"cannot export into {folder}: {error.strerror}") from None
    return written


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _header(folder: Path, profile: Profile, scope: Scope) -> Iterator[str]:
    yield f"harness {harness.__version__}"
    yield f"token {secrets.token_hex(8)}"  # gives it an id of its own, which earlier outputs do not name
    yield f"profile {profile.name}"
    yield f"depth {scope.depth}"
    if scope.seed is not None:
        yield f"seed {scope.seed}"
    if scope.shard:
        yield "shard {index} {count} {cases} {selection}".format(**scope.shard)
        yield f"selection {_store(folder / EXPECTED / 'selection.txt', ' '.join(scope.names).encode())}"


def _write_case(folder: Path, case: Case, profile: Profile) -> Iterator[str]:
    prepared, own = prepare(case, profile), folder / CASES / case.name
    own.mkdir()
    yield f"case {case.name} {case.op} {case.dtype} {prepared.digest}"
    built = prepared.built
    yield from (f"step {action} {session}" for action, session in built.protocol if built.others)
    for number, (job, session) in enumerate(zip(prepared.job.sessions, built.sessions, strict=True)):
        lines = _write_session(own, f"session{number}." if number else "", job, session.runs)
        yield from (f"session {number} {line}" if number else line for line in lines)
    packed = expectations.pack([run for session in built.sessions for run in session.runs], built.note)
    yield f"expected {_store(folder / EXPECTED / f'{case.name}.bin', packed)}"


def _write_session(folder: Path, prefix: str, job: Job, runs: Iterable[Run]) -> Iterator[str]:
    """The names of its files start with `prefix`."""
    yield f"model {_store(folder / f'{prefix}{MODEL}', job.model)}"
    yield f"nodes {with_count(job.nodes)}"
    for number, run in enumerate(runs):
        yield f"run {number}"
        for index, x in enumerate(run.inputs):
            stored = _store(folder / f"{prefix}input.{number}.{index}.bin", x.tobytes())
            yield f"input {stored} {Form(x.dtype, x.shape)}"
        for form in (Form(expected.dtype, expected.shape) for expected in run.expected):
            yield f"output {form.size} {form}"


def _store(path: Path, content: bytes) -> str:
    path.write_bytes(content)
    return f"{path.name} {len(content)} {checksum(content)}"
