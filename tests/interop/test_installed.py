"""The wheel and the example plugin, built and installed outside the checkout."""

import json
import re

import pytest
from running import ROOT, pytest_run, python
from sampling import only_in_full


def install(project, target):
    flags = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", target)
    done = python("-m", "pip", "install", *flags, project, cwd=target.parent)
    assert done.returncode == 0, done.stderr
    return target


@only_in_full
def test_the_wheel_runs_the_suites_outside_the_checkout(tmp_path):
    site = install(ROOT, tmp_path / "site")
    where = python("-c", "import harness; print(harness.__file__)", cwd=tmp_path, path=[site])
    assert where.stdout.startswith(str(site))
    for name in (
        "py.typed",
        "suites/pytest.ini",
        "boards/run_on_board.py",
        "backends/gpu_acc/library.cuh",
        "backends/gpu_acc/host_shim.h",
    ):
        assert (site / "harness" / name).is_file()
    arguments = (
        "run",
        "--backend",
        "CpuAcc",
        "--op",
        "RELU6",
        "--profile",
        "standard",
        "-n",
        "2",
        "--json",
        "r.json",
        "--html",
        "r.html",
    )
    done = python(site / "bin" / "tflite-harness", *arguments, cwd=tmp_path, path=[site])
    assert done.returncode == 0, done.stdout + done.stderr
    found = json.loads((tmp_path / "r.json").read_text())["results"]
    assert len(found) > 100
    assert "CpuAcc" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "RELU6-qint8-converted" in {r["case"] for r in found}
    assert {(r["profile"], r["verdict"]) for r in found} == {("standard", "pass")}
    assert all("RELU6" in (r["op"], *r["ops"]) for r in found)


@pytest.fixture(scope="module")
def plugin_site(tmp_path_factory):
    return install(ROOT / "examples" / "my_npu", tmp_path_factory.mktemp("plugin") / "site")


@only_in_full
def test_the_example_plugin_is_found_by_its_name(plugin_site, tmp_path):
    selection = ("-k", "MyNpu and (RELU or RELU6 or LEAKY_RELU or ADD)")
    done = pytest_run(
        "tests/conformance", *selection, f"--json={tmp_path / 'r.json'}", cwd=ROOT, path=[plugin_site]
    )
    assert done.returncode == 0, done.stdout
    found = json.loads((tmp_path / "r.json").read_text())["results"]
    assert {r["backend"] for r in found} == {"MyNpu"}
    assert {r["verdict"] for r in found} == {"pass", "unsupported"}
    assert {(r["op"], r["dtype"]) for r in found if r["verdict"] == "pass"} == {
        ("RELU6", "float32"),
        ("RELU6", "float16"),
        ("LEAKY_RELU", "float32"),
        ("ADD", "float32"),
        ("RELU", "int8"),
    }
    assert re.search(r"^MyNpu +standard +\d+ +0 +\d+$", done.stdout, re.MULTILINE)
