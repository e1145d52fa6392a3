"""Our backends as a delegate in a real interpreter."""

import ctypes
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from host import MODULE, XNNPACK, Interpreter, invoke, start
from models import f32, one_node, tensor
from running import OUTSIDE_DATA, python

import harness
from harness.backends.cpu_ref import CpuRef
from harness.bridge import options, params, runtimes
from harness.model import Graph, Node, Quantization, read_model, schema, write_model
from harness.native import layout, structs
from harness.native.plan import delegated_nodes
from harness.native.subgraph import Subgraph
from harness.native.visit import visit
from harness.ops import OPERATORS
from harness.ops.builder import GraphBuilder

pytestmark = pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter is deprecated")


class NoZeros(CpuRef):
    """It leaves ZEROS_LIKE to the runtime."""


@NoZeros.prepare("ZEROS_LIKE", ["float32", "int32"])
def decline(backend, node):
    raise harness.Unsupported("no kernel")


class Npu(harness.KernelBackend):
    """Its ABS is 100 too high, so an output shows who ran it."""

    name = "Npu"

    def __init__(self, before=lambda x: None):
        self.before, self.open = before, 0

    def load(self, model):
        session = super().load(model)
        self.open += 1
        session.close = lambda: setattr(self, "open", self.open - 1)
        return session


@Npu.prepare("ABS")
def marked_abs(backend, node):
    if len(node.output.shape) > 3:
        raise harness.Unsupported("too many dimensions")
    return lambda x: (backend.before(x), np.abs(x) + np.float32(100))[1]


@Npu.kernel("ADD", where={"fused_activation_function": "NONE"})
def add(node, a, b):
    return a + b


class Echo(harness.Backend):
    """Takes any model, keeps its graph, and answers with what `answer` makes of the inputs."""

    name = "Echo"

    def __init__(self, answer=list):
        self.graphs, self.run = [], answer

    def load(self, model):
        self.graphs.append(read_model(model))
        return self


def graph(*nodes, shape=(2, 3), special=None, inputs=(0,), outputs=None):
    """Every tensor is float32 of one shape, but for those in `special`."""
    count = 1 + max(index for node in nodes for index in (*node.inputs, *node.outputs))
    tensors = tuple((special or {}).get(i) or tensor(f"t{i}", shape) for i in range(count))
    return Graph(tensors, nodes, inputs, outputs or nodes[-1].outputs)


def model(*nodes, **keywords):
    return write_model(graph(*nodes, **keywords))


def values(*shape, seed=0):
    return np.random.default_rng(seed).integers(-9, 9, shape).astype(np.float32)


ABS = model(Node("ABS", (0,), (1,)))
# Npu takes nodes 0, 2 and 3, and XNNPACK takes node 1.
SPLIT = model(
    Node("ABS", (0,), (1,)), Node("NEG", (1,), (2,)), Node("ADD", (2, 0), (3,)), Node("ABS", (3,), (4,))
)


def split(x):
    return abs(x - (abs(x) + 100)) + 100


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


# Errors


@pytest.mark.parametrize(
    "error", [ValueError("100%s of\0 the cœre"), SystemExit("gone"), KeyError("é" * 3000)], ids=type
)
def test_an_exception_in_a_kernel_is_the_interpreters_error(error):
    errors = [error]

    def fail_once(_):
        if errors:
            raise errors.pop()

    interpreter = start(SPLIT, harness.as_delegate(Npu, before=fail_once))
    with pytest.raises(RuntimeError) as raised:
        invoke(interpreter, values(2, 3))
    words = f"{type(error).__name__}: {str(error)[:200]}".replace("\0", " ")
    assert f"Npu: node 0 (ABS): {words}" in str(raised.value)
    np.testing.assert_array_equal(invoke(interpreter, values(2, 3))[0], split(values(2, 3)))


def test_an_exception_that_cannot_be_printed_is_an_error_too():
    def fail(_):
        raise type("Mute", (Exception,), {"__str__": None})

    with pytest.raises(RuntimeError, match="Mute"):
        invoke(start(ABS, harness.as_delegate(Npu, before=fail)), values(2, 3))


