"""Building the runner in C, and running it on an export."""

import os
import subprocess
from pathlib import Path

import ai_edge_litert
from exported import exported
from running import cases

from harness.boards.c_build import SOURCES

WHEEL = Path(ai_edge_litert.__file__).parent
LIBRARY = WHEEL / "libLiteRt.so"
STRICT = ("-Wall", "-Wextra", "-Werror")


def built(folder, compiler="cc"):
    """It is not optimized, which takes a third of the time."""
    sources = sorted(SOURCES.rglob("*.c"))
    subprocess.run([compiler, *STRICT, "-o", folder / "runner", *sources, "-ldl"], check=True)
    return folder / "runner"


def faulty_library(folder):
    source, library = Path(__file__).with_name("faulty_litert.c"), folder / "libfaulty.so"
    flags = ["-shared", "-fPIC", f"-L{WHEEL}", f"-Wl,-rpath,{WHEEL}", "-lLiteRt", "-ldl"]
    subprocess.run(["cc", *STRICT, "-o", library, source, *flags], check=True)
    return library


def export_of(folder, patterns, plain=False):
    return exported(folder, [case for pattern in patterns for case in cases(pattern)], plain=plain)


def run_runner(*words, status=0, variables=(), **keywords):
    """It must print one line on stderr if it stops, and otherwise none."""
    done = subprocess.run(
        [str(word) for word in words],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | dict(variables),
        **keywords,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (status, status == 2), done.stderr
    return done
