"""The operators of docs/contributing.md, added to a copy of the package: new files alone, and no edit."""

import json
import shutil

from manual import samples, words_of
from running import ROOT, can_run, command

PAGE = "docs/contributing.md"


def results_of(line, folder):
    done = command(*words_of(line)[1:], "--json=r.json", cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads((folder / "r.json").read_text())["results"]


def test_three_files_and_one_function_for_each_backend(tmp_path):
    shutil.copytree(ROOT / "harness", tmp_path / "harness", ignore=shutil.ignore_patterns("*.nb[ci]"))
    for sample in (each for each in samples(PAGE) if each.startswith("# harness/")):
        with (tmp_path / sample.partition("\n")[0].removeprefix("# ")).open("x") as file:
            file.write(sample)
    (lines,) = samples(PAGE, "sh")
    found, permuted = (results_of(line, tmp_path) for line in lines.splitlines())
    assert [(r["op"], r["verdict"]) for r in permuted] == [("STABLEHLO_TRANSPOSE", "pass")] * 12
    backends = {"CpuRef", "CpuAcc", "CudaOnHost"} if can_run("CudaOnHost") else {"CpuRef", "CpuAcc"}
    found = [r for r in found if r["backend"] in backends]
    assert {(r["op"], r["profile"], r["verdict"]) for r in found} == {("STABLEHLO_CBRT", "strict", "pass")}
    assert {(r["backend"], r["dtype"]) for r in found} == {
        (backend, dtype) for backend in backends for dtype in ("float32", "float16")
    }
    assert {"nan", "edges", "resize"} < {r["case"].rpartition("-")[2] for r in found}
