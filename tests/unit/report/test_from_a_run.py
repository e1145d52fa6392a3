"""The page and the JUnit XML that a run writes itself."""

import shlex
from xml.etree import ElementTree

from running import command, pytest_run
from stored import run_main

from harness.report.rerun import flags_of, rerun_command
from harness.report.stored.reading import read

OWN_TEST = """
import numpy as np

def test_mine(check_op):
    check_op("RELU", np.float32([-1, 7]), lambda x: np.maximum(x, 0))
    check_op("RELU6", np.float32([-1, 7]), lambda x: np.clip(x, 0, 6))
"""


def properties(path):
    tests = ElementTree.parse(path).iter("testcase")
    return {
        test.get("name"): [(p.get("name"), p.get("value")) for p in test.iter("property")] for test in tests
    }


def test_a_failing_run_writes_both_under_xdist(tmp_path):
    (tmp_path / "known.toml").write_text(
        'format = 1\n[[known]]\ncases = ["RELU6-float32-large"]\nreason = "<a> & \\u001b]]>"\n'
    )
    cases = ["--case=RELU6-float32-values", "--case=RELU-float32-tiny", "--case=RELU6-float32-large"]
    done = command(
        *("run", "--backend=misbehaving:ReluForRelu6", "--backend=misbehaving:NoDevice", *cases, "-n", "1"),
        *("--known-failures=known.toml", "--html=page.html", "--junit-xml=j.xml"),
        cwd=tmp_path,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    page = (tmp_path / "page.html").read_text()
    assert "1 serious fault on ReluForRelu6 (a filtered run)" in page
    assert "--backend misbehaving:ReluForRelu6 --profile standard" in page
    found = [dict(each) for each in properties(tmp_path / "j.xml").values()]
    own = {each["case"].rpartition("-")[2]: each for each in found if each["backend"] == "ReluForRelu6"}
    assert {label: each["verdict"] for label, each in own.items()} == {
        "values": "fail",
        "tiny": "pass",
        "large": "known",
    }
    assert (own["large"]["observed"], own["large"]["reason"]) == ("fail", "<a> & \\x1b]]>")
    assert float(own["values"]["bound_used"]) > 1
    assert {each["verdict"] for each in found if each["backend"] != "ReluForRelu6"} == {"unavailable"}


def test_a_users_test_has_each_verdict_and_a_command_that_reruns_it(tmp_path):
    (tmp_path / "test_own.py").write_text(OWN_TEST)
    pytest_run("--backend=misbehaving:ReluForRelu6", "--junitxml=j.xml", "--json=r.json", cwd=tmp_path)
    (found,) = properties(tmp_path / "j.xml").values()
    assert [value for name, value in found if name == "verdict"] == ["pass", "fail"]
    file = read(tmp_path / "r.json")
    (wrong,) = (each for each in file.results if each.verdict == "fail")
    words = shlex.split(rerun_command(wrong, flags_of(file.info(wrong.backend), wrong.profile)))
    again = pytest_run(*words[1:], cwd=tmp_path)
    assert (words[0], again.returncode, f"FAIL {wrong.case}" in again.stdout) == ("pytest", 1, True)


def test_a_page_that_cannot_be_written_stops_the_run_before_it_starts(tmp_path, capsys):
    for flags in (
        ["--html", tmp_path / "no" / "p.html"],
        ["--html", tmp_path / "x", "--json", tmp_path / "x"],
    ):
        status, out, err = run_main(capsys, "run", "--backend=CpuRef", "--case=RELU-float32-nan", *flags)
        assert (status, out, "cannot write the report" in err) == (2, "", True)
