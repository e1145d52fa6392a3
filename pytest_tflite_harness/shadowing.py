"""Notices when a project's own `harness` package or harness.py takes the name of ours."""

import sys
from importlib.machinery import PathFinder
from pathlib import Path


def shadowing_problem() -> str | None:
    """The words for a module named `harness` that is not ours. This does not import it."""
    loaded = getattr(sys.modules.get("harness"), "__file__", None)
    first_on_path = getattr(PathFinder.find_spec("harness"), "origin", None)
    for file in map(Path, filter(None, (loaded, first_on_path))):
        is_package = file.stem == "__init__"
        if not (is_package and (file.parent / "suites" / "test_operators.py").is_file()):
            return (
                f"{file.parent if is_package else file} shadows the package `harness` of "
                "tflite-delegate-harness, which has the same name; rename it, or keep its folder off "
                "Python's import path (PYTHONPATH, and the folders that pytest and `python -m` add)"
            )
    return None
