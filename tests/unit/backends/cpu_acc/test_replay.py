"""CpuAcc records a run and replays it. test_every_case.py checks that on every case; here are the corners."""

import gc
import os
import pickle
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import f32, one_node, tensor
from running import cases, python

import harness
from harness.accuracy.profiles import STRICT
from harness.backends.cpu_acc import CpuAcc
from harness.backends.cpu_acc.runtime import arena, memory, recycling
from harness.backends.cpu_acc.runtime.recording import Buffer
from harness.backends.cpu_acc.runtime.session import RECORDED_RUN
from harness.model import write_model
from harness.ops.builder import GraphBuilder


def recorded(model, inputs, **options):
    session = harness.get_backend("CpuAcc", **options).load(model)
    for _ in range(RECORDED_RUN):
        session.run(inputs)
    assert session.replay
    return session


def network(size=24):
    """Two residual blocks, as mobile networks have them."""
    g, rng = GraphBuilder(), np.random.default_rng(0)
    window = {"padding": "SAME", "stride_h": 1, "stride_w": 1}

    def layer(op, x, shape):
        return g.call(
            op,
            x,
            g.constant(rng.normal(size=shape) / 4, "f4"),
            g.constant(rng.normal(size=20), "f4"),
            **window,
        )

    y = tensor("x", (1, size, size, 20))
    for _ in range(2):
        mixed = layer("CONV_2D", layer("DEPTHWISE_CONV_2D", y, (1, 3, 3, 20)), (20, 1, 1, 20))
        y = g.call("TANH", g.call("ADD", y, g.call("MUL", mixed, g.constant(rng.normal(size=20), "f4"))))
    padded = g.call("PAD", y, g.constant([[0, 0], [1, 1], [0, 2], [0, 3]], np.int32))
    return write_model(g.graph(g.call("SOFTMAX", padded, beta=1.0), y)), rng.normal(
        size=(6, *y.shape)
    ).astype("f4")


def test_a_network_replays_without_python_and_its_outputs_are_the_callers():
    model, images = network()
    session, plain = recorded(model, [images[0]]), harness.get_backend("CpuAcc", replay=False).load(model)
    assert session.replay.python_steps == []
    kept = [session.run([x]) for x in images]
    for outputs, x in zip(kept, images, strict=True):
        assert [y.tobytes() for y in outputs] == [y.tobytes() for y in plain.run([x])]
        assert all(y.flags.writeable and y.flags.owndata for y in outputs)


@pytest.mark.parametrize("threads", [2, 5])
def test_threads_change_nothing(threads):
    model, images = network(64)
    one, several = (recorded(model, [images[0]], threads=count) for count in (1, threads))
    assert [stage.is_parallel for stage in several.replay._stages] == [True]
    for x in [*images] * 4:
        assert [y.tobytes() for y in several.run([x])] == [y.tobytes() for y in one.run([x])]


def test_several_threads_can_call_one_session():
    model, images = network()
    session = recorded(model, [images[0]])
    wanted = [session.run([x])[0].tobytes() for x in images] * 20
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda x: session.run([x])[0].tobytes(), [*images] * 20)) == wanted


