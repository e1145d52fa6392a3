"""What must hold of the example delegate on each of the three interpreters."""

import gc
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from models import f32, one_node, tensor
from running import ROOT, cases, not_passed, results

import harness
from harness.backends import registry
from harness.backends.litert import ExternalDelegate
from harness.errors import WrongOutput
from harness.model import Graph, Node, write_model
from harness.native.arena import UNWRITTEN
from harness.runner.handle import BackendHandle

SOURCE = ROOT / "examples" / "tiny_delegate" / "tiny_delegate.c"
STABLE_SOURCES = [
    ROOT / "examples" / "stable_delegate" / name for name in ("stable_delegate.c", "opaque_api.c")
]
STABLE_FAULT = "google_edgetpu_settings.model_identifier"  # the setting that names the stable example's fault
KILLS_THE_RUNTIME = "ADD-qint8-finest_output"  # its own kernel aborts while it prepares
both_kinds = pytest.mark.parametrize("dynamic", ["false", "true"], ids=["static", "dynamic"])


def compile_library(library, *arguments):
    flags = ["-shared", "-fPIC", "-O2", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, "-o", library, *arguments], check=True)
    return str(library)


_scratch = cache(tempfile.TemporaryDirectory)


@cache
def tiny():
    return compile_library(Path(_scratch().name) / "libtiny.so", SOURCE)


@cache
def stable():
    return compile_library(Path(_scratch().name) / "libstable.so", "-O0", *STABLE_SOURCES)


@cache
def stray():
    return compile_library(
        Path(_scratch().name) / "libstray.so", Path(__file__).with_name("stray_delegate.c")
    )


def chain(*ops):
    tensors = tuple(tensor(f"t{i}", (2,)) for i in range(len(ops) + 1))
    nodes = tuple(Node(op, (i,), (i + 1,)) for i, op in enumerate(ops))
    return write_model(Graph(tensors, nodes, (0,), (len(ops),)))


