"""A kernel that writes outside a tensor fails, wherever it runs. One that only reads there does not."""

import ctypes
import json
import signal
import sys

import pytest
from ai_edge_litert.compiled_model import CompiledModel
from delegate_checks import chain, stray
from exported import comparable, exported, judged, on_board
from models import f32
from running import cases, python, results

from harness.backends import registry
from harness.backends.interpreter.stopwatch import Stopwatch
from harness.backends.litert import ExternalDelegate, LiteRtCpu, LiteRtRef, Xnnpack
from harness.bridge import tensors
from harness.bridge.backend import AsDelegate
from harness.cli import main
from harness.errors import WrongOutput
from harness.native import structs
from harness.runner.handle import BackendHandle

RELU, NEG = 19, 59
FORMS = ["plain", "dynamic", "handle", "bound", "operator", "operator_with_data"]
SEVEN = "RELU6-float32-shape_7"


def direct(patterns, options):
    handle = BackendHandle(registry.for_delegate(stray(), options), in_process=True)
    return results(handle, [case for pattern in patterns for case in cases(pattern)])


def flags(options):
    return ["--delegate", stray(), *(f"--delegate-option={key}={value}" for key, value in options.items())]


def texts(options):
    return {key: str(value) for key, value in options.items()}


@pytest.mark.parametrize(
    ("case", "options", "words"),
    [
        (SEVEN, {"round": 4}, "4 bytes past the end of its output 'y' (size in bytes: 28)"),
        ("RELU-float32-shape_7", {"op": RELU, "round": 16}, "36 bytes past the end of its output"),
        ("NEG-float32-shape_7", {"op": NEG, "round": 8}, "4 bytes past the end of its output"),
        (SEVEN, {"at": -1}, "1 byte before the start of its output 'y'"),
        (SEVEN, {"at": 4095}, "at least 4096 bytes past the end of its output"),
        (SEVEN, {"at": 0, "into": "input"}, "1 byte past the end of its input 'x'"),
        (SEVEN, {"at": -8, "into": "input"}, "8 bytes before the start of its input 'x'"),
        (SEVEN, {"at": 0, "into": "temporary"}, "1 byte past the end of its temporary 'scratch'"),
        ("NEG-float32-graph_then_RELU6", {"op": NEG, "at": 0}, "1 byte past the end of its output"),
        ("NEG-float32-graph_then_RELU6", {"at": 0, "into": "input"}, "1 byte past the end of its input"),
        ("RELU6-float32-resize_ladder", {"at": 0, "from": 4096}, "(size in bytes: 16384)"),
        *((SEVEN, {"at": -3, "form": form}, "3 bytes before the start") for form in FORMS[1:]),
    ],
    ids=str,
)
def test_a_stray_write_fails_in_a_run_and_on_a_board(tmp_path, case, options, words):
    (result,) = direct([case], texts(options))
    assert (result.verdict, words in result.message) == ("fail", True), result.message
    on_board(exported(tmp_path, cases(case)), *flags(options))
    assert comparable(judged(tmp_path)) == comparable([result])


@pytest.mark.parametrize("form", FORMS)
def test_reading_past_the_end_passes(tmp_path, form):
    names, options = [SEVEN, "RELU6-float32-resize"], {"read": "16", "form": form}
    assert {result.verdict for result in direct(names, options)} == {"pass"}
    on_board(exported(tmp_path, [case for name in names for case in cases(name)]), *flags(options))
    assert {result.verdict for result in judged(tmp_path)} == {"pass"}


@pytest.mark.parametrize("into", ["output", "input"])
@pytest.mark.parametrize("at", ["0", "-1"])
def test_no_value_of_one_byte_goes_unseen_in_two_runs(into, at):
    model = chain("RELU6")
    for value in range(256):
        session = ExternalDelegate(stray(), {"at": at, "into": into, "value": str(value)}).load(model)
        with pytest.raises(WrongOutput, match="wrote 1 byte"):
            [session.run([f32(1, 2)]) for _ in range(2)]


def test_a_dynamic_output_stays_guarded_while_its_shape_stays_and_after_it_grows():
    session = ExternalDelegate(stray(), {"at": "0", "form": "dynamic", "from": "3"}).load(chain("RELU6"))
    assert session.run([f32(1, 9)])[0].tolist() == [1, 6]
    for _ in range(2):
        with pytest.raises(WrongOutput, match="1 byte past the end"):
            session.run([f32(1, 2, 9)])


def stray_in_every_kernel(session):
    """Makes each kernel in the plan write a zero after its first output. The result must be kept."""
    subgraph, kernels = session._loaded._subgraph, []
    for index in subgraph.plan():
        registration = subgraph.node(index)[1]
        invoke = structs.Callback(ctypes.cast(registration.invoke, ctypes.c_void_p).value)

        def straying(context, node, invoke=invoke):
            status = invoke(context, node)
            output = subgraph.tensor(structs.ints(structs.Node.from_address(node).outputs)[0])
            ctypes.memset(output.data + output.bytes, 0, 1)
            return status

        kernels.append(structs.Callback(straying))
        registration.invoke = kernels[-1]
    return kernels


