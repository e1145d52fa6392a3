"""The modules that are joined into an export's `run_on_board.py` can share one file, under Python 3.7."""

import ast
import re
import sys
import tomllib
from collections import defaultdict

from running import ROOT

from harness.boards.bundle import bundled_modules, runner_source

# ruff knows the grammar of each version, but not its library.
NEWER_THAN_3_7 = re.compile(
    r"\.remove(prefix|suffix)\(|\bzip\(.*strict=|catch_warnings\(\w|math\.prod|missing_ok|waitstatus_to"
    r"|^from (functools|typing|itertools) import .*"
    r"\b(cache|cached_property|Protocol|Literal|TypeAlias|pairwise)\b",
    re.MULTILINE,
)


def test_it_imports_only_numpy_and_the_standard_library_of_python_3_7():
    tree = ast.parse(runner_source(), feature_version=(3, 7))
    modules = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in ast.walk(tree) if isinstance(node, ast.Import) for name in node.names}
    assert {module.partition(".")[0] for module in modules} - sys.stdlib_module_names == {"numpy"}
    assert not NEWER_THAN_3_7.search(runner_source())


def test_ruff_holds_exactly_these_modules_to_python_3_7():
    patterns = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["ruff"]["per-file-target-version"]
    listed = set()
    for pattern in patterns:
        folder, _, names = pattern.removesuffix(".py").rpartition("/")
        listed |= {f"{folder}/{name}.py" for name in names.strip("{}").split(",")}
    assert listed == {"/".join(each.path.parts[len(ROOT.parts) :]) for each in bundled_modules()}


def test_no_name_has_two_meanings():
    meanings = defaultdict(set)
    for node in ast.parse(runner_source()).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [each.asname or each.name for each in node.names]
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names = [node.name]
        else:
            stored = (each for each in ast.walk(node) if isinstance(each, ast.Name))
            names = [each.id for each in stored if isinstance(each.ctx, ast.Store)]
            loops = (each for each in ast.walk(node) if isinstance(each, ast.comprehension))
            names = set(names) - {
                word for loop in loops for word in re.findall(r"\w+", ast.unparse(loop.target))
            }
        for name in names:
            typing = isinstance(node, ast.ImportFrom) and node.module in ("typing", "collections.abc")
            meanings[name].add("a type" if typing else ast.unparse(node))
    assert [name for name, found in meanings.items() if len(found) > 1] == []


def test_nothing_lies_between_the_imports_of_a_module_and_none_of_ours_is_renamed():
    for module in bundled_modules():
        statements = ast.parse(module.path.read_text()).body[1:]
        assert len(statements) == len(module.imports) + len(ast.parse(module.code).body), module.path
        assert not re.search(
            r"^from harness.* as ", "\n".join(map(ast.unparse, module.imports)), re.MULTILINE
        )
