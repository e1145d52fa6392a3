"""`compare`, `repro` and `bench` on composites, whoever runs them or their decompositions."""

import json
import re

import numpy as np
import pytest
from composites import partly_delegated, two_norms
from diagnosing import blamed, compared
from running import OUTSIDE_DATA, cases, command

import harness
import harness.ops.composite
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD
from harness.diagnose.bench.operators import case_for
from harness.model import write_model

RIGHT = [
    ("LiteRtCpu", {}),
    ("Xnnpack", {}),
    ("Xnnpack", {"fp16": True}),
    ("AsDelegate", {"backend": "CpuRef"}),
]
MODERN = OUTSIDE_DATA / "modern"


def judged(findings):
    return [(row.label, row.ran_by, row.verdict, row.judged_by) for row in findings.rows if row.composite]


@pytest.mark.parametrize(("backend", "options"), RIGHT, ids=str)
def test_a_right_backend_passes_by_the_bound(backend, options):
    findings = compared(write_model(two_norms()), backend, **options)
    assert judged(findings) == [("odml.rms_norm", "backend", "pass", "bound")] * 2
    assert findings.whole.verdict == "pass"


@pytest.mark.skipif(not MODERN.is_dir(), reason="no outside data; see HARNESS_OUTSIDE_DATA")
@pytest.mark.parametrize(
    ("file", "name"), [("l2_norm_composite", "l2_norm"), ("simple_group_norm_op", "group_norm")]
)
def test_the_converters_composites_pass_on_xnnpack(file, name):
    findings = compared((MODERN / f"litert_{file}.tflite").read_bytes(), "Xnnpack")
    assert judged(findings) == [(f"odml.{name}", "backend", "pass", "bound")]


def test_a_fault_in_a_fused_kernel_is_blamed_on_exactly_that_composite_by_name(tmp_path):
    (tmp_path / "m.tflite").write_bytes(write_model(two_norms()))
    arguments = "--backend", "composites:FixedEpsilon", "--json", "out.json"
    done = command("compare", "m.tflite", *arguments, cwd=tmp_path)
    assert (done.returncode, "is wrong in: node 2 (odml.rms_norm)\n" in done.stdout) == (1, True), done.stdout
    (fault,) = json.loads((tmp_path / "out.json").read_text())["faults"]
    assert (fault["node"], fault["op"], fault["composite"]) == (2, "STABLEHLO_COMPOSITE", "odml.rms_norm")


def test_a_reproducer_shows_the_name_and_the_attributes(tmp_path):
    case = "STABLEHLO_COMPOSITE-float32-odml.rms_norm-graph_between_nodes"
    done = command("repro", case, "--backend", "composites:FixedEpsilon", "-o", "bug", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    assert "odml.rms_norm('x', 'scale', epsilon=0.001" in done.stdout


def test_a_composite_is_delegated_only_if_all_of_its_decomposition_is():
    xnnpack = harness.get_backend("Xnnpack")
    assert xnnpack.load(write_model(two_norms())).delegated_nodes == (0, 1, 2, 3)
    assert xnnpack.load(partly_delegated()).delegated_nodes == (0,)


def test_a_part_of_a_decomposition_is_checked_but_earns_no_pass():
    findings = compared(partly_delegated(), "Xnnpack")
    assert judged(findings) == [("test.function", "runtime", "unsupported", "bound")]
    assert findings.whole.verdict == "pass"
    assert blamed(compared(partly_delegated(), "AsDelegate", backend="composites:OnlyMultiplies")) == [(1,)]


def test_bench_finds_a_composite_by_its_name():
    assert "-float32-odml.group_norm-" in case_for("odml.group_norm").name


def test_the_manuals_fused_kernel_is_right():
    backend = type("MyNpu", (harness.KernelBackend,), {})
    sample = "\n".join(re.findall("^    (.*)", harness.ops.composite.__doc__, re.MULTILINE))
    exec(sample, {"MyNpu": backend, "np": np})
    built = cases("STABLEHLO_COMPOSITE-float32-odml.rms_norm-twin_nodes-epsilon")[0].build(STANDARD)
    session = backend().load(write_model(built.graph))
    for run in built.runs:
        assert all(compare(*pair).ok for pair in zip(session.run(run.inputs), run.expected, strict=True))
