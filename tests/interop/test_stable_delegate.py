"""Stable-ABI delegates, on LiteRT. `delegate_checks.py` runs the example on each interpreter."""

import json
from pathlib import Path

import numpy as np
import pytest
from delegate_checks import SOURCE, STABLE_FAULT, STABLE_SOURCES, chain, compile_library, stable
from exported import comparable, exported, judged, on_board
from models import f32
from running import cases, python, results

import harness
from harness.backends import registry
from harness.backends.litert import ExternalDelegate
from harness.cli import main
from harness.runner.handle import BackendHandle

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

NAMES = (
    "RELU6-float32-values",
    "NEG-float32-resize",
    "ABS-float32-graph_then_RELU6",
    "RELU6-qint8-calibrated",
)


def chosen():
    return [case for name in NAMES for case in cases(name)]


def judged_directly(fault):
    return results(
        BackendHandle(registry.for_delegate(stable(), {STABLE_FAULT: fault}), in_process=True), chosen()
    )


def flags(fault):
    return ["--delegate", stable(), f"--delegate-option={STABLE_FAULT}={fault}"]


def test_only_what_it_ran_is_judged_and_a_planted_fault_is_named():
    right, wrong = judged_directly("none"), judged_directly("no_upper_limit")
    assert [result.verdict for result in right] == ["pass", "pass", "unsupported", "unsupported"]
    assert [result.verdict for result in wrong] == ["fail", "pass", "unsupported", "unsupported"]
    assert wrong[0].worst[0]["got"] > wrong[0].worst[0]["expected"] == 6


def test_an_error_has_its_words_and_its_errno():
    result = judged_directly("fail_invoke")[0]
    assert result.verdict == "error"
    assert "stable: operator 21 timed out" in result.message
    assert "its errno is 5" in result.message


def test_its_name_and_version_are_recorded():
    assert ExternalDelegate(stable()).versions()["example_stable_delegate"] == "1.0.0"


def test_a_board_gives_the_results_of_a_direct_run(tmp_path):
    Path("settings.json").write_text('{"google_edgetpu_settings": {"model_identifier": "no_upper_limit"}}')
    folder = exported(tmp_path / "export", chosen())
    on_board(folder, "--delegate", stable(), "--delegate-option=settings=settings.json")
    assert comparable(judged(folder)) == comparable(judged_directly("no_upper_limit"))
    said = on_board(folder, "--delegate", stable(), "--delegate-option=colour=red", "--restart", status=2)
    assert "there is no field 'colour'" in said
    assert len(said.splitlines()) == 1


def test_compare_names_the_node_and_its_script_needs_no_harness(tmp_path, monkeypatch):
    Path("m.tflite").write_bytes(chain("NEG", "SQUARE", "RELU6"))
    np.save("x.npy", f32(2, 3))
    options = [*flags("no_upper_limit"), "--input=x.npy", "--json=out.json", "--repro=bug"]
    assert main(["compare", "m.tflite", *options]) == 1
    nodes = json.loads(Path("out.json").read_text())["nodes"]
    assert [row["verdict"] for row in nodes] == ["pass", "unsupported", "fail"]
    assert "harness" not in Path("bug/repro.py").read_text().replace(stable(), "")
    done = python("bug/repro.py", cwd=tmp_path)
    assert (done.returncode, "expected 6.0" in done.stdout) == (1, True), done.stderr
    Path("fixed.c").write_text(STABLE_SOURCES[0].read_text().replace(" && fault != NO_UPPER_LIMIT", ""))
    compile_library("libfixed.so", "-O0", f"-I{STABLE_SOURCES[0].parent}", "fixed.c")
    monkeypatch.setenv("LD_PRELOAD", stable())  # this build takes the opaque API from its host
    assert python("bug/repro.py", "libfixed.so", cwd=tmp_path).returncode == 0


def from_source(source, *arguments):
    Path("odd.c").write_text(source)
    return compile_library(Path("libodd.so").absolute(), "odd.c", *arguments)


def described(fields, plugin="{none, none}"):
    return f"""
        #include <stdio.h>
        #include <stdlib.h>
        void *none(void) {{ return 0; }}
        void *tells(void) {{ printf("look in %s", getenv("TFLITE_STABLE_DELEGATE_LIBRARY_PATH")); return 0; }}
        void *plugin[3] = {plugin}, *TFL_TheStableDelegate[4] = {{{fields}}};
    """


BAD = {
    "version 2.0.0 of the stable delegate ABI": described('"2.0.0", "x", "1", plugin'),
    "version 10.0.0 of the stable delegate ABI": described('"10.0.0", "x", "1", plugin'),
    "does not start with an ABI version": described('0, "x", "1", plugin'),
    "TFL_TheStableDelegate does not start": "void *TFL_TheStableDelegate(void) { return 0; }",
    "name a library with it in LD_PRELOAD": "int TfLiteOpaqueTensorData(void), "
    "(*TFL_TheStableDelegate)(void) = TfLiteOpaqueTensorData;",
    "has no delegate_plugin": described('"1.0.0", "x", "1", 0'),
    "has no function create": described('"1.0.0", "x", "1", plugin', "{0, none}"),
    "has no function destroy": described('"1.0.0", "x", "1", plugin', "{none}"),
    "does not start: it gives no reason": described('"1.7.0-rc1", 0, 0, plugin'),
    "does not start: look in {folder}": described('"1.0.0", "x", "1", plugin', "{tells, none}"),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_library_gets_one_line_with_its_path_and_the_cause(cause):
    library = from_source(BAD[cause])
    with pytest.raises(harness.UsageError) as raised:
        ExternalDelegate(library)
    (line,) = str(raised.value).splitlines()
    assert cause.format(folder=Path.cwd()) in line
    assert library in line


def test_settings_that_the_delegate_refuses_get_its_own_words():
    with pytest.raises(harness.UsageError, match=r"rejects '.*=typo': stable: there is no fault typo"):
        ExternalDelegate(stable(), {STABLE_FAULT: "typo"})


def test_a_library_with_both_entry_points_is_loaded_as_a_classic_one():
    library = from_source('const char *TFL_TheStableDelegate[4] = {"9.0.0"};', "-O0", SOURCE)
    session = ExternalDelegate(library, {"fault": "no_upper_limit"}).load(chain("RELU6"))
    assert session.run([f32(1, 9)])[0].tolist() == [1, 9]
