"""What is particular to the adapter for TFLite Micro. Most tests drive it in this process."""

import platform
import re
import sys
from contextlib import closing

import numpy as np
import pytest
from diagnosing import target
from manual import samples, words_of
from models import f32, model_of, one_node, tensor
from running import cases, handle, not_passed, python

import harness
from harness.backends.micro import TfliteMicro, arena
from harness.cli import main
from harness.diagnose.oracle import examine
from harness.diagnose.shrink import Shrunk
from harness.errors import DelegateFailed, UsageError
from harness.model import Graph, Node, write_model
from harness.native.arena import UNWRITTEN
from harness.report.reproducer import write_reproducer
from harness.runner.judge import judge, prepare

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="tflite-micro has no wheel for this"
)


def run(model, *inputs, **options):
    return TfliteMicro(**options).load(model).run(list(inputs))


def judged(*names):
    with closing(handle("TfliteMicro", in_process=True)) as backend:
        return [judge(case, backend) for name in names for case in cases(name)]


def test_what_it_computes_rightly_passes():
    found = judged(
        "ABS-float32-shape_scalar",
        "ABS-float32-graph_output_and_then_NEG",
        "ABS-float32-session-*",
        "ABS-qint8-calibrated",
        "SVDF-float32-values",
        "VAR_HANDLE-float32-pattern_*",
    )
    assert not_passed(found) == []


@pytest.mark.parametrize(
    ("op", "x", "reason"),
    [
        ("RELU_N1_TO_1", f32(1), "RELU_N1_TO_1: TFLite Micro has no kernel for it"),
        ("CUSTOM:mine", f32(1), "CUSTOM:mine: TFLite Micro has no kernel for it"),
        ("CEIL", np.float16([1]), r"CEIL \(node 0\): ceil.cc:\d+ .*FLOAT16 != FLOAT32\)"),
    ],
)
def test_a_refusal_at_load_names_the_operator(op, x, reason):
    tensors = tuple(tensor(name, x.shape, x.dtype) for name in "xy")
    with pytest.raises(harness.Unsupported, match=f"^{reason}$"):
        TfliteMicro().load(write_model(Graph(tensors, (Node(op, (0,), (1,)),), (0,), (1,))))


@pytest.mark.parametrize(("op", "reason"), [("NEG", "not supported"), ("FLOOR", "FLOAT16 != FLOAT32")])
def test_a_type_that_is_refused_only_when_invoked_is_unsupported(op, reason):
    x = np.float16([1])
    session = TfliteMicro().load(one_node(op, x))
    with pytest.raises(harness.Unsupported, match=rf"^{op} \(node 0\): .*{reason}"):
        session.run([x])


def test_so_is_one_in_a_branch_that_only_a_later_run_takes():
    (found,) = judged("IF-int32-branches_nested-condition_computed-shape_127-order_else_first-no_resize")
    assert (found.verdict, found.message[:3]) == ("unsupported", "NEG")


def test_any_other_failure_of_a_run_is_an_error():
    one, zero = f32(1), f32(0)
    session = TfliteMicro().load(one_node("FLOOR_DIV", one, one))
    with pytest.raises(DelegateFailed, match=r"FLOOR_DIV \(node 0\): Division by 0"):
        session.run([one, zero])


def test_a_resize_is_unsupported():
    with pytest.raises(harness.Unsupported, match="its shapes are static"):
        run(one_node("ABS", f32(1)), f32(1, 2))


def test_inputs_and_outputs_keep_the_models_order():
    tensors = tuple(tensor(each, (1,)) for each in ("b", "a", "difference", "product"))
    nodes = (Node("SUB", (0, 1), (2,)), Node("MUL", (0, 1), (3,)))
    assert run(write_model(Graph(tensors, nodes, (1, 0), (3, 2))), f32(2), f32(7)) == [14, 5]


def test_an_output_is_filled_before_every_run(monkeypatch):
    session = TfliteMicro().load(one_node("ABS", f32(1, 2)))
    assert session.run([f32(-1, 2)])[0].tolist() == [1, 2]
    monkeypatch.setattr(session, "_invoke", lambda: None)
    assert session.run([f32(-1, 2)])[0].tobytes() == bytes([UNWRITTEN] * 8)


def test_the_arena_holds_nothing_of_an_earlier_session(monkeypatch):
    x, tensors = np.ones(4096, np.float32), tuple(tensor(each, (4096,)) for each in "xyz")
    model = write_model(Graph(tensors, (Node("NEG", (0,), (1,)), Node("NEG", (1,), (2,))), (0,), (0, 1, 2)))
    monkeypatch.setattr("harness.backends.micro.backend._outputs_to_fill", lambda graph: [])
    for _ in range(3):  # by then the allocator reuses its memory
        assert run(model, x)[2][-1] == 1
    session = TfliteMicro().load(model)
    monkeypatch.setattr(session, "_invoke", lambda: None)
    assert session.run([x])[2][-1].tobytes() == bytes([UNWRITTEN] * 4)


