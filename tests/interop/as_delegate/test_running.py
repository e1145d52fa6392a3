"""Our backends as a delegate in a real interpreter: which nodes they take, and what comes out."""

from dataclasses import replace

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from host import MODULE, XNNPACK, invoke, start
from hosted import QUIET, SPLIT, Echo, NoZeros, Npu, graph, model, split, values
from models import f32, one_node, tensor

import harness
from harness.model import Graph, Node, Quantization, read_model, schema, write_model
from harness.native.plan import delegated_nodes
from harness.ops.builder import GraphBuilder

pytestmark = QUIET


@pytest.mark.parametrize("name", ["CpuRef", "cpuacc"])
def test_a_backend_by_name_runs_the_model(name):
    delegate = harness.as_delegate(name)
    interpreter = start(one_node("LEAKY_RELU", f32(0, 0), alpha=0.25), delegate)
    assert delegated_nodes(interpreter) == {0: delegate.backend.name}
    assert invoke(interpreter, f32(-8, 1e-40))[0].tolist() == f32(-2, 1e-40).tolist()


@pytest.mark.parametrize(
    ("arguments", "keywords", "words"),
    [
        (["CpuAc"], {}, "did you mean CpuAcc"),
        (["CpuAcc"], {"thread": 2}, "did you mean threads"),
        (["CpuAcc"], {"threads": 0}, "from 1 up"),
        ([Npu()], {"before": print}, "already made: give before"),
        ([Npu], {"befor": print}, "did you mean before"),
        ([None], {}, "not a NoneType"),
    ],
)
def test_bad_arguments(arguments, keywords, words):
    with pytest.raises(harness.UsageError, match=words):
        harness.as_delegate(*arguments, **keywords)


@pytest.mark.parametrize("resolver", ["AUTO", "BUILTIN_REF"])
def test_several_partitions_through_resizes_and_repeated_runs(resolver):
    delegate = harness.as_delegate(Npu)
    interpreter = start(SPLIT, delegate, resolver=resolver)
    owners = {0: "Npu", 2: "Npu", 3: "Npu"} | ({1: XNNPACK} if resolver == "AUTO" else {})
    for seed, shape in enumerate([(2, 3), (2, 3), (5, 4), (7,), (40, 50), (2, 3)]):
        x = values(*shape, seed=seed)
        np.testing.assert_array_equal(invoke(interpreter, x)[0], split(x), strict=True)
        assert delegated_nodes(interpreter) == owners
    assert delegate.declined == ["node 1 (NEG): no kernel"]


def test_output_shapes_are_known_before_the_run():
    interpreter = start(SPLIT, harness.as_delegate(Npu))
    interpreter.resize_tensor_input(0, (5, 4))
    interpreter.allocate_tensors()
    assert interpreter.get_output_details()[0]["shape"].tolist() == [5, 4]


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_scalars_and_empty_tensors(shape):
    x = np.full(shape, -2, np.float32)
    (y,) = invoke(start(model(Node("ABS", (0,), (1,)), shape=shape), harness.as_delegate(Npu)), x)
    np.testing.assert_array_equal(y, abs(x) + np.float32(100), strict=True)


def test_constants_and_tensors_that_are_both_inner_and_outputs():
    bias = f32(1, 2, 3)
    nodes = Node("ADD", (0, 1), (2,)), Node("ADD", (2, 2), (3,)), Node("ABS", (1,), (4,))
    special = {1: tensor("bias", (3,), data=bias), 4: tensor("folded", (3,))}
    interpreter = start(model(*nodes, special=special, outputs=(3, 2, 4)), harness.as_delegate(Npu))
    x = values(2, 3)
    expected = [2 * (x + bias), x + bias, bias + 100]
    assert [y.tolist() for y in invoke(interpreter, x)] == [y.tolist() for y in expected]