def test_an_error_names_the_node_by_its_number_in_the_model():
    integers = {i: tensor(f"t{i}", (2,), "int32") for i in range(4)}
    nodes = Node("ZEROS_LIKE", (0,), (1,)), Node("ADD", (1, 1), (2,)), Node("DIV", (0, 2), (3,), version=2)
    interpreter = start(model(*nodes, special=integers), harness.as_delegate(NoZeros))
    with pytest.raises(RuntimeError, match=r"CpuRef: InvalidInput: node 2 \(DIV\): "):
        invoke(interpreter, np.ones(2, np.int32))


def test_a_declined_resize_is_an_error_and_the_next_one_works():
    interpreter = start(ABS, harness.as_delegate(Npu))
    with pytest.raises(RuntimeError, match="too many dimensions"):
        invoke(interpreter, values(1, 2, 3, 4))
    assert invoke(interpreter, f32(-1))[0] == 101


def test_an_exception_at_load_is_not_taken_for_declining():
    class Broken(Npu):
        def load(self, model):
            raise OSError("no firmware")

    with pytest.raises((RuntimeError, ValueError), match=r"OSError: no firmware \(at .*test_as_delegate.py:"):
        start(ABS, harness.as_delegate(Broken))


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda xs: [np.zeros((200, 300), np.float32)], "wrong shape"),
        (lambda xs: [xs[0][:1]], "wrong shape"),
        (lambda xs: [xs[0].astype(np.float64)], "wrong dtype"),
        (lambda xs: [], "wrong number of outputs"),
        (lambda xs: None, "wrong number of outputs"),
    ],
)
def test_a_wrong_output_is_never_written(answer, words):
    with pytest.raises(RuntimeError, match=words):
        invoke(start(ABS, harness.as_delegate(Echo(answer))), values(2, 3))


def test_an_output_may_have_any_strides():
    x = values(2, 3)
    (y,) = invoke(start(ABS, harness.as_delegate(Echo(lambda xs: [xs[0][::-1, ::-1]]))), x)
    np.testing.assert_array_equal(y, x[::-1, ::-1])


def test_other_structs_are_refused(monkeypatch):
    wider = type(
        "Tensor", (ctypes.Structure,), {"_fields_": [*structs.Tensor._fields_, ("new", ctypes.c_int)]}
    )
    monkeypatch.setattr(structs, "Tensor", wider)
    layout._check.cache_clear()
    with pytest.raises(harness.Unavailable, match="cannot use the C structs"):
        start(ABS, harness.as_delegate(Npu))


def test_a_runtime_that_was_not_checked_is_refused(monkeypatch, caplog):
    monkeypatch.setattr(runtimes, "_MODULES", ())
    monkeypatch.setattr(runtimes, "_checked", {1: object})
    with pytest.raises((RuntimeError, ValueError)):
        start(ABS, harness.as_delegate(Npu))
    assert "has not checked" in caplog.text


# Options


def read_back(op, given, version=1):
    content = model(Node(op, (0,), (1,), given, version))
    address = lambda context: Subgraph(context).node(0)[0].builtin_data  # noqa: E731
    interpreter = Interpreter(model_content=content)
    return options.read_options(Interpreter, op, version, visit(interpreter, address))


def builtin_operators():
    """Those that the harness has, and those with a row that waits for them."""
    rows = {op for op in schema.OPERATOR_CODES if options._fields(op)}
    return sorted(
        rows
        | {op for op, r in OPERATORS.items() if not (r.attributes or r.calls_subgraphs or r.state_inputs)}
    )


@pytest.mark.parametrize("op", builtin_operators())
def test_options_read_back(op):
    changes = {bool: lambda value: not value, int: lambda value: 1, float: lambda value: 0.75}
    defaults = schema.complete_options(op, {})
    given = {
        name: changes[type(value)](value)
        for name, value in defaults.items()
        if type(value) in changes and not options._fields(op)[name].since
    }
    named = {"fused_activation_function": "RELU_N1_TO_1", "padding": "VALID", "new_shape": (4, -1)}
    given |= {name: value for name, value in named.items() if name in defaults}
    assert read_back(op, given, 2 if op == "BROADCAST_TO" else 1) == schema.complete_options(op, given)


