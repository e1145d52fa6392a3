"""Joins `run_on_board.py` and the modules of the harness that it imports into the one file of an export.

So a board blames a failure by the same code as a direct run. The modules end up in one namespace, and must
run under Python 3.7 with numpy alone: pyproject.toml lists them, so that ruff holds them to that version.
"""

import ast
import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import harness

RUNNER = Path(__file__).with_name("run_on_board.py")
_ROOT = Path(harness.__file__).parents[1]
_NOTE = """\
# `tflite-harness export` joined this file from modules of tflite-delegate-harness {version}. Each has a
# heading below, and comes after those that it uses. The command line is at the end."""


class _Module:
    """Splits the source of a module into its docstring, its imports and the code below them."""

    def __init__(self, path: Path) -> None:
        self.path, source = path, path.read_text(encoding="utf-8")
        tree = ast.parse(source)
        self.docstring = ast.get_docstring(tree) or ""
        self.imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
        self.code = "\n".join(source.split("\n")[self.imports[-1].end_lineno :]).strip()

    def our_imports(self) -> Iterator[tuple[Path, str]]:
        """Yields each module of the harness that it imports, with its name if it is imported as a whole."""
        for node in self.imports:
            if isinstance(node, ast.ImportFrom) and _is_ours(node):
                path = _ROOT.joinpath(*str(node.module).split("."))
                if path.is_dir():
                    yield from ((path / f"{each.name}.py", each.name) for each in node.names)
                else:
                    yield path.with_suffix(".py"), ""

    def section(self) -> str:
        heading = f"==== {self.path.relative_to(_ROOT).as_posix()} ".ljust(108, "=")
        comment = heading if self.path == RUNNER else f"{heading}\n{self.docstring}"
        return textwrap.indent(comment, "# ", lambda _: True).replace("# \n", "#\n") + f"\n\n{self.code}"


def bundled_modules() -> list[_Module]:
    """Returns the runner and all that it imports of the harness, each after the modules that it uses."""
    found: dict[Path, _Module] = {}

    def add(path: Path) -> None:
        if path not in found:
            module = _Module(path)
            for imported, _ in module.our_imports():
                add(imported)
            found[path] = module

    add(RUNNER)
    return list(found.values())


@cache  # a run on a device makes an export of each batch
def runner_source() -> str:
    """Returns the text of an export's `run_on_board.py`."""
    modules = bundled_modules()
    whole = sorted({name for module in modules for _, name in module.our_imports() if name})
    head = [
        f'#!/usr/bin/env python3\n"""{modules[-1].docstring}\n"""',
        _NOTE.format(version=harness.__version__),
        "\n".join(_merged_imports(modules)),
        *(f"{name} = sys.modules[__name__]  # that module is now part of this one" for name in whole),
    ]
    return "\n\n\n".join(["\n\n".join(head), *(module.section() for module in modules)]) + "\n"


def _is_ours(node: ast.ImportFrom) -> bool:
    return str(node.module).partition(".")[0] == harness.__name__


def _merged_imports(modules: list[_Module]) -> Iterator[str]:
    plain: set[str] = set()
    names: dict[str, set[str]] = {}
    for node in (node for module in modules for node in module.imports):
        if isinstance(node, ast.Import):
            plain.add(ast.unparse(node))
        elif not _is_ours(node):
            names.setdefault(str(node.module), set()).update(map(ast.unparse, node.names))
    yield f"from __future__ import {', '.join(sorted(names.pop('__future__')))}\n"
    yield from sorted(plain)
    for module, imported in sorted(names.items()):
        yield " \\\n    ".join(textwrap.wrap(f"from {module} import {', '.join(sorted(imported))}", 104))