def test_an_arena_that_is_too_small_is_a_refusal_that_gives_the_need():
    x = np.ones(10_000, np.float32)
    model = one_node("ABS", x)
    with pytest.raises(harness.Unsupported, match=r"arena_size is 1$") as refusal:
        run(model, x, arena_size=1)
    need = int(re.search(r"arena of ([\d,]+) bytes", str(refusal.value))[1].replace(",", ""))
    assert 2 * x.nbytes < need < 2 * x.nbytes + 4096
    assert run(model, -x, arena_size=need)[0].tolist() == x.tolist()
    with pytest.raises(harness.Unsupported, match="arena_size"):
        run(model, x, arena_size=need - 1)


def test_the_arena_grows_until_the_model_fits(monkeypatch):
    monkeypatch.setattr(arena, "ample_size", lambda subgraphs: 1 << 14)
    x = np.ones(300_000, np.float32)
    assert np.array_equal(run(one_node("NEG", x), x)[0], -x)


def test_a_model_beyond_the_planners_offsets_is_declined():
    x = np.broadcast_to(np.float32(0), (1 << 29,))
    with pytest.raises(harness.Unsupported, match="2 GiB"):
        TfliteMicro().load(one_node("ABS", x))


@pytest.mark.parametrize("size", [0, -1, 1.5, "64k", True])
def test_a_bad_arena_size_is_the_users_slip(size):
    with pytest.raises(UsageError, match="arena_size must be a whole number"):
        TfliteMicro(arena_size=size)


def test_variables_of_one_name_in_two_containers_are_two_and_reset_clears_them():
    tensors = [tensor(name, (1,)) for name in ("x", "old", "other")]
    tensors += [tensor(name, (), "int32", resource=True) for name in "ab"]
    nodes = (
        Node("VAR_HANDLE", (), (3,), {"container": "a", "shared_name": "v"}),
        Node("VAR_HANDLE", (), (4,), {"container": "b", "shared_name": "v"}),
        Node("READ_VARIABLE", (3,), (1,)),
        Node("ASSIGN_VARIABLE", (3, 0), ()),
        Node("READ_VARIABLE", (4,), (2,)),
        Node("ASSIGN_VARIABLE", (4, 1), ()),
    )
    session = TfliteMicro().load(write_model(Graph(tuple(tensors), nodes, (0,), (1, 2))))
    assert [session.run([f32(x)]) for x in (5, 6, 7)] == [[0, 0], [5, 0], [6, 5]]
    session.reset()
    assert session.run([f32(8)]) == [0, 0]


def test_the_wrappers_limits_are_not_blamed_on_a_kernel():
    with pytest.raises(harness.Unsupported, match=r"Python wrapper .* uint16"):
        TfliteMicro().load(model_of("SQUEEZE", np.uint16([[1, 2]])))
    long_long = np.array([[1, 2]], np.longlong)
    assert run(model_of("SQUEEZE", long_long), long_long)[0].tolist() == [1, 2]
    empty = f32()
    assert run(model_of("CONCATENATION", empty, f32(3), axis=0), empty, f32(3))[0].tolist() == [3]
    assert run(one_node("ABS", empty), empty)[0].shape == (0,)


def test_a_refused_model_is_not_kept_in_memory(monkeypatch):
    monkeypatch.setattr("harness.backends.micro.backend._outputs_to_fill", lambda graph: [])
    model = one_node("RELU_N1_TO_1", f32(1))

    def is_refused():
        try:
            TfliteMicro().load(model)
        except harness.Unsupported:
            return True

    references = sys.getrefcount(model)
    assert is_refused()
    assert sys.getrefcount(model) == references


def test_it_is_unavailable_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tflite_micro", None)
    with pytest.raises(harness.Unavailable, match=r"install tflite-delegate-harness\[micro\]"):
        TfliteMicro()


def test_a_reproducer_needs_only_tflite_micro(tmp_path):
    (tmp_path / "harness.py").write_text("raise ImportError")
    chosen = target("TfliteMicro")
    with closing(chosen.handle):
        for name, status in (("RELU6-float32-values", 0), ("RELU6-qint8-shape_127", 1)):
            evidence = examine(prepare(*cases(name), chosen.profile), chosen.handle, chosen.profile, name)
            write_reproducer(tmp_path / "bug", Shrunk(evidence, evidence), chosen, "")
            done = python("bug/repro.py", cwd=tmp_path, path=[tmp_path])
            assert (done.returncode, done.stderr) == (status, "")


def test_the_commands_of_its_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = "\n".join(samples("docs/reference/micro.md", "sh")).splitlines()
    commands = [words_of(line)[1:] for line in lines if line.startswith("tflite-harness ")]
    smaller = ["--case=RELU6-float32-shape_127", "-n0", "--in-process"]
    assert [main([*words, *smaller]) for words in commands] == [0, 0]