AT_THE_EDGES = """
import atexit, os, threading, numpy as np, harness
from models import one_node
x = np.ones(1 << 20, "f4")
session = harness.get_backend("CpuAcc", threads=2).load(one_node("NEG", x))
def run():
    return all((session.run([x])[0] == -1).all() for _ in range(5))
assert run()
if not os.fork():
    os._exit(not (run() and threading.active_count() == 2))
print(os.wait()[1])
atexit.register(lambda: print(run()))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_after_a_fork_and_at_exit(tmp_path):
    done = python("-c", AT_THE_EDGES, cwd=tmp_path)
    assert done.stdout.split() == ["0", "True"], done.stderr


def test_a_large_convolution_leaves_no_memory_behind():
    x, g = np.ones((1, 512, 512, 1), "f4"), GraphBuilder()
    operands = tensor("x", x.shape), g.constant(np.ones((1, 3, 3, 1)), "f4"), g.constant([0], "f4")
    model = write_model(g.graph(g.call("CONV_2D", *operands, padding="SAME", stride_h=1, stride_w=1)))
    harness.get_backend("CpuAcc").load(model).run([x[:, :9]])  # compiles
    tracemalloc.start()
    assert harness.get_backend("CpuAcc").load(model).run([x])[0].sum() == (3 * 512 - 2) ** 2
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < x.nbytes


def test_inputs_that_were_one_array_need_not_stay_so():
    x = f32(1, 2)
    assert recorded(one_node("SUB", x, x), [x, x]).run([f32(5, 7), x])[0].tolist() == [4, 5]


def test_any_layout_or_shape_and_bad_input_are_handled_as_before():
    grid = np.arange(6, dtype="f4").reshape(2, 3)
    session = recorded(one_node("NEG", grid), [grid])
    unaligned = np.frombuffer(b"\0" + grid.tobytes(), "f4", offset=1).reshape(2, 3)
    for x in (grid[::-1], np.asfortranarray(grid), unaligned, grid.T, grid[0], grid):
        np.testing.assert_array_equal(session.run([x])[0], -x, strict=True)
    for inputs in ([grid.astype("f8")], [grid, grid], grid[None], [grid.tolist()]):
        with pytest.raises(harness.InvalidInput):
            recorded(one_node("NEG", grid), [grid]).run(inputs)


def test_a_replay_takes_only_what_it_can_read():
    x = np.arange(6, dtype="f4").reshape(2, 3)
    replay = recorded(one_node("NEG", x), [x]).replay
    for inputs in ([x], (x,), [pickle.loads(pickle.dumps(x))], [memory.as_constant(x.copy())]):
        np.testing.assert_array_equal(replay.run(inputs), [-x], strict=True)
    others = x.astype(">f4"), x.view("i4"), x[:1], x[:, :, None], x.T.copy().T, np.ma.array(x), x[0, 0], None
    for inputs in (
        *([each] for each in (*others, weakref.proxy(x))),
        [],
        [x, x],
        x[None],
        {0: x},
        iter([x]),
        None,
    ):
        assert replay.run(inputs) is None


def test_a_replay_keeps_neither_inputs_nor_outputs_alive():
    x = f32(1, 2)
    session = recorded(one_node("NEG", x), [x])
    references = [*map(weakref.ref, (x, *session.run([x])))]
    del x
    assert [each() for each in references] == [None, None]


def test_values_are_still_checked():
    a = np.int32([6, 8])
    session = recorded(one_node("DIV", a, a), [a, a])
    with pytest.raises(harness.InvalidInput, match=r"node 0 \(DIV\).*must not be zero"):
        session.run([a, np.int32([1, 0])])
    assert session.run([a, np.int32([3, 2])])[0].tolist() == [2, 4]


@pytest.mark.parametrize(
    "pattern", ["SVDF-qint8-*", "SVDF-float32-*", "UNIDIRECTIONAL_SEQUENCE_LSTM-float32-*"]
)
def test_state_goes_on_through_a_replay_and_a_reset(pattern):
    built = cases(pattern)[0].build(STRICT)
    model, inputs = write_model(built.graph), built.runs[0].inputs
    sessions = [harness.get_backend("CpuAcc", replay=replay).load(model) for replay in (True, False)]
    for _ in range(2):
        got, wanted = ([session.run(inputs)[0].tobytes() for _ in range(6)] for session in sessions)
        assert got == wanted
        assert len(set(got)) > 1
        assert sessions[0].replay.python_steps == []
        for session in sessions:
            session.reset()


def test_a_shape_that_depends_on_values():
    (case, *_), nothing = cases("WHERE-bool-*"), np.zeros((2, 3), bool)
    session = recorded(write_model(case.build(STRICT).graph), [nothing])
    for mask in (nothing, np.eye(2, 3, dtype=bool), ~nothing, nothing):
        assert session.run([mask])[0].tolist() == np.argwhere(mask).tolist()


def test_a_kernel_of_the_users_runs_every_time(monkeypatch):
    def double(node, x, out):
        return np.add(x, x, out=out)

    subclass = type("Mine", (CpuAcc,), {})
    monkeypatch.setattr(CpuAcc, "_entries", {op: list(entries) for op, entries in CpuAcc._entries.items()})
    g = GraphBuilder()
    model = write_model(g.graph(g.call("ABS", g.call("NEG", tensor("x", (1,))))))
    for backend in (subclass, CpuAcc):
        backend.kernel("ABS", in_place=True)(double)
        session = backend().load(model)
        assert [session.run([f32(i)])[0].item() for i in range(6)] == [-2 * i for i in range(6)]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_any_graph_replays_to_the_same_outputs(data):
    g = GraphBuilder([x := tensor("x", (2, 2))])
    tensors = [x, g.constant([[0.5, -1], [2, 3]], "f4")]
    makers = {
        "NEG": lambda a, b: g.call("NEG", a),
        "ADD": lambda a, b: g.call("ADD", a, b),
        "view": lambda a, b: g.call("RESHAPE", a, g.constant([2, 2], "i4")),
        "copy": lambda a, b: g.call("TRANSPOSE", a, g.constant([1, 0], "i4")),
        "in Python": lambda a, b: g.call("GATHER", a, g.constant([1, 0], "i4")),
        "half": lambda a, b: g.call(
            "MUL", a, g.call("SLICE", b, g.constant([1, 0], "i4"), g.constant([1, 2], "i4"))
        ),
    }
    for name in data.draw(st.lists(st.sampled_from(list(makers)), min_size=1, max_size=9)):
        tensors.append(makers[name](*(data.draw(st.sampled_from(tensors[::-1])) for _ in "ab")))
    model = write_model(g.graph(tensors[-1], *data.draw(st.lists(st.sampled_from(tensors), max_size=3))))
    session, fed = recorded(model, [np.ones((2, 2), "f4")]), f32(1, -2, 0.25, 4).reshape(2, 2)
    wanted = [y.tolist() for y in harness.get_backend("CpuAcc", replay=False).load(model).run([fed])]
    for _ in range(2):
        outputs = session.run([fed])
        for y, right in zip(outputs, wanted, strict=True):
            assert y.tolist() == right
            y[...] = 99  # no other output, input or constant may notice


@pytest.mark.parametrize("lay_out", [arena.lay_out, arena.lay_out_by_size])
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 300), min_size=1, max_size=8), st.data())
def test_buffers_that_are_needed_together_do_not_overlap(lay_out, sizes, data):
    uses = data.draw(
        st.lists(st.lists(st.sampled_from([Buffer(size) for size in sizes]), max_size=3), max_size=9)
    )
    offsets, total = lay_out(uses)
    for now in range(len(uses)):
        live = {*sum(uses[: now + 1], [])} & {*sum(uses[now:], [])}  # noqa: RUF017
        taken = [at for each in live for at in range(offsets[each], offsets[each] + each.size)]
        assert len(set(taken)) == len(taken)
        assert max(taken, default=-1) < total


def test_a_chain_reuses_its_memory():
    buffers = [Buffer(640) for _ in range(9)]
    assert arena.lay_out([buffers[at : at + 2] for at in range(8)])[1] == 2 * 640


@pytest.mark.parametrize(("unit", "total"), [(640, 2 * 640 + 1280), (1 << 22, 3 << 22)])
def test_for_threads_only_equal_or_very_large_buffers_share_memory(unit, total):
    buffers = [Buffer(size * unit) for size in (2, 1, 1, 1)]
    assert arena.lay_out_by_size([buffers[at : at + 2] for at in range(3)])[1] == total


def test_a_large_output_is_written_again_only_after_its_last_view_is_dropped():
    x = np.ones(recycling.MIN_RECYCLED_BYTES // 4, "f4")
    session = recorded(one_node("NEG", x), [x])
    (y,) = session.run([x])
    first, views = y.ctypes.data, [y[5:].reshape(-1, 1), memoryview(y), np.frombuffer(y, "f4")]
    del y
    while views:
        for _ in range(3):
            assert (session.run([x * 2])[0] == -2).all()
        assert (np.asarray(views[0]) == -1).all()
        del views[0]
    (y,) = session.run([x * 3])
    assert (y.ctypes.data, y.flags.writeable, (y == -3).all()) == (first, True, True)
