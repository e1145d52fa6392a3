"""Writes an export. docs/reference/file-formats.md describes the folder."""

import json
import os
import secrets
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import harness
from harness.accuracy.profiles import Profile
from harness.boards import expectations
from harness.boards.bundle import RUNNER, runner_source
from harness.boards.deriving import should_derive
from harness.boards.format import (
    COMPILED_FORMAT,
    FORMAT,
    MANIFEST,
    MANIFEST_MARK,
    MODEL,
    PACKED_FORMAT,
    Form,
    escaped,
    id_of,
    with_count,
)
from harness.boards.storing import Packs, PlainFiles, Store
from harness.cases import Case, Run
from harness.compilers.compiler import Compiler
from harness.errors import LeftOut, Unavailable, UsageError
from harness.files import write_whole
from harness.runner.compiling import COMPILERS_ENDINGS, compile_job
from harness.runner.execution import Job, ended_by, within_resources
from harness.runner.judge import Prepared, prepare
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
    folder: Path,
    cases: Iterable[Case],
    profile: Profile,
    scope: Scope,
    step: CompileStep | None = None,
    plain: bool = False,
) -> int:
    """Returns the number of cases written, which lacks those that the profile leaves out.

    A `plain` export has a file for each model and input, and stores every expectation.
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
            writer = _CaseWriter(folder, profile, step, plain)
            for case in cases:
                with suppress(LeftOut):
                    lines += writer.write(case)
                    written += 1
            writer.flush()
            if not written:
                raise UsageError(f"the profile {profile.name} leaves out every chosen case; choose more")
            undo.callback((folder / RUNNER.name).unlink, missing_ok=True)
            (folder / RUNNER.name).write_bytes(runner_source().encode())
            lines = [*header, *([_write_sources(folder, step)] if step else []), *lines]
            # A release that reads only format 1 would miss the compiler's verdicts.
            number = PACKED_FORMAT if not plain else COMPILED_FORMAT if step else FORMAT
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
        names = " ".join(scope.names).encode()
        yield f"selection {PlainFiles(folder / EXPECTED).add('selection.txt', names)}"


class _CaseWriter:
    """Stores the cases of one export."""

    def __init__(self, folder: Path, profile: Profile, step: CompileStep | None, plain: bool) -> None:
        self._profile, self._step, self._plain = profile, step, plain
        store = PlainFiles if plain else Packs
        self._cases: Store = store(folder / CASES)
        self._expected: Store = store(folder / EXPECTED)

    def write(self, case: Case) -> list[str]:
        """Returns the case's lines of the manifest. It has none if a compiler made no model of it."""
        prepared, step = prepare(case, self._profile), self._step
        first = f"case {case.name} {case.op} {case.dtype} {prepared.digest}"
        job = list(self._write_job(case.name, prepared.job, MODEL))
        last = list(self._write_expected(case.name, prepared))
        lines = [first, *job, *last]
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
        return [first, *self._write_job(case.name, compiled.job, COMPILED_MODEL), last[-1]]

    def flush(self) -> None:
        self._cases.flush()
        self._expected.flush()

    def _write_expected(self, name: str, prepared: Prepared) -> Iterator[str]:
        runs: list[Run] = []
        for number, (session, job) in enumerate(
            zip(prepared.built.sessions, prepared.job.sessions, strict=True)
        ):
            if not self._plain and should_derive(job.model, session.runs, self._profile):
                runs += (replace(run, expected=()) for run in session.runs)
                yield _of_session(number, "derived")
            else:
                runs += session.runs
        yield f"expected {self._expected.add(f'{name}.bin', expectations.pack(runs, prepared.built.note))}"

    def _write_job(self, name: str, job: Job, model: str) -> Iterator[str]:
        yield from (f"step {action} {session}" for action, session in job.protocol if job.others)
        for number, session in enumerate(job.sessions):
            lines = self._write_session(f"{name}/session{number}." if number else f"{name}/", session, model)
            yield from (_of_session(number, line) for line in lines)

    def _write_session(self, prefix: str, job: Job, model: str) -> Iterator[str]:
        """The names of its files start with `prefix`."""
        yield f"model {self._cases.add(f'{prefix}{model}', job.model)}"
        yield f"nodes {with_count(job.nodes)}"
        assert job.outputs is not None
        for number, (inputs, outputs) in enumerate(zip(job.feeds, job.outputs, strict=True)):
            yield f"run {number}"
            for index, x in enumerate(inputs):
                stored = self._cases.add(f"{prefix}input.{number}.{index}.bin", x.tobytes(), x.itemsize)
                yield f"input {stored} {Form(x.dtype, x.shape)}"
            for form in (Form(dtype, shape) for shape, dtype in outputs):
                yield f"output {form.size} {form}"


def _of_session(number: int, line: str) -> str:
    return f"session {number} {line}" if number else line


def _write_sources(folder: Path, step: CompileStep) -> str:
    """Returns the header's line for the file that has every case as it was before the compiler."""
    said = json.dumps({"command": step.compiler.command, "versions": step.versions})
    text = "\n".join([said, *step.sources, ""])
    return f"sources {PlainFiles(folder / EXPECTED).add(SOURCES, text.encode())}"
