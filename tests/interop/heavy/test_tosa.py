"""The backend Tosa, on Arm's converter and reference model."""

import platform
import sys
from contextlib import closing
from dataclasses import replace
from importlib.metadata import PackageNotFoundError

import numpy as np
import pytest
from models import tensor
from running import cases, handle, not_passed, results

import harness
from harness.backends.tosa import Tosa, programs
from harness.errors import DelegateFailed
from harness.model import Graph, Node, write_model

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the extra tosa is for Linux on x86-64"
)

RIGHT = [
    "ADD-quint8-calibrated",
    "TANH-qint8-calibrated",
    "SPLIT-float32-shape_2x3x6x9-axis_3-num_splits_3",
    "REDUCE_ALL-bool-shape_127-axes_0",  # the shape of its scalar is an empty tensor in TOSA
    "REAL-complex64-shape_2x3x5",
    "READ_VARIABLE-float32-session-*",
]
NOT_RIGHT = {
    "CUMSUM-float32-nan-no_exclusive-no_reverse": "unsupported: the converter does not lower tfl.cumsum",
    "SELU-float32-custom-nan": "unsupported: the converter does not lower SELU",
    "RNN-float32-values": "unsupported: the converter refuses it: unregistered operation 'tfl.rnn'",
    "DIV-qint8-fine_output": "unsupported: the converter refuses it: 'tosa.mul' op requires the same element",
    "IDENTITY-float32-lowered-shape_2x2x3x1x2x2x3": "unsupported: TOSA cannot express it: a rank is above 6",
    "FLOOR_MOD-int8-values": "unsupported: TOSA cannot express it: 'tosa.reciprocal' op illegal",
    "RANK-float64-shape_2x3x5": "unsupported: TOSA cannot express it: it has no type f64",
    "REAL-complex64-resize": "unsupported: TOSA cannot express it: a shape is not known",
    "REAL-complex64-vector_tails": "unsupported: TOSA cannot express it: a shape is not known",
    "CAST-float32-to_bool-zero": "unsupported: the reference model has no CAST input=(FP32",
    "RESHAPE-float32-graph_to_a_computed_shape-resize": "unsupported: TOSA cannot express it: a shape is",
    "ADD-float16-resize": "unsupported: its shapes are static",
    "DEPTHWISE_CONV_2D-qint8-per_channel-wide": "error: the converter built invalid TOSA: 'tosa.depthwise",
    "WHILE-int32-body_one_tensor_twice-trips_1x0x4-*-no_resize": "error: the converter wrote invalid TOSA",
    "BITWISE_XOR-uint32-values": "error: the reference model rejects the TOSA graph: ERROR_IF()",
    "ONE_HOT-int32-indices_outside": "error: TOSA leaves the result unpredictable: REQUIRE()",
    "BIDIRECTIONAL_SEQUENCE_LSTM-float32-session-few_rows": "crash: its process died of SIGSEGV",
    "TANH-qint16-wide_input": "fail: ",
}


def test_each_ending_gets_its_verdict_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with closing(handle("Tosa")) as backend:
        assert not_passed(results(backend, [case for pattern in RIGHT for case in cases(pattern)])) == []
        found = results(backend, [cases(pattern)[0] for pattern in NOT_RIGHT])
    starts = [
        f"{r.verdict}: {r.message}"[: len(start)] for r, start in zip(found, NOT_RIGHT.values(), strict=True)
    ]
    assert starts == list(NOT_RIGHT.values())
    assert list(tmp_path.iterdir()) == []


def test_an_open_batch_runs_at_its_stored_length_and_keeps_the_models_order():
    a, b, difference, negated = (replace(tensor(name, (1, 3)), signature=(-1, 3)) for name in "zyxw")
    nodes = (Node("SUB", (0, 1), (2,)), Node("NEG", (0,), (3,)))
    session = Tosa().load(write_model(Graph((a, b, difference, negated), nodes, (1, 0), (3, 2))))
    outputs = session.run([np.float32([[1, 2, 3]]), np.float32([[10, 20, 30]])])
    assert [output.tolist() for output in outputs] == [[[-10, -20, -30]], [[9, 18, 27]]]
    with pytest.raises(harness.Unsupported, match="static"):
        session.run([np.ones((2, 3), np.float32)] * 2)


def test_an_exception_from_inside_the_converter_is_its_fault():
    tensors = (tensor("x", (2,)), tensor("axes", (2,), "int32", data=np.int32([0, 0])), tensor("y", ()))
    with pytest.raises(DelegateFailed, match="the converter breaks: ValueError"):
        Tosa().load(write_model(Graph(tensors, (Node("MEAN", (0, 1), (2,)),), (0,), (2,))))


def test_a_program_that_aborts_is_a_crash_and_starts_no_debugger(tmp_path):
    (tmp_path / "run.json").write_text('{"tosa_file": "missing.tosa"}')
    with pytest.raises(
        harness.BackendCrashed, match=r"(?s)reference_model died of SIGABRT.*failed to invoke gdb"
    ):
        programs.Program("tosa_reference_model").run(tmp_path, "--test_desc=./run.json")


@pytest.mark.parametrize("missing", ["tools", "converter"])
def test_a_missing_package_names_the_extra(missing, monkeypatch):
    def absent(name):
        raise PackageNotFoundError(name)

    if missing == "tools":
        monkeypatch.setattr(programs, "distribution", absent)
    else:
        monkeypatch.setitem(sys.modules, "tosa_converter_for_tflite", None)
    with pytest.raises(harness.Unavailable, match=r"install tflite-delegate-harness\[tosa\]"):
        Tosa()
