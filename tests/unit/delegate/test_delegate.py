"""The delegate layer: choosing kernels, checking operands and running graphs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from models import f32, one_node, run_one, tensor

import harness
from harness.backends.broadcast import geometry
from harness.model import Graph, Node, Quantization, Tensor, write_model
from harness.ops.builder import GraphBuilder
from harness.ops.checks import broadcast


@pytest.fixture
def npu():
    return type("Npu", (harness.KernelBackend,), {})


def load(op, *tensors, **options):
    inputs = tuple(range(len(tensors) - 1))
    graph = Graph(tensors, (Node(op, inputs, (len(inputs),), options),), inputs, (len(inputs),))
    return harness.get_backend("CpuRef").load(write_model(graph))


def test_kernels_are_chosen_by_operator_type_and_options(npu):
    npu.kernel("ADD")(lambda node, a, b: a * 0 + 1)
    npu.kernel("ADD", "int32", where={"fused_activation_function": ["NONE", "relu"]})(
        lambda node, a, b: a * 0 + 2
    )
    npu.kernel("add", where={"fused_activation_function": "RELU6"})(lambda node, a, b: a * 0 + 3)
    x, i = f32(5), np.int32([5])
    assert run_one(npu(), "ADD", x, x) == 1
    assert run_one(npu(), "ADD", i, i, fused_activation_function="RELU") == 2
    assert run_one(npu(), "ADD", x, x, fused_activation_function="RELU6") == 3
    with pytest.raises(harness.Unsupported, match="ADD: no kernel for fused_activation_function=RELU6"):
        run_one(npu(), "ADD", i, i, fused_activation_function="RELU6")
    with pytest.raises(harness.Unsupported, match="ADD: no kernel for float16, only for float32, int32"):
        run_one(npu(), "ADD", x.astype("f2"), x.astype("f2"))


def test_a_subclass_overrides_without_touching_its_parent(npu):
    npu.kernel(["ABS", "NEG"])(lambda node, x: x + 1)
    child = type("Child", (npu,), {})
    child.kernel("ABS")(lambda node, x: x + 2)
    assert [run_one(b(), op, f32(0)).item() for b in (npu, child) for op in ("ABS", "NEG")] == [1, 1, 2, 1]


@pytest.mark.parametrize(
    ("arguments", "where", "words"),
    [
        (["RELU7"], None, "unknown operator 'RELU7'; did you mean RELU"),
        (["RELU", "flaot32"], None, "unknown type 'flaot32'; did you mean float32"),
        (["GELU"], {"aproximate": True}, "did you mean approximate"),
        (["ADD"], {"fused_activation_function": "RELU7"}, "did you mean RELU"),
    ],
)
def test_a_typo_in_a_kernel_is_an_error(npu, arguments, where, words):
    with pytest.raises(harness.UsageError, match=words):
        npu.kernel(*arguments, where=where)(lambda node, x: x)


def test_prepare_runs_once_per_load_and_may_decline(npu):
    calls = []

    @npu.prepare("ABS")
    def prepare(backend, node):
        if len(node.output.shape) > 1:
            raise harness.Unsupported("vectors only")
        calls.append(backend)
        return np.abs

    backend = npu()
    session = backend.load(one_node("ABS", f32(1)))
    assert [session.run([f32(-x)])[0].item() for x in (1, 2)] == [1, 2]
    assert calls == [backend]
    with pytest.raises(harness.Unsupported, match="ABS: vectors only"):
        run_one(backend, "ABS", np.ones((2, 2), "f4"))


def test_declining_names_every_missing_operator_once():
    ops = ["SKIP_GRAM", "ABS", "SKIP_GRAM", "LSH_PROJECTION"]
    nodes = tuple(Node(op, (i,), (i + 1,)) for i, op in enumerate(ops))
    model = write_model(Graph(tuple(tensor(f"t{i}") for i in range(5)), nodes, (0,), (4,)))
    with pytest.raises(harness.Unsupported, match=r"^SKIP_GRAM: no kernel; LSH_PROJECTION: no kernel$"):
        harness.get_backend("CpuRef").load(model)


def q(name, dtype="int8", parameters=(0.1, 0)):
    return tensor(name, dtype=dtype, quantization=parameters)


@pytest.mark.parametrize(
    ("op", "tensors", "words"),
    [
        ("ADD", [tensor("a"), tensor("y")], r"node 0 \(ADD\): needs 2 inputs and 1 output, but has 1 and 1"),
        ("ABS", [tensor("x"), tensor("y", dtype="int32")], "'x' is float32 and 'y' is int32"),
        ("ABS", [tensor("x"), tensor("y", (5,))], r"'y' has shape \[5\], but the inputs give \[4\]"),
        (
            "MUL",
            [tensor("a"), tensor("b", (3,)), tensor("y")],
            r"the shapes \[4\] and \[3\] do not broadcast",
        ),
        ("RELU", [q("x", parameters=(0, 0)), q("y")], "'x' has the scale 0.0"),
        ("RELU", [q("x"), q("y", parameters=(np.nan, 0))], "'y' has the scale nan"),
        ("RELU", [q("x"), q("y", parameters=(1, 200))], "zero point 200, outside int8"),
    ],
)
def test_invalid_operands_are_named(op, tensors, words):
    with pytest.raises(harness.InvalidModel, match=words):
        load(op, *tensors)


PER_CHANNEL = Tensor("x", np.dtype("int8"), (4,), Quantization((1.0,) * 4, (0,) * 4))


@pytest.mark.parametrize(
    ("op", "tensors", "options", "words"),
    [
        ("SIN", [q("x"), q("y")], {}, "SIN: not defined for qint8, only for float32, float16"),
        ("RELU", [PER_CHANNEL, q("y")], {}, "per channel"),
        ("RELU", [q("x", "int16", (1, 3)), q("y", "int16")], {}, "int16 must have 0"),
        ("TANH", [q("x", "int16"), q("y", "int16")], {}, "needs the scale"),
        ("ADD", [q("a"), q("b"), q("y")], {"fused_activation_function": "TANH"}, "fused TANH is not defined"),
        ("ADD", [tensor(n) for n in "aby"], {"fused_activation_function": "SIGN_BIT"}, "fused SIGN_BIT"),
    ],
)
def test_what_tflite_does_not_define_is_declined(op, tensors, options, words):
    with pytest.raises(harness.Unsupported, match=words):
        load(op, *tensors, **options)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([f32(1, 2)], "wrong number of inputs: the model has 2, but got 1"),
        (np.ones((2, 2), "f4"), "takes a list of arrays"),
        ([f32(1, 2), [1.0, 2.0]], "'in1' must be a numpy array"),
        ([np.ones(2), f32(1, 2)], "'in0' has the wrong dtype: expected float32, got float64"),
        ([f32(1, 2), f32(1, 2, 3)], r"node 0 \(ADD\): the shapes \[2\] and \[3\] do not broadcast"),
    ],
)
def test_bad_inputs_are_named(inputs, words):
    with pytest.raises(harness.InvalidInput, match=words):
        harness.get_backend("CpuRef").load(one_node("ADD", f32(1, 2), f32(1, 2))).run(inputs)


def test_a_graph_of_several_nodes():
    x, half = tensor("x", (2, 2)), tensor("half", (), data=np.float32(0.5))
    negated, product, total = (tensor(name, (2, 2)) for name in ("negated", "product", "total"))
    builder = GraphBuilder()
    builder.add("NEG", [x], negated)
    builder.add("MUL", [negated, half], product)
    builder.add("ADD", [product, negated], total, {"fused_activation_function": "RELU"})
    session = harness.get_backend("CpuRef").load(write_model(builder.graph(total, negated, x, total, half)))
    fed = f32([1, -2], [3, -4])
    outputs = session.run([fed])
    expected = [[0, 3], [0, 6]]
    assert [y.tolist() for y in outputs] == [expected, (-fed).tolist(), fed.tolist(), expected, 0.5]
    assert all(y.flags.writeable for y in outputs)
    assert not np.shares_memory(outputs[2], fed)
    assert not np.shares_memory(outputs[0], outputs[3])
    assert session.delegated_nodes == (0, 1, 2)
    assert session.run([f32(-2, -4, 1)])[0].tolist() == [3, 6, 0]


def test_a_kernel_cannot_write_to_the_callers_array(npu):
    npu.kernel("NEG")(lambda node, x: np.negative(x, out=x))
    x = f32(1)
    with pytest.raises(ValueError, match="read-only"):
        run_one(npu(), "NEG", x)
    assert (x.item(), x.flags.writeable) == (1, True)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(mutually_broadcastable_shapes(num_shapes=2, max_dims=7, min_side=0, max_side=3))
def test_our_broadcasting_is_numpys(shapes):
    a, b = shapes.input_shapes
    shape, rows = geometry(a, b)
    assert shape == broadcast([a, b]) == shapes.result_shape
    if 0 not in shape:
        positions = np.indices(rows[::-1, 0]).reshape(len(rows), -1)
        for column, operand in ((1, a), (2, b)):
            walked = rows[::-1, column] @ positions
            assert (
                walked.tolist()
                == np.broadcast_to(np.arange(np.prod(operand)).reshape(operand), shape).ravel().tolist()
            )


def test_a_dynamic_shape_is_checked_when_it_is_known():
    x, y = tensor("x", (1,), signature=(-1,)), tensor("y", (2, 3))
    builder = GraphBuilder()
    builder.call("RESHAPE", x, builder.constant([2, 3], np.int32), into=y)
    session = harness.get_backend("CpuRef").load(write_model(builder.graph(y)))
    assert session.run([np.arange(6, dtype="f4")])[0].tolist() == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(harness.InvalidInput, match=r"the shape \[1\] cannot become \[2, 3\]"):
        session.run([f32(1)])