@pytest.mark.parametrize(("dtype", "zero"), [("int8", -3), ("uint8", 120), ("int16", 0)])
def test_quantized_tensors(dtype, zero):
    a, b = (np.arange(100).astype(dtype), np.arange(100)[::-1].astype(dtype))
    quantization = [(0.07, zero), (0.02, 2 * zero), (0.05, zero)]
    content = one_node("SUB", a, b, quantization=quantization, fused_activation_function="RELU6")
    interpreter = start(content, harness.as_delegate("CpuRef"))
    assert delegated_nodes(interpreter) == {0: "CpuRef"}
    (direct,) = harness.get_backend("CpuRef").load(content).run([a, b])
    np.testing.assert_array_equal(invoke(interpreter, a, b)[0], direct, strict=True)


def test_a_node_whose_option_the_backend_declines_goes_to_the_runtime():
    nodes = Node("ADD", (0, 0), (1,), {"fused_activation_function": "RELU6"}), Node("ABS", (1,), (2,))
    delegate = harness.as_delegate(Npu)
    interpreter, x = start(model(*nodes), delegate, resolver="BUILTIN_REF"), values(2, 3)
    np.testing.assert_array_equal(invoke(interpreter, x)[0], np.clip(2 * x, 0, 6) + 100)
    assert delegate.declined == ["node 0 (ADD): no kernel for fused_activation_function=RELU6"]


def test_a_variable_tensor_stays_with_the_runtime():
    delegate = harness.as_delegate(Npu)
    content = model(Node("ADD", (0, 1), (2,)), special={1: tensor("state", (2, 3), variable=True)})
    assert delegated_nodes(start(content, delegate, resolver="BUILTIN_REF")) == {}
    assert delegate.declined == ["node 0 (ADD): tensor 'state' is a variable"]


def test_two_delegates_share_a_model():
    interpreter = start(SPLIT, harness.as_delegate(Npu), harness.as_delegate("CpuRef"))
    assert delegated_nodes(interpreter) == {0: "Npu", 1: "CpuRef", 2: "Npu", 3: "Npu"}
    np.testing.assert_array_equal(invoke(interpreter, values(4, 2))[0], split(values(4, 2)))


def test_the_backend_sees_a_custom_node_as_the_file_has_it():
    per_channel = Quantization((0.5, 0.25), (1, 2), axis=1)
    weights = replace(tensor("w", (1, 2), "int8", data=np.array([[3, 4]], np.int8)), quantization=per_channel)
    node = Node("CUSTOM:Mine", (0, -1, 1), (2,), custom_options=b"a\0b")
    backend = Echo()
    start(model(node, special={1: weights}), harness.as_delegate(backend))
    seen = backend.graphs[-1]
    assert seen.nodes == (node,)
    assert (seen.tensors[1].quantization, seen.tensors[1].data.tolist()) == (per_channel, [[3, 4]])


def test_our_custom_operators_run_between_the_runtimes_nodes():
    x, bias, mean, variance = tensor("x", (2, 3)), *(tensor(name, (3,)) for name in "bmv")
    builder, results = (
        GraphBuilder([x, bias, mean, variance]),
        [tensor("y", (2, 3)), tensor("nm", (3,)), tensor("nv", (3,))],
    )
    activated = builder.call("SELU", x, alpha=2.0, gamma=3.0)
    options = {"training": True, "momentum": 0.25, "epsilon": 0.5}
    builder.add("BATCH_NORM", [activated, None, bias, mean, variance], results, options)
    whole = builder.graph(results[2], results[0], builder.call("TAN", results[1]))
    # y goes on to a node that stays with the runtime.
    last = Node("ZEROS_LIKE", whole.outputs[1:2], (len(whole.tensors),))
    whole = Graph(
        (*whole.tensors, tensor("z", (2, 3))),
        (*whole.nodes, last),
        whole.inputs,
        whole.outputs + last.outputs,
    )
    interpreter = start(write_model(whole), harness.as_delegate(NoZeros))
    assert delegated_nodes(interpreter) == dict.fromkeys(range(3), "CpuRef")
    assert [d["shape"].tolist() for d in interpreter.get_output_details()] == [[3], [2, 3], [3], [2, 3]]
    b, m, v = f32(1, 2, 3), f32(0.5, 0, -1), f32(1, 4, 9)
    for rows in (2, 5):
        data = values(rows, 3) / np.float32(16)
        selu = 3 * np.where(data > 0, data, 2 * np.expm1(data))
        y = (selu - selu.mean(0)) / np.sqrt(selu.var(0) + 0.5) + b
        expected = v / 4 + 0.75 * selu.var(0), y, np.tan(m / 4 + 0.75 * selu.mean(0)), 0 * y
        for got, wanted in zip(invoke(interpreter, data, b, m, v), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4)


