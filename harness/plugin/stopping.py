"""Ends a pytest run with exit status 2 when the user's options or the harness itself are at fault."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from harness.errors import UsageError, internal_error
from harness.report.printing import print_problem
from pytest_tflite_harness.options import PROBLEM


@contextmanager
def stopping_on_errors(config: pytest.Config) -> Iterator[None]:
    """For the harness's own work in a hook. An xdist worker hands the cause to its controller."""
    try:
        yield
    except (pytest.exit.Exception, pytest.UsageError):
        raise
    except Exception as error:
        problem = str(error) if isinstance(error, UsageError) else internal_error(error)
        getattr(config, "workeroutput", {})[PROBLEM] = problem
        pytest.exit(problem, returncode=2)


def passed_through(error: BaseException, owner: object) -> bool:
    """Whether the error was raised inside a method of `owner`."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_locals.get("self", error) is owner for frame, _ in frames)


def report_lost_output(config: pytest.Config, error: OSError) -> bool:
    """If pytest could not print, says so and discards the output, or Python would fail again at exit."""
    has_terminal = config.pluginmanager.hasplugin("terminalreporter")
    if not (has_terminal and passed_through(error, config.get_terminal_writer())):
        return False
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    print_problem(f"cannot write the standard output: {error.strerror}")
    return True
