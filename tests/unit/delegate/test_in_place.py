"""An elementwise kernel writes over an input that nothing needs any more, and over no other."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import f32, tensor
from running import backend_or_skip

import harness
from harness.model import write_model
from harness.ops.builder import GraphBuilder

each_backend = pytest.mark.parametrize("name", ["CpuRef", "CpuAcc", "GpuAcc", "CudaOnHost"])


def chain(shape, dtype="float32"):
    builder = GraphBuilder()
    y = x = tensor("x", shape, dtype)
    for op in ("NEG", "SELU", "TANH", "SOFTSIGN", "EXP"):
        y = builder.call(op, y)
    y = builder.call("SUB", builder.constant(np.arange(shape[-1]), dtype), builder.call("MUL", y, y))
    return write_model(builder.graph(builder.call("SIN", builder.call("SELU_GRAD", x, y))))


@each_backend
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_results_are_equal(name, dtype):
    x = np.random.default_rng(0).normal(size=(1031, 67)).astype(dtype)
    x[::7, 3] = 3e7 if dtype == "float32" else 6e4  # SIN reads such an angle a second time
    model, before = chain(x.shape, dtype), x.copy()
    session = backend_or_skip(name).load(model)
    assert session.plan.count("in place") == 8
    (got,), (wanted,) = session.run([x]), harness.get_backend(name, in_place=False).load(model).run([x])
    assert (got.tobytes(), x.tobytes()) == (wanted.tobytes(), before.tobytes())


def test_threads_change_nothing():
    x = np.random.default_rng(0).normal(size=(4099, 67)).astype(np.float32)
    one, two = (harness.get_backend("CpuAcc", threads=n).load(chain(x.shape)).run([x])[0] for n in (1, 2))
    assert one.tobytes() == two.tobytes()


@pytest.mark.parametrize("name", ["CpuAcc", "CudaOnHost"])
def test_a_chain_needs_one_buffer_in_place_of_two(name):
    x, peaks = np.ones((1 << 14, 64), np.float32), []
    backend_or_skip(name)
    for in_place in (True, False):
        session = harness.get_backend(name, in_place=in_place).load(chain(x.shape))
        session.run([x])
        tracemalloc.start()
        session.run([x])
        peaks.append(tracemalloc.get_traced_memory()[1] / x.nbytes)
        tracemalloc.stop()
    assert peaks == pytest.approx([1, 2], abs=0.1)


@pytest.fixture
def npu():
    """NEG and ADD work in place and say whether they did. IDENTITY and RESHAPE hand their input on,
    and ABS folds a constant at load."""
    backend = type("Npu", (harness.KernelBackend,), {"reused": []})

    @backend.kernel(["NEG", "ADD"], in_place=True)
    def kernel(node, *inputs, out):
        backend.reused.append(out is not None)
        return (np.negative if node.op == "NEG" else np.add)(*inputs, out=out)

    backend.kernel("IDENTITY", in_place=True)(lambda node, x, out: x)
    backend.kernel("RESHAPE", fuses="RELU")(lambda node, x, shape: x.reshape(shape))

    @backend.prepare("ABS")
    def fold(self, node):
        kept = np.abs(node.inputs[0].data)
        return lambda x: kept

    backend.to_device = lambda self, array: array.copy()  # so that being read-only protects nothing
    return backend


def view(builder, x):
    return builder.call("RESHAPE", x, builder.constant(x.shape, np.int32))


GRAPHS = {
    "a dead intermediate": (lambda b, x: [b.call("NEG", b.call("NEG", x))], [False, True]),
    "a constant": (lambda b, x: [b.call("ADD", b.constant([1, 2, 3, 4], "f4"), x)], [False]),
    "a constant that was handed on": (
        lambda b, x: [b.call("ADD", b.call("IDENTITY", b.constant([1, 2, 3, 4], "f4")), x)],
        [False],
    ),
    "kept by its kernel": (
        lambda b, x: [b.call("ADD", b.call("ABS", b.constant([1, 2, 3, 4], "f4")), x)],
        [False],
    ),
    "an output": (lambda b, x: [y := b.call("NEG", x), b.call("NEG", y)], [False, False]),
    "read later": (
        lambda b, x: [b.call("NEG", y := b.call("NEG", x)), b.call("NEG", y)],
        [False, False, True],
    ),
    "handed on to an output": (
        lambda b, x: [b.call("IDENTITY", y := b.call("NEG", x)), b.call("NEG", y)],
        [False, False],
    ),
    "seen through a view": (lambda b, x: [view(b, y := b.call("NEG", x)), b.call("NEG", y)], [False, False]),
    "a view of an output": (lambda b, x: [y := b.call("NEG", x), b.call("NEG", view(b, y))], [False, False]),
    "broadcast": (
        lambda b, x: [b.call("ADD", b.call("NEG", x), b.constant(np.ones((2, 4)), "f4"))],
        [False, False],
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_when_a_buffer_is_reused(npu, name):
    builder, (make, reused) = GraphBuilder(), GRAPHS[name]
    model, x = write_model(builder.graph(*make(builder, tensor("x")))), f32(1, -2, 3, -4)
    session, wanted = npu().load(model), harness.get_backend("CpuRef", in_place=False).load(model).run([x])
    for _ in range(2):
        assert [y.tolist() for y in session.run([x])] == [y.tolist() for y in wanted]
    assert npu.reused == reused * 2


def test_a_callers_array_is_not_reused_even_when_it_was_handed_on(npu):
    del npu.to_device
    builder, x = GraphBuilder(), f32(1, 2, 3, 4)
    model = write_model(builder.graph(builder.call("NEG", builder.call("IDENTITY", tensor("x")))))
    assert (npu().load(model).run([x])[0].tolist(), x.tolist()) == ([-1, -2, -3, -4], [1, 2, 3, 4])


def test_only_an_elementwise_kernel_can_declare_it(npu):
    with pytest.raises(harness.UsageError, match="MEAN is not elementwise"):
        npu.kernel("MEAN", in_place=True)(lambda node, x, axes, out: x)


@pytest.mark.parametrize("name", ["CpuRef", "CpuAcc"])
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_any_graph_gives_the_same_with_and_without_either(name, data):
    builder = GraphBuilder([x := tensor("x")])
    tensors = [x, builder.constant([0.5, -1, 2, 3], "f4"), builder.constant(-1.5, "f4")]
    for op in data.draw(
        st.lists(st.sampled_from(["NEG", "RELU", "ADD", "MUL", "view"]), min_size=2, max_size=9)
    ):
        a, b = (data.draw(st.sampled_from(tensors[::-1])) for _ in "ab")
        tensors.append(
            view(builder, a) if op == "view" else builder.call(op, *[a, b][: 1 + (op in ("ADD", "MUL"))])
        )
    model = write_model(
        builder.graph(tensors[-1], *data.draw(st.lists(st.sampled_from(tensors), max_size=2)))
    )
    fed, session = f32(1, -2, 0.25, 4), harness.get_backend(name).load(model)
    wanted = harness.get_backend(name, fusion=False, in_place=False).load(model).run([fed])
    for outputs in [session.run([fed]), session.run([fed])]:
        assert [y.tolist() for y in outputs] == [y.tolist() for y in wanted]