def test_an_invalid_custom_node_is_left_unresolved_with_the_reason():
    delegate = harness.as_delegate("CpuRef")
    with pytest.raises(RuntimeError, match="unresolved custom op: SELU"):
        start(model(Node("CUSTOM:SELU", (0, 0), (1,))), delegate)
    assert delegate.declined[0].startswith("node 0 (CUSTOM:SELU): ")


def test_shapes_that_only_the_run_tells():
    nodes = Node("CUSTOM:Positives", (0,), (1,)), Node("NEG", (1,), (2,)), Node("ABS", (2,), (3,))

    class Positives(Echo):
        def load(self, model):
            if read_model(model).nodes[0].op != nodes[0].op:
                raise harness.Unsupported("not mine")
            return self

    delegates = harness.as_delegate(Positives(lambda xs: [xs[0][xs[0] > 0]])), harness.as_delegate(Npu)
    interpreter = start(model(*nodes, shape=(3,)), *delegates, resolver="BUILTIN_REF")
    for x in (f32(1, -1, 2), f32(1, 2, 3), f32(-1, -1, -1), f32(-1, 5, -1)):
        np.testing.assert_array_equal(invoke(interpreter, x)[0], x[x > 0] + 100, strict=True)


def joined(*graphs):
    """One model with these subgraphs."""
    whole, *others = (fb.ModelT.InitFromPackedBuf(write_model(each), 0) for each in graphs)
    for other in others:
        (subgraph,) = other.subgraphs
        for packed in subgraph.tensors:
            packed.buffer += len(whole.buffers) if packed.buffer else 0
        for operator in subgraph.operators:
            operator.opcodeIndex += len(whole.operatorCodes)
        whole.subgraphs.append(subgraph)
        whole.buffers += other.buffers
        whole.operatorCodes += other.operatorCodes
    builder = flatbuffers.Builder()
    builder.Finish(whole.Pack(builder), file_identifier=schema.FILE_IDENTIFIER)
    return bytes(builder.Output())


@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize("resolver", ["BUILTIN_WITHOUT_DEFAULT_DELEGATES", "AUTO"])
def test_the_body_of_a_loop_is_delegated(grows, resolver):
    counter, flag = tensor("counter", (1,)), tensor("flag", (1,), "bool")
    loop = Node("WHILE", (0, 1), (2, 3), {"cond_subgraph_index": 1, "body_subgraph_index": 2})
    main = graph(loop, special={0: counter, 2: counter}, inputs=(0, 1))
    special = {0: counter, 2: tensor("limit", (1,), data=f32(250)), 3: flag}
    condition = graph(Node("LESS", (0, 2), (3,)), special=special, inputs=(0, 1))
    step = Node("CONCATENATION", (1, 1), (3,)) if grows else Node("NEG", (1,), (3,))
    nodes = Node("ABS", (0,), (2,)), step, Node("ABS", (3,), (4,))
    body = graph(*nodes, special={0: counter, 2: counter}, inputs=(0, 1), outputs=(2, 4))
    interpreter = start(joined(main, condition, body), harness.as_delegate(Npu), resolver=resolver)
    assert delegated_nodes(interpreter) == {}
    # tflite-runtime cannot resize a loop that XNNPACK has a part of, with or without our delegate.
    rows = 2 if (MODULE, resolver) == ("tflite_runtime.interpreter", "AUTO") else 5
    for x in (values(2, 3), values(2, 3, seed=1), values(rows, 3)):
        count, y = invoke(interpreter, f32(0), x)
        assert count == 300
        np.testing.assert_array_equal(y, np.tile(abs(x), (8 if grows else 1, 1)) + 300, strict=True)
