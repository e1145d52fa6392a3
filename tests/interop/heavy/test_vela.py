"""The compile step with the real Vela."""

from dataclasses import replace
from importlib.metadata import version

import pytest
from delegate_checks import tiny
from findings import FINDINGS
from running import cases, results

from harness.backends import registry
from harness.compilers.compiler import Compiler
from harness.errors import UsageError
from harness.runner.handle import BackendHandle
from harness.runner.result import BackendInfo


def judged(name, spec=None):
    """The handle is told that Vela works, which saves two starts of it."""
    spec = replace(spec or registry.for_compiler("vela"), compiler=Compiler("vela", 600))
    (result,) = results(BackendHandle(spec, in_process=True, vetted=BackendInfo("vela")), cases(name))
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


def test_a_delegate_gets_what_it_compiles():
    """This one takes Vela's node, and writes nothing."""
    spec = registry.for_delegate(tiny(), {"fault": "idle", "dynamic": "true"})
    verdict, message = judged("SUB-qint8-shape_33", spec)
    assert verdict == "fail"
    assert "outside the bound" in message


@pytest.mark.parametrize(
    "row",
    [row for row in FINDINGS["vela"] if not row.gives.startswith("No answer")],
    ids=lambda row: row.title,
)
def test_a_finding(row):
    verdict, message = judged(row.case)
    assert verdict == "crash"
    assert row.gives.strip("`") in message
