"""Writes out the sources of the runner in C, and builds them. docs/devices.md describes the runner."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from harness.errors import UsageError
from harness.files import writing
from harness.process.program import run_program

SOURCES = Path(__file__).with_name("c_runner")
PROGRAM = "runner"
_BUILD_SECONDS = 600


def write_sources(folder: Path) -> None:
    """Raises UsageError rather than replace a file that differs, which may hold the user's changes."""
    sources = sorted(SOURCES.rglob("*.[ch]"))
    copies = [folder / source.relative_to(SOURCES) for source in sources]
    with writing(folder, "the runner's sources"):
        for source, copy in zip(sources, copies, strict=True):
            if copy.exists() and copy.read_bytes() != source.read_bytes():
                raise UsageError(f"will not replace {copy}, which is not this release's; name a new folder")
        for source, copy in zip(sources, copies, strict=True):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)


def build_command(compiler: Sequence[str], program: Path, devices: Sequence[Path] = ()) -> list[str]:
    """`devices` are the sources of a device that is to take the place of LiteRT."""
    own = devices or sorted((SOURCES / "litert").glob("*.c"))
    sources = [str(path.absolute()) for path in (*sorted(SOURCES.glob("*.c")), *own)]
    return [*compiler, "-O2", f"-I{SOURCES}", "-o", str(program), *sources, "-ldl"]


def build(compiler: Sequence[str], program: Path, devices: Sequence[Path] = ()) -> Path:
    """Returns `program`. Raises UsageError with the compiler's first complaint."""
    try:
        finished = run_program(build_command(compiler, program, devices), _BUILD_SECONDS)
    except OSError as error:
        raise UsageError(f"cannot run the C compiler {compiler[0]}: {error.strerror}") from None
    if finished.status != 0:
        lines = finished.output.splitlines()
        complaints = [line for line in lines if "error" in line or "undefined" in line]
        cause = next(iter(complaints or lines), finished.how)
        raise UsageError(f"{compiler[0]} cannot build the runner: {cause}")
    return program
