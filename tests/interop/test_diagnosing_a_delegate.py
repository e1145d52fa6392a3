"""`compare` and `repro` on a real external delegate, which takes only some nodes."""

import json

import numpy as np
import pytest
from delegate_checks import chain, tiny
from running import python

from harness.cli import main


@pytest.fixture(autouse=True)
def in_a_folder_with_a_model(in_an_empty_folder, tmp_path):
    (tmp_path / "m.tflite").write_bytes(chain("NEG", "SQUARE", "RELU6", "EXP", "RELU"))
    np.save("x.npy", np.array([2, 3], np.float32))


@pytest.mark.parametrize(
    ("fault", "verdict", "status"),
    [("no_upper_limit", "fail", 1), ("segfault", "crash", -11), ("fail_invoke", "error", 1)],
)
def test_compare_names_the_node_and_the_script_shows_it(tmp_path, fault, verdict, status):
    flags = ["--delegate", tiny(), f"--delegate-option=fault={fault}", "--input=x.npy", "--json=out.json"]
    assert main(["compare", "m.tflite", *flags, "--repro=bug"]) == 1
    document = json.loads((tmp_path / "out.json").read_text())
    assert [(f["node"], f["op"], f["verdict"]) for f in document["faults"]] == [(2, "RELU6", verdict)]
    assert [row["verdict"] for row in document["nodes"]] == [
        "pass",
        "unsupported",
        verdict,
        "unsupported",
        "pass",
    ]
    script = (tmp_path / "bug" / "repro.py").read_text()
    assert "harness" not in script.replace(tiny(), "")
    assert python("bug/repro.py", cwd=tmp_path).returncode == status
    (tmp_path / "bug" / "repro.py").write_text(script.replace(repr({"fault": fault}), "{}"))
    assert python("bug/repro.py", tiny(), cwd=tmp_path).returncode == 0


def test_a_right_delegate_passes_with_its_fallbacks_named(tmp_path):
    assert main(["compare", "m.tflite", "--delegate", tiny(), "--input=x.npy", "--json=out.json"]) == 0
    document = json.loads((tmp_path / "out.json").read_text())
    assert [row["ran_by"] for row in document["nodes"]] == ["backend", "runtime"] * 2 + ["backend"]
    assert document["whole"]["verdict"] == "pass"