@pytest.mark.parametrize("make", [LiteRtRef, LiteRtCpu, Xnnpack])
def test_the_runtimes_own_kernels_and_xnnpack_are_guarded(make):
    session = make().load(chain("NEG"))
    _kernels = stray_in_every_kernel(session)
    with pytest.raises(WrongOutput, match="1 byte past the end of its output 't1'"):
        session.run([f32(1, 2)])


def test_a_delegate_is_not_blamed_for_the_runtimes_kernel():
    session = ExternalDelegate(stray()).load(chain("ABS", "NEG"))
    subgraph = session._loaded._subgraph
    ours = subgraph.node(subgraph.plan()[1])[1]
    honest = structs.Callback(ctypes.cast(ours.invoke, ctypes.c_void_p).value)
    _kernels, ours.invoke = stray_in_every_kernel(session), honest
    assert session.run([f32(1, -2)])[0].tolist() == [-1, -2]


def test_as_delegate_is_guarded(monkeypatch):
    write = tensors.write
    monkeypatch.setattr(
        tensors, "write", lambda to, array: (write(to, array), ctypes.memset(to.data + to.bytes, 0, 2))
    )
    with pytest.raises(WrongOutput, match="2 bytes past the end of its output 't1'"):
        AsDelegate("CpuRef").load(chain("NEG")).run([f32(1, 2)])


def test_xnnpack_in_half_precision_is_guarded(monkeypatch):
    session = Xnnpack(fp16=True).load(chain("NEG"))
    assert session.run([f32(1, 2, 3)])[0].tolist() == [-1, -2, -3]
    (output,) = session._loaded._outputs.values()
    run = CompiledModel.run_by_index
    monkeypatch.setattr(
        CompiledModel,
        "run_by_index",
        lambda *given: (run(*given), ctypes.memset(output.memory.address, 0, 16)),
    )
    with pytest.raises(WrongOutput, match="4 bytes past the end of its output 't1'"):
        session.run([f32(1, 2, 3)])


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("form", ["plain", "bound"])
def test_timed_runs_call_no_python_from_the_runtime_and_spoil_no_later_check(bare, form):
    session, files = ExternalDelegate(stray(), {"form": form}).load(chain("RELU6")), set()
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        _, (y,) = session.timed([f32(1, 9)], Stopwatch(2), bare)
    finally:
        sys.setprofile(None)
    assert [name for name in files if name.endswith(("guards.py", "buffer.py"))] == []
    assert (y.tolist(), session.run([f32(9, 2)])[0].tolist()) == ([1, 6], [6, 2])


def test_ctrl_c_between_two_kernels_is_not_lost():
    """The runtime's ABS becomes `raise(SIGINT)`, in C, so Python first notices as it enters the next hook."""
    session = ExternalDelegate(stray()).load(chain("ABS", "NEG"))
    subgraph = session._loaded._subgraph
    subgraph.node(subgraph.plan()[0])[1].invoke = ctypes.cast(
        ctypes.CDLL(stray()).interrupt, structs.Callback
    )
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            session.run([f32(1, 2)])
    finally:
        signal.signal(signal.SIGINT, earlier)


def test_compare_names_the_node(tmp_path):
    (model := tmp_path / "m.tflite").write_bytes(chain("NEG", "SQUARE", "RELU6", "EXP"))
    assert main(["compare", str(model), *flags({"round": 4}), f"--json={tmp_path / 'out.json'}"]) == 1
    faults = json.loads((tmp_path / "out.json").read_text())["faults"]
    assert [(fault["node"], fault["verdict"]) for fault in faults] == [(2, "fail")]
    assert "8 bytes past the end of its output 't3'" in json.dumps(faults)


@pytest.mark.parametrize("form", ["plain", "dynamic"])
def test_the_reproducer_shows_it_without_the_harness(tmp_path, form):
    options, folder = {"round": "4", "form": form}, tmp_path / "bug"
    assert main(["repro", "RELU6-float32-shape_127", *flags(options), f"--out={folder}"]) == 1
    (tmp_path / "harness.py").write_text("raise ImportError")
    done = python("bug/repro.py", cwd=tmp_path, path=[tmp_path])
    assert (done.returncode, "past the end of its output 'y'" in done.stdout) == (1, True), done.stderr
    (folder / "repro.py").write_text(
        (folder / "repro.py").read_text().replace("'round': '4'", "'round': '1'")
    )
    assert python("bug/repro.py", cwd=tmp_path, path=[tmp_path]).returncode == 0