@pytest.mark.parametrize(
    "row",
    [None, {"pot_scale_int16": params.BOOL}, dict(reversed(params.PARAMS["AddOptions"].items()))],
    ids=["absent", "incomplete", "misplaced"],
)
def test_a_node_whose_options_cannot_be_read_goes_to_the_runtime(row, monkeypatch, request):
    def forget():
        for function in (options._fields, options._struct, options._found_in_place):
            function.cache_clear()

    request.addfinalizer(forget)
    forget()
    monkeypatch.setitem(params.PARAMS, "AddOptions", row or {})
    delegate = harness.as_delegate("CpuRef")
    content = one_node("ADD", f32(0), f32(0), fused_activation_function="RELU6")
    interpreter = start(content, delegate, resolver="BUILTIN_REF")
    assert delegated_nodes(interpreter) == {}
    assert "cannot read" in delegate.declined[0]
    assert invoke(interpreter, f32(5), f32(5))[0] == 6


# Lifetime


def test_one_delegate_serves_interpreters_in_several_threads():
    delegate = harness.as_delegate(Npu)

    def work(size):
        interpreter = start(SPLIT, delegate)
        inputs = [values(size, 3, seed=seed) for seed in range(20)]
        return all(np.array_equal(invoke(interpreter, x)[0], split(x)) for x in inputs)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(1, 9)))


def test_what_it_took_in_a_dead_interpreter_does_not_count_for_the_next():
    delegate, other = harness.as_delegate(Npu), model(Node("NEG", (0,), (1,)))
    for _ in range(20):  # the allocator soon hands out the same address
        assert delegated_nodes(start(ABS, delegate, resolver="BUILTIN_REF")) == {0: "Npu"}
        assert delegated_nodes(start(other, delegate, resolver="BUILTIN_REF")) == {}


def test_sessions_and_the_backend_go_with_the_interpreter():
    backend = Npu()
    interpreter = start(SPLIT, harness.as_delegate(backend))
    invoke(interpreter, values(4, 4))
    assert backend.open == 2
    del interpreter
    assert backend.open == 0
    alive = weakref.ref(backend)
    del backend
    gc.collect()
    assert alive() is None


def test_the_delegate_lives_while_its_kernels_do():
    interpreter = start(ABS, harness.as_delegate(Npu))
    interpreter._delegates.clear()  # the caller's own list
    gc.collect()
    assert invoke(interpreter, f32(-1))[0] == 101


def test_a_kernel_may_keep_its_input():
    kept = []
    interpreter = start(ABS, harness.as_delegate(Npu, before=kept.append))
    for seed in range(2):
        invoke(interpreter, values(2, 3, seed=seed))
    np.testing.assert_array_equal(kept[0], values(2, 3))


def test_a_process_ends_cleanly_with_interpreters_alive(tmp_path):
    (tmp_path / "abs.tflite").write_bytes(ABS)
    code = f"""
import os, harness
from {MODULE} import Interpreter
def make():
    interpreter = Interpreter(model_path="abs.tflite", experimental_delegates=[harness.as_delegate("CpuRef")])
    interpreter.allocate_tensors()
    return interpreter
plain, cycle, os.late, os.view = make(), make(), make(), make().tensor(0)()
cycle.itself = cycle
"""
    done = python("-W", "ignore", "-X", "dev", "-c", code, cwd=tmp_path, TF_CPP_MIN_LOG_LEVEL="3")
    assert (done.returncode, "Exception ignored" in done.stderr) == (0, False), done.stderr


# Whole models


@pytest.mark.parametrize(
    "name",
    [
        "coral_movenet_lightning_int8",
        "coral_traffic_detect_uint8",
        "litert_conformer_f32",
        "litert_dynamic_shapes_f32",
        "mediapipe_face_detect_f16",
        "mlperf_resnet8_int8",
    ],
)
@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_a_real_model_gives_the_same_outputs(name, backend):
    path = OUTSIDE_DATA / "models" / f"{name}.tflite"
    if not path.exists():
        pytest.skip(f"{path} is not here")
    # LiteRT's, whichever runtime is the host: the others round a few uint8 sums the other way.
    plain = harness.get_backend("LiteRtRef").load(path.read_bytes())
    delegated = start(path.read_bytes(), harness.as_delegate(backend), resolver="BUILTIN_REF")
    assert delegated_nodes(delegated)
    random = np.random.default_rng(0)
    inputs = [
        (random.uniform(0, 1 if detail["dtype"] is np.float32 else 127, detail["shape"])).astype(
            detail["dtype"]
        )
        for detail in delegated.get_input_details()
    ]
    for got, expected in zip(invoke(delegated, *inputs), plain.run(inputs), strict=True):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(got, expected, atol=1e-5 * abs(expected).max(initial=0))
