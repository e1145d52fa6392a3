"""A reproducer's script drives each runtime that is not a plain interpreter."""

from contextlib import closing

import pytest
from diagnosing import target
from running import ROOT, cases, python

from harness.diagnose.oracle import examine
from harness.diagnose.shrink import Shrunk
from harness.report.reproducer import write_reproducer
from harness.runner.judge import prepare

VULKAN = ROOT / ".venv" / "vulkan"


@pytest.mark.parametrize(
    ("name", "options", "wrong"),
    [
        ("WebGpu", {}, "TANH-float32-nan"),
        ("OpenVino", {}, "EXP-float32-nan"),
        ("Xnnpack", {"fp16": True}, ""),
    ],
)
def test_its_status_is_the_verdict(name, options, wrong, tmp_path, monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", str(VULKAN / "icd.json"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(VULKAN / "loader"), prepend=":")
    (tmp_path / "harness.py").write_text("raise ImportError")
    chosen = target(name, **options)
    if name == "Xnnpack" and chosen.handle.info.unavailable:
        pytest.skip(chosen.handle.info.unavailable)
    with closing(chosen.handle):
        for case in (*cases("SUB-float32-shape_2x3x5x7"), *(cases(wrong) if wrong else ())):
            evidence = examine(prepare(case, chosen.profile), chosen.handle, chosen.profile, case.name)
            write_reproducer(tmp_path / "bug", Shrunk(evidence, evidence), chosen, "")
            done = python("bug/repro.py", cwd=tmp_path, path=[tmp_path])
            assert (done.returncode, "expected nan" in done.stdout) == (case.name == wrong,) * 2, done.stderr