class DelegateChecks:
    interpreter = None

    def backend(self, **options):
        return ExternalDelegate(tiny(), options, self.interpreter)

    def judged(self, *patterns, in_process=True, timeout=60, **options):
        spec = registry.for_delegate(tiny(), options, self.interpreter)
        handle = BackendHandle(spec, timeout=timeout, in_process=in_process)
        try:
            return results(handle, [case for pattern in patterns for case in cases(pattern)])
        finally:
            handle.close()

    def verdicts(self, *patterns, **keywords):
        return [result.verdict for result in self.judged(*patterns, **keywords)]

    @both_kinds
    def test_it_passes_what_it_takes(self, dynamic):
        taken = (case for case in cases("RELU6-float32-*") if case.ops <= {"RELU6", "NEG", "ADD"})
        patterns = [*(case.name for case in taken), "ADD-float32-shape_*x*", "ADD-float32-constant"]
        assert not_passed(self.judged(*patterns, dynamic=dynamic)) == []

    @both_kinds
    def test_one_that_computes_nothing_passes_nothing(self, dynamic):
        """The runtime's MUL works out a product of constants when it is prepared."""
        patterns = ["MUL-*-constant", "MUL-float32-shape_127", "IDENTITY-float32-lowered-constant"]
        assert set(self.verdicts(*patterns, fault="idle", dynamic=dynamic)) - {"unsupported"} == {"fail"}

    @both_kinds
    def test_an_output_that_it_leaves_unwritten_holds_no_earlier_data(self, dynamic):
        x = np.ones(999, np.float32)
        (y,) = self.backend(fault="idle", dynamic=dynamic).load(one_node("RELU6", x)).run([x])
        assert set(y.tobytes()) == {UNWRITTEN}

    def test_overwriting_an_input_fails(self):
        (result,) = self.judged("RELU6-float32-shape_127", fault="clobber")
        assert (result.verdict, result.message) == ("fail", "a run changed its inputs")

    @pytest.mark.parametrize("form", ["plain", "dynamic", "handle", "operator"])
    def test_writing_past_the_end_of_an_output_fails(self, form):
        x = f32(1, 2, 9)
        right, wrong = (
            ExternalDelegate(stray(), {"form": form, **more}, self.interpreter).load(chain("RELU6"))
            for more in ({"read": "4"}, {"at": "2"})
        )
        assert right.run([x])[0].tolist() == [1, 2, 6]
        with pytest.raises(WrongOutput, match="wrote 3 bytes past the end of its output 't1'"):
            wrong.run([x])

    def test_a_stable_delegate_runs_its_nodes_with_its_settings(self):
        right, wrong, overruns = (
            ExternalDelegate(stable(), {STABLE_FAULT: fault}, self.interpreter).load(
                chain("NEG", "ABS", "RELU6")
            )
            for fault in ("none", "no_upper_limit", "overrun")
        )
        assert right.delegated_nodes == (0, 2)
        assert right.run([f32(2, -9)])[0].tolist() == [2, 6]
        assert right.run([f32(1, 2, 7)])[0].tolist() == [1, 2, 6]
        assert wrong.run([f32(2, -9)])[0].tolist() == [2, 9]
        with pytest.raises(WrongOutput, match="wrote 4 bytes past the end of its output 't3'"):
            overruns.run([f32(2, -9)])

    def test_a_planted_fault_is_named_with_its_input(self):
        wrong, right = self.judged("RELU6-float32-values", "RELU-float32-values", fault="no_upper_limit")
        assert (wrong.verdict, right.verdict) == ("fail", "pass")
        assert wrong.worst[0]["got"] == wrong.worst[0]["inputs"][0] > wrong.worst[0]["expected"] == 6

    @both_kinds
    def test_a_node_left_to_the_runtime_is_unsupported_even_if_the_runtime_would_abort(self, dynamic):
        left = [
            "TANH-float32-values",  # XNNPACK would take it
            "RELU6-qint8-calibrated",
            "RELU6-float16-values",  # the runtime has no such kernel either
            "TANH-float32-graph_then_RELU6",  # it takes one node of two
            "ADD-qint16-pot_scale_int16-shapes_*",  # the runtime aborts when it is invoked
            KILLS_THE_RUNTIME,
        ]
        assert set(self.verdicts(*left, dynamic=dynamic)) == {"unsupported"}

    def test_a_resize_that_hands_a_node_back_is_declined_before_it_runs(self):
        session = self.backend(max_elements="2").load(chain("RELU6"))
        with pytest.raises(harness.Unsupported, match="node 0 is not delegated after a resize"):
            session.run([f32(1, 2, 9)])
        assert session.run([f32(-1, 9)])[0].tolist() == [0, 6]

    @both_kinds
    def test_a_session_names_the_part_that_is_delegated(self, dynamic):
        session = self.backend(dynamic=dynamic).load(chain("NEG", "ABS", "RELU6"))
        assert session.delegated_nodes == (0, 2)
        assert session.run([f32(2, -9)])[0].tolist() == [2, 6]
        assert session.run([f32(1, 2, 3)])[0].tolist() == [1, 2, 3]

    @both_kinds
    @pytest.mark.parametrize("fault", ["fail_prepare", "fail_invoke"])
    def test_claiming_and_then_raising_is_an_error_whatever_the_words(self, fault, dynamic):
        for result in self.judged(
            "RELU6-float32-values", "NEG-float32-*_then_RELU6", fault=fault, dynamic=dynamic
        ):
            assert result.verdict == "error", result
            assert "tiny: this node is not supported" in result.message

    def test_a_claim_counts_where_the_runtime_has_no_kernel_but_only_if_the_delegate_is_asked(self):
        hopeless = ["ABS-float16-values", KILLS_THE_RUNTIME]
        assert self.verdicts(*hopeless, fault="greedy", dynamic="true") == ["error", "error"]
        assert self.verdicts(*hopeless, fault="greedy") == ["unsupported", "unsupported"]

    @both_kinds
    @pytest.mark.parametrize("ops", [["CUSTOM:Unknown"], ["NEG", "CUSTOM:Unknown"]], ids=["alone", "second"])
    def test_an_unresolved_custom_operator_is_unsupported(self, ops, dynamic):
        with pytest.raises(harness.Unsupported):
            self.backend(dynamic=dynamic).load(chain(*ops))

    def test_a_static_delegate_is_not_blamed_for_dynamic_tensors(self):
        tensors = (tensor("x"), tensor("y"), tensor("shape", (2,), "int32"), tensor("z", (2, 2)))
        nodes = (Node("NEG", (0,), (1,)), Node("RESHAPE", (1, 2), (3,)), Node("RELU", (3,), (4,)))
        model = write_model(Graph((*tensors, tensor("out", (2, 2))), nodes, (0, 2), (4,)))
        with pytest.raises(harness.Unsupported, match="dynamic tensors"):
            self.backend().load(model)

    def test_a_crash_costs_one_case_and_shows_the_signal_and_the_output(self):
        found = self.judged("RELU6-float32-values", "NEG-float32-values", in_process=False, fault="abort")
        assert [result.verdict for result in found] == ["crash", "pass"]
        assert "SIGABRT" in found[0].message
        assert "tiny: about to abort" in found[0].message

    def test_a_hang_costs_one_case_and_leaves_no_process(self):
        before = holders_of(tiny())
        patterns = ["RELU6-float32-values", "NEG-float32-values"]
        found = self.judged(*patterns, in_process=False, timeout=3, fault="hang")
        assert [result.verdict for result in found] == ["timeout", "pass"]
        assert "tiny: about to hang" in found[0].message
        assert holders_of(tiny()) <= before

    def test_a_rejected_option_is_a_usage_error(self):
        with pytest.raises(harness.UsageError, match=r"libtiny.so' rejects 'fault=typo': no such fault$"):
            self.backend(fault="typo")

    def test_the_contract(self):
        session = self.backend().load(one_node("NEG", f32(1)))
        gc.collect()  # the session outlives its backend
        (first,) = session.run([f32(1)])
        session.reset()
        assert (session.run([f32(2)])[0], first) == (-2, -1)
        with pytest.raises(harness.InvalidInput, match="wrong dtype"):
            session.run([np.int8([1])])
        session.close()
        with pytest.raises(RuntimeError, match="closed"):
            session.run([f32(1)])


def holders_of(library):
    """The processes that have loaded this library, which only these tests know of."""
    found = subprocess.run(f"grep -lsF '{library}' /proc/[0-9]*/maps", shell=True, capture_output=True)
    return set(found.stdout.split())
