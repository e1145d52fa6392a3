"""From the flags of `sweep`, `repro` and `compare` to the backend that they name."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.accuracy.profiles import find_profile
from harness.diagnose.target import Target
from harness.errors import UsageError
from harness.runner.settings import Settings
from pytest_tflite_harness.options import given_in


@contextmanager
def target_of(arguments: argparse.Namespace) -> Iterator[Target]:
    given = given_in(arguments)
    count = len([*given.get("backend", ()), *given.get("delegate", ())])
    if count != 1 and (count or "compile" not in given):
        raise UsageError(f"{arguments.command} takes one --backend B, or one --delegate PATH")
    settings = Settings(given, Path.cwd())
    try:
        (spec,) = settings.backends
        handle = settings.handle(spec)
        if handle.info.unavailable:
            raise UsageError(f"{spec.name} is unavailable: {handle.info.unavailable}")
        profile = settings.profile or find_profile(handle.info.profile)
        flags = tuple(settings.rerun_options(spec, profile.name))
        spec = replace(spec, compiler=settings.compiler)
        options, in_process = settings.options, "in-process" in given
        yield Target(handle, profile, spec, options, settings.timeout, in_process, flags, settings.reference)
    finally:
        settings.close()
