"""The compile step with the real Vela."""

from dataclasses import replace
from importlib.metadata import version

import pytest
from delegate_checks import SOURCE, compile_library
from running import cases, results

from harness.backends import registry
from harness.compilers.compiler import Compiler
from harness.errors import UsageError
from harness.runner.handle import BackendHandle
from harness.runner.known.findings import faults_of, runtimes
from harness.runner.result import BackendInfo


def judged(name, spec=None):
    """The handle is told that Vela works, which saves two starts of it."""
    spec = replace(spec or registry.for_compiler("vela"), compiler=Compiler("vela", 600))
    (result,) = results(BackendHandle(spec, timeout=600, vetted=BackendInfo("vela")), cases(name))
    return result.verdict, result.message


def test_its_version_and_a_slip_in_its_options():
    assert Compiler("vela --accelerator-config ethos-u85-256", 600).check() == {
        "vela": version("ethos-u-vela")
    }
    with pytest.raises(UsageError, match="invalid choice: 'ethos-u99'"):
        Compiler("vela --accelerator-config ethos-u99", 600).check()


def test_a_node_that_it_leaves_is_declined_with_its_reason():
    verdict, message = judged("AVERAGE_POOL_2D-qint8-window_9x11-fused_RELU6")
    assert verdict == "unsupported"
    assert "leaves AVERAGE_POOL_2D for the processor: kernel width: 11 out of range" in message


def test_a_delegate_gets_what_it_compiles(tmp_path):
    """This one takes Vela's node, and writes nothing.

    The runtime gives Vela's scratch tensors no memory. Like NXP's delegate, it points them at a dummy.
    """
    old = "  if (kernel->fault == IDLE) return OK;\n  if (!kernel->can_run"
    dummies = """for (int i = 0; i < node->inputs->size; i++) {
      Tensor *input = &context->tensors[node->inputs->data[i]];
      if (!input->data) input->data = (float *)64;
    }"""
    (tmp_path / "npu.c").write_text(SOURCE.read_text().replace(old, dummies + old))
    library = compile_library(tmp_path / "libnpu.so", tmp_path / "npu.c")
    verdict, message = judged(
        "SUB-qint8-shape_33", registry.for_delegate(library, {"fault": "idle", "dynamic": "true"})
    )
    assert verdict == "fail"
    assert "outside the bound" in message


@pytest.mark.parametrize("op", ["EQUAL", "LEAKY_RELU"], ids=["a traceback", "a signal"])
def test_a_finding(op):
    (fault,) = (fault for fault in faults_of("vela") if fault.case.startswith(f"{op}-"))
    verdict, message = judged(fault.case)
    assert verdict == "crash"
    assert fault.gives.strip("`") in message


def test_the_findings_name_cases_and_this_version():
    assert all(cases(fault.case) for fault in faults_of("vela"))
    (vela,) = runtimes("vela")
    assert f"ethos-u-vela {version('ethos-u-vela')} " in vela.introduction
