"""Whole models in the delegate layer: folding, computed shapes, subgraphs and the memory limit."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from models import f32, tensor
from running import cases, handle, results

import harness
from harness.backends.cpu_ref import CpuRef
from harness.cases.shared.subgraphs import Builder
from harness.model import Graph, Node, write_model
from harness.ops.builder import GraphBuilder


def test_constants_are_folded_once_and_reach_prepare():
    seen = []

    class Watched(CpuRef):
        pass

    Watched.kernel("NEG")(lambda node, x: seen.append("NEG") or -x)

    @Watched.prepare("MUL")
    def multiply(backend, node):
        seen.append(node.inputs[1].data.tolist())
        return np.multiply

    g = GraphBuilder()
    weights = g.call("NEG", g.call("ABS", g.constant([2, -3], np.float32)))
    session = Watched().load(write_model(g.graph(g.call("MUL", tensor("x", (2,)), weights), weights)))
    for _ in range(2):
        product, folded = session.run([f32(1, 2)])
        assert (product.tolist(), folded.tolist()) == ([-2, -6], [-2, -3])
        folded[...] = 0  # it is the caller's
    assert seen == ["NEG", [-2, -3]]
    assert [line.endswith(", at load") for line in session.plan.splitlines()] == [True, True, False]


def reshape_by_input():
    tensors = tensor("x", (6,)), tensor("shape", (2,), "int32"), tensor("y", (1, 1), signature=(-1, -1))
    return write_model(Graph(tensors, (Node("RESHAPE", (0, 1), (2,)),), (0, 1), (2,)))


def test_a_node_is_prepared_again_when_the_value_that_sets_its_shape_changes():
    seen = []

    class Npu(harness.KernelBackend):
        name = "Npu"

    @Npu.prepare("RESHAPE")
    def reshape(backend, node):
        seen.append(shape := node.inputs[1].data.tolist())
        return lambda x, _: x.reshape(shape)

    session, x, shape = Npu().load(reshape_by_input()), np.arange(6, dtype=np.float32), np.int32([0, 0])
    for wanted in ((2, 3), (2, 3), (6, 1)):
        shape[:] = wanted  # the same array each time
        assert session.run([x, shape])[0].shape == wanted
    assert seen == [[2, 3], [6, 1]]
    with pytest.raises(harness.InvalidInput, match=r"node 0 \(RESHAPE\): the shape \[6\] cannot become"):
        session.run([x, np.int32([4, 4])])


def test_every_missing_operator_is_named_even_inside_a_subgraph():
    g = Builder([], iter([1, 2]))
    (y,) = g.if_(
        tensor("c", (), "bool"), lambda h, a: [h.call("EXP", a)], lambda h, a: [h.call("LOG", a)], tensor("x")
    )
    model = write_model(g.graph(g.call("SIN", y)))

    class Nothing(harness.KernelBackend):
        name = "Nothing"

    with pytest.raises(harness.Unsupported) as caught:
        Nothing().load(model)
    assert [op for op in ("IF", "EXP", "LOG", "SIN") if f"{op}: no kernel" not in str(caught.value)] == []


def outer_sum(shape_a, shape_b):
    g = GraphBuilder()
    return write_model(g.graph(g.call("ADD", tensor("a", shape_a), tensor("b", shape_b))))


@pytest.mark.parametrize("name", ["CpuRef", "CpuAcc"])
def test_the_memory_limit_refuses_before_anything_is_allocated(name):
    backend, column = harness.get_backend(name), np.zeros((1 << 16, 1), np.float32)
    session = backend.load(outer_sum((2, 1), (1, 2)))
    tracemalloc.start()
    try:
        with pytest.raises(harness.Unsupported, match=r"needs 17,179,869,184 bytes.*memory_limit"):
            backend.load(outer_sum(column.shape, column.T.shape))
        with pytest.raises(harness.Unsupported, match=r"'add_0' \(float32 \[65536, 65536\]\) needs"):
            session.run([column, column.T])
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


def test_the_memory_limit_is_adjustable():
    model = outer_sum((16, 1), (1, 16))
    harness.get_backend("CpuRef", memory_limit=1024).load(model)
    with pytest.raises(harness.Unsupported, match="above the memory limit of 1,023"):
        harness.get_backend("CpuRef", memory_limit=1023).load(model)
    with pytest.raises(harness.UsageError, match="memory_limit must be a number of bytes"):
        harness.get_backend("CpuRef", memory_limit="2G")


def test_a_long_chain_holds_only_its_live_tensors():
    g, x = GraphBuilder(), np.ones(1 << 16, np.float32)
    y = tensor("x", x.shape)
    for _ in range(100):
        y = g.call("NEG", y)
    session = harness.get_backend("CpuAcc").load(write_model(g.graph(y)))
    session.run([x])  # numba imports modules on the first call
    tracemalloc.start()
    try:
        assert session.run([x])[0].min() == 1
        assert tracemalloc.get_traced_memory()[1] < 3 * x.nbytes
    finally:
        tracemalloc.stop()


def chain_of_branches(depth, mentions):
    """Each subgraph calls the next from its branches: from one, or from both."""
    tensors = tensor("c", (), "bool"), tensor("y", (), "bool")
    leaf = graph = Graph(tensors, (), (0,), (0,))
    for index in range(depth, 0, -1):
        other = index if mentions == 2 else depth + 1
        options = {"then_subgraph_index": index, "else_subgraph_index": other}
        graph = Graph(tensors, (Node("IF", (0, 0), (1,), options),), (0,), (1,), {other: leaf, index: graph})
    return graph


def single(op, *tensors, inputs=(0,), **options):
    return Graph(tensors, (Node(op, (0,), (1,), options),), inputs, (1,))


Q = {"dtype": "int16", "quantization": (0.1, 0)}


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        # Folding would make a constant of it, which checks trust and the state then overrides.
        (
            single("NEG", tensor("x", (1,), data=f32(1)), tensor("y", (1,), variable=True), inputs=()),
            "as an output",
        ),
        (single("NEG", tensor("x", variable=True), tensor("y")), "both an input and a variable"),
        (single("IF", tensor("x"), tensor("y"), then_subgraph_index=-1), "calls subgraph -1"),
        (single("LEAKY_RELU", tensor("x", **Q), tensor("y", **Q), alpha=np.nan), "must be finite"),
        (chain_of_branches(20, 2), "called from more than 4,096 places"),
        (chain_of_branches(40, 1), "nested more than 32 deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_would_mislead_a_kernel_or_never_load_is_refused(graph, words):
    with pytest.raises((harness.InvalidModel, harness.Unsupported), match=words):
        harness.get_backend("CpuRef").load(write_model(graph))


@pytest.mark.parametrize(("shape", "words"), [((1,) * 31, "rank above 30"), ((2**40, 0), "memory limit")])
def test_an_input_beyond_what_kernels_take_is_declined(shape, words):
    session = harness.get_backend("CpuRef").load(write_model(single("NEG", tensor("x"), tensor("y"))))
    with pytest.raises(harness.Unsupported, match=words):
        session.run([np.zeros(shape, np.float32)])


@pytest.mark.parametrize("declared", [(1, 3), (6,), (1, 2, 3)])
def test_a_stale_shape_is_worked_out_anew(declared):
    model = write_model(single("NEG", tensor("x", (2, 3)), tensor("y", declared)))
    assert harness.get_backend("CpuRef").load(model).run([np.ones((2, 3), np.float32)])[0].shape == (2, 3)


class FirstValueOnly(CpuRef):
    """As a backend does that has compiled for one value."""

    name = "FirstValueOnly"


@FirstValueOnly.prepare(["TRANSPOSE", "RESIZE_BILINEAR"])
def for_one_value(backend, node):
    if backend.__dict__.setdefault("value", node.inputs[1].data.tolist()) != node.inputs[1].data.tolist():
        raise harness.Unsupported("compiled for another value")
    return CpuRef()._kernel_for(node)


class WholeRuntime(harness.Backend):
    name = "WholeRuntime"

    def load(self, model):
        session = FirstValueOnly().load(model)

        def run(inputs):
            try:
                return session.run(inputs)
            except harness.Unsupported as reason:
                raise harness.Unsupported(str(reason)) from None

        return SimpleNamespace(run=run)


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("FirstValueOnly", "TRANSPOSE-float32-*fed*"), ("WholeRuntime", "RESIZE_BILINEAR-float32-fed_size")],
)
def test_declining_a_new_value_of_a_shape_is_not_an_error(name, pattern):
    found = results(handle(f"{__name__}:{name}", in_process=True), cases(pattern))
    assert {result.verdict for result in found} - {"pass"} == {"unsupported"}
