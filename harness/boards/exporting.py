"""Writes an export. docs/reference/file-formats.md describes the folder."""

import json
import os
import secrets
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from copy import copy
from pathlib import Path
from urllib.parse import quote

import harness
from harness.accuracy.profiles import Profile
from harness.boards import expectations
from harness.boards.bundle import RUNNER, runner_source
from harness.boards.format import (
    COMPILED_FORMAT,
    FORMAT,
    MANIFEST,
    MANIFEST_MARK,
    MODEL,
    Form,
    checksum,
    escaped,
    id_of,
    with_count,
)
from harness.cases import Case
from harness.compilers.compiler import Compiler
from harness.errors import LeftOut, Unavailable, UsageError
from harness.files import write_whole
from harness.runner.compiling import COMPILERS_ENDINGS, compile_job
from harness.runner.execution import Job, ended_by, within_resources
from harness.runner.judge import prepare
from harness.runner.result import Verdict
from harness.runner.scope import Scope

CASES, EXPECTED = "cases", "expected"
COMPILED_MODEL, SOURCES = "compiled.tflite", "sources.txt"


class CompileStep:
    """Holds the compiler of one export, and gathers its verdicts. Raises UsageError if it does not work."""

    def __init__(self, compiler: Compiler) -> None:
        self.compiler, self.versions = compiler, compiler.check()
        self.sources: list[str] = []  # the lines that the manifest would have without a compiler
        self.verdicts: Counter[str] = Counter()

    def anew(self) -> "CompileStep":
        """Returns a step for another export, without trying the compiler again."""
        step = copy(self)
        step.sources, step.verdicts = [], Counter()
        return step


def check_empty(folder: Path) -> None:
    """So nothing is replaced, and no earlier outputs lie beside the new cases."""
    try:
        if (folder.exists() or folder.is_symlink()) and any(folder.iterdir()):
            raise UsageError(f"will not export into {folder}, which is not empty; name a new folder")
    except OSError as error:
        raise UsageError(f"cannot export into {folder}: {error.strerror}") from None


def export(
    folder: Path, cases: Iterable[Case], profile: Profile, scope: Scope, step: CompileStep | None = None
) -> int:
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
            header, lines = list(_header(folder, profile, scope)), []
            for case in cases:
                with suppress(LeftOut):
                    lines += _write_case(folder, case, profile, step)
                    written += 1
            if not written:
                raise UsageError(f"the profile {profile.name} leaves out every chosen case; choose more")
            undo.callback((folder / RUNNER.name).unlink, missing_ok=True)
            (folder / RUNNER.name).write_bytes(runner_source().encode())
            lines = [*header, *([_write_sources(folder, step)] if step else []), *lines]
            number = (
                COMPILED_FORMAT if step else FORMAT
            )  # an earlier release would miss the compiler's verdicts
            text = "\n".join([f"{MANIFEST_MARK} {number}", f"id {id_of(lines)}", *lines, ""])
            write_whole(folder / MANIFEST, text.encode())
            undo.pop_all()
    except OSError as error:
        raise UsageError(f"cannot export into {folder}: {error.strerror}") from None
    except Unavailable as reason:
        raise UsageError(str(reason)) from None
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
    if scope.selection:
        yield f"chosen {' '.join(quote(os.fsencode(option)) for option in scope.selection)}"
    if scope.shard:
        yield "shard {index} {count} {cases} {selection}".format(**scope.shard)
        yield f"selection {_store(folder / EXPECTED / 'selection.txt', ' '.join(scope.names).encode())}"


def _write_case(folder: Path, case: Case, profile: Profile, step: CompileStep | None) -> list[str]:
    """Returns the case's lines of the manifest. It has none if a compiler made no model of it."""
    prepared, own = prepare(case, profile), folder / CASES / case.name
    own.mkdir()
    first, built = f"case {case.name} {case.op} {case.dtype} {prepared.digest}", prepared.built
    packed = expectations.pack([run for session in built.sessions for run in session.runs], built.note)
    last = f"expected {_store(folder / EXPECTED / f'{case.name}.bin', packed)}"
    lines = [first, *_write_job(own, prepared.job, MODEL), last]
    if not step:
        return lines
    step.sources += lines
    try:
        compiled = compile_job(step.compiler, prepared.job)
    except COMPILERS_ENDINGS as error:
        ended = ended_by(error, [])
        ended = within_resources(ended) if case.has_large_count else ended
        step.sources.append(f"end {ended.verdict} {escaped(ended.message)}")
        step.verdicts[str(ended.verdict)] += 1
        return []
    step.verdicts[Verdict.COMPILED.value] += 1
    return [first, *_write_job(own, compiled.job, COMPILED_MODEL), last]


def _write_job(folder: Path, job: Job, model: str) -> Iterator[str]:
    yield from (f"step {action} {session}" for action, session in job.protocol if job.others)
    for number, session in enumerate(job.sessions):
        lines = _write_session(folder, f"session{number}." if number else "", session, model)
        yield from (f"session {number} {line}" if number else line for line in lines)


def _write_session(folder: Path, prefix: str, job: Job, model: str) -> Iterator[str]:
    """The names of its files start with `prefix`."""
    yield f"model {_store(folder / f'{prefix}{model}', job.model)}"
    yield f"nodes {with_count(job.nodes)}"
    assert job.outputs is not None
    for number, (inputs, outputs) in enumerate(zip(job.feeds, job.outputs, strict=True)):
        yield f"run {number}"
        for index, x in enumerate(inputs):
            stored = _store(folder / f"{prefix}input.{number}.{index}.bin", x.tobytes())
            yield f"input {stored} {Form(x.dtype, x.shape)}"
        for form in (Form(dtype, shape) for shape, dtype in outputs):
            yield f"output {form.size} {form}"


def _write_sources(folder: Path, step: CompileStep) -> str:
    """Returns the header's line for the file that has every case as it was before the compiler."""
    said = json.dumps({"command": step.compiler.command, "versions": step.versions})
    text = "\n".join([said, *step.sources, ""])
    return f"sources {_store(folder / EXPECTED / SOURCES, text.encode())}"


def _store(path: Path, content: bytes) -> str:
    path.write_bytes(content)
    return f"{path.name} {len(content)} {checksum(content)}"
