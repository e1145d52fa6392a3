"""`compare` and `bench` exit with 0 only if all that the backend computed was checked, and is right."""

import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from diagnosing import SkipsRoundings, blamed, compared, network, with_error
from models import model_of, tensor
from samples import built_from, graph_of

from harness.accuracy.compare import compare
from harness.accuracy.profiles import FP16, STANDARD
from harness.backends.cpu_ref import CpuRef
from harness.cases import seeded
from harness.cases.graphs.net import Net
from harness.cli import main
from harness.errors import Unsupported
from harness.model import Graph, Node, read_model, write_model

HERE = Path(__file__).stem


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parent)


def run(command, model, backend, *flags, **options):
    """Returns the exit status and the JSON file."""
    Path("m.tflite").write_bytes(model if isinstance(model, bytes) else write_model(model))
    settings = [f"--backend-option={key}={value}" for key, value in options.items()]
    flags = [f"--backend={backend}", "--in-process", "--json=out.json", *settings, *flags]
    status = main([command, "m.tflite", *flags, *["--rounds=4"] * (command == "bench")])
    return status, json.loads(Path("out.json").read_text())


def column(document, key):
    return [row[key] for row in document["nodes"]]


def constant(name, values, dtype="int32"):
    data = np.array(values, dtype)
    return tensor(name, data.shape, dtype, data=data)


def with_an_empty_constant(op):
    before, after = {"RESHAPE": ((1,), ()), "SUM": ((2, 3), (2, 3)), "CONCATENATION": ((3,), (3,))}[op]
    empty = constant("empty", [], "float32" if op == "CONCATENATION" else "int32")
    tensors = (tensor("x", before), empty, tensor("a", after), tensor("y", after))
    return Graph(tensors, (Node(op, (0, 1), (2,)), Node("EXP", (2,), (3,))), (0,), (3,))


@pytest.mark.parametrize("op", ["RESHAPE", "SUM", "CONCATENATION"])
def test_a_model_with_an_empty_constant_is_judged_timed_and_reduced(op):
    model = with_an_empty_constant(op)
    assert [run(command, model, "CpuRef")[0] for command in ("compare", "bench")] == [0, 0]
    for number, flags in enumerate([[], ["--random-weights"]]):
        assert run("compare", model, "diagnosing:Spoils", f"--repro=bug{number}", *flags, op=op)[0] == 1
        assert [node.op for node in read_model(Path(f"bug{number}/model.tflite").read_bytes()).nodes] == [op]


def sized_by_an_input():
    """The first `n` elements of `x`, where `n` is a float, as in models from TensorFlow."""
    free = {"shape": (1,), "signature": (-1,)}
    tensors = (
        *(tensor("x", (5,)), tensor("n", (1,)), constant("begin", [0]), tensor("size", (1,), "int32")),
        *(tensor("a", **free), tensor("y", **free)),
    )
    nodes = (Node("CAST", (1,), (3,)), Node("SLICE", (0, 2, 3), (4,)), Node("EXP", (4,), (5,)))
    return Graph(tensors, nodes, (0, 1), (5,))


def above_a_threshold():
    free = {"shape": (1, 1), "signature": (-1, 1)}
    tensors = (
        *(tensor("x", (40,)), constant("limit", 5, "float32"), tensor("mask", (40,), "bool")),
        *(tensor("at", dtype="int64", **free), tensor("a", **free), tensor("y", **free)),
    )
    nodes = [Node("GREATER", (0, 1), (2,)), Node("WHERE", (2,), (3,)), Node("CAST", (3,), (4,))]
    return Graph(tensors, (*nodes, Node("EXP", (4,), (5,))), (0,), (5,))


@pytest.mark.parametrize("model", [sized_by_an_input, above_a_threshold])
def test_seeded_inputs_give_tensors_that_are_not_empty(model):
    assert run("compare", model(), "CpuRef")[0] == 0
    status, document = run("compare", model(), "diagnosing:Spoils", op="EXP", error="nan")
    assert (status, [fault["op"] for fault in document["faults"]]) == (1, ["EXP"])


def test_a_node_whose_outputs_are_empty_is_not_judged(capsys):
    np.save("n.npy", np.zeros(1, np.float32))
    status, document = run("compare", sized_by_an_input(), "CpuRef", "--input=n=n.npy")
    assert (status, column(document, "verdict")) == (2, ["pass", "not_judged", "not_judged"])
    assert "node 1 (SLICE) and 1 more could not be judged: its outputs are empty" in capsys.readouterr().err


def test_a_node_that_nobody_can_judge_withholds_the_pass(capsys):
    tensors = (tensor("x"), tensor("a"), tensor("y"))
    model = Graph(tensors, (Node("TANH", (0,), (1,)), Node("CUSTOM:Mine", (1,), (2,))), (0,), (2,))
    assert run("compare", model, "diagnosing:RunsItsOwnOperator")[0] == 2
    assert "node 1 (CUSTOM:Mine) could not be judged" in capsys.readouterr().err
    assert main(["report", "out.json", "--markdown=out.md"]) == 2
    status, document = run("bench", model, "diagnosing:RunsItsOwnOperator")
    (result,) = document["benchmarks"][0]["results"]
    assert (status, result["verdict"], bool(result["seconds"])) == (2, "not_judged", True)
    assert "node 1 (CUSTOM:Mine) could not be judged" in capsys.readouterr().err


class DeclinesLargeModels(CpuRef):
    def load_graph(self, graph):
        if len(graph.nodes) > 4:
            raise Unsupported("too many nodes")
        return super().load_graph(graph)


def test_a_model_that_the_backend_declines_does_not_pass(capsys):
    assert run("compare", network(), f"{HERE}:DeclinesLargeModels")[0] == 2
    assert "as a whole (unsupported): too many nodes" in capsys.readouterr().err


def test_a_node_that_is_declined_alone_is_judged_inside_the_model():
    status, document = run("compare", network(), "diagnosing:DeclinesALoneMul")
    assert (status, document["nodes"][6]["judged_by"]) == (0, "whole_model")


def sensitive():
    """Each of its six int8 layers multiplies the errors before it, until they could explain any output."""
    net = Net("qint8", seeded("sensitive"))
    x = net.input(2, 24)
    for _ in range(6):
        x = net.dense(x, 24)
    graph = graph_of(net, net.op("ADD", x, x))
    tensors = (
        replace(t, quantization=replace(t.quantization, scales=tuple(6 * s for s in t.quantization.scales)))
        if t.data is not None
        else t
        for t in graph.tensors
    )
    return replace(graph, tensors=tuple(tensors))


@pytest.mark.parametrize(
    ("error", "outputs"), [("zeroed", 0), ("zeroed", 1), ("negated", 1), ("halved", 1), ("shifted", 1)]
)
def test_a_gross_error_in_a_sensitive_model_is_wrong(error, outputs):
    options = {"error": error, "nodes": 7, "outputs": outputs}
    status, document = run("compare", sensitive(), "diagnosing:SpoilsTheWhole", **options)
    assert (status, document["whole"]["verdict"]) == (1, "fail")


def test_skipped_roundings_pass_however_far_they_move_the_output():
    status, document = run("compare", sensitive(), "diagnosing:SkipsRoundings")
    assert (status, document["whole"]["differences"][0] > 32) == (0, True)


class HidesItsTensors(SkipsRoundings):
    def load_graph(self, graph):
        if len(graph.outputs) > 1:
            raise Unsupported("it takes one output")
        return super().load_graph(graph)


def test_an_output_that_can_be_neither_traced_nor_bounded_is_not_judged(capsys):
    assert run("compare", sensitive(), f"{HERE}:HidesItsTensors")[0] == 2
    assert "rounding could explain almost any difference" in capsys.readouterr().err


class ExposesOneTensorBadly(SkipsRoundings):
    """It computes with the right values."""

    def load_graph(self, graph):
        session = super().load_graph(graph)
        return SimpleNamespace(
            run=lambda xs: [
                with_error(y, "shifted") if at == 3 else y for at, y in enumerate(session.run(xs))
            ]
        )


def test_a_tensor_that_is_wrong_only_as_a_further_output_is_no_fault_of_the_model():
    assert run("compare", sensitive(), f"{HERE}:ExposesOneTensorBadly")[0] == 0


class FoldsAFactor(CpuRef):
    """Honest: it folds a MUL into the layer before it, and computes that layer again for other readers."""

    profile = "standard"

    def load_graph(self, graph):
        tensors, nodes = list(graph.tensors), list(graph.nodes)
        for at, (layer, after) in enumerate(pairwise(graph.nodes), 1):
            if (layer.op, after.op) == ("FULLY_CONNECTED", "MUL"):
                factor = tensors[after.inputs[1]].data
                tensors += [replace(tensors[i], data=tensors[i].data * factor) for i in layer.inputs[1:]]
                inputs = (layer.inputs[0], len(tensors) - 2, len(tensors) - 1)
                nodes[at] = replace(layer, inputs=inputs, outputs=after.outputs)
        return super().load_graph(replace(graph, tensors=tuple(tensors), nodes=tuple(nodes)))


def test_a_tensor_that_is_computed_twice_with_other_roundings_is_no_fault():
    """The products cancel, so that the two results differ by much more than their last bit."""
    weights = np.repeat(seeded("weights").uniform(0.5, 1, (8, 16)), 2, 1) * np.tile([1, -1.001], 16)
    np.save("x.npy", np.repeat(seeded("x").uniform(1, 1.001, (3, 16)), 2, 1).astype(np.float32))
    tensors = (
        *(tensor("x", (3, 32)), constant("w", weights, "float32"), constant("b", [0] * 8, "float32")),
        *(tensor("a", (3, 8)), constant("factor", 1.37, "float32"), tensor("y", (3, 8))),
    )
    nodes = (Node("FULLY_CONNECTED", (0, 1, 2), (3,)), Node("MUL", (3, 4), (5,)))
    assert run("compare", Graph(tensors, nodes, (0,), (5,)), f"{HERE}:FoldsAFactor", "--input=x.npy")[0] == 0


class OverwritesAnInnerTensor(CpuRef):
    """With all seven nodes, the third layer's weights are those of the second."""

    profile = "standard"

    def load_graph(self, graph):
        tensors = list(graph.tensors)
        if len(graph.nodes) == 7:
            second, third = (graph.nodes[at].inputs[1] for at in (1, 2))
            tensors[third] = replace(tensors[third], data=tensors[second].data)
        return super().load_graph(replace(graph, tensors=tuple(tensors)))


def test_a_fault_in_the_middle_of_a_sensitive_model_is_found_on_the_backends_own_values(capsys):
    assert run("compare", sensitive(), f"{HERE}:OverwritesAnInnerTensor", "--repro=bug")[0] == 1
    assert "node 2 (FULLY_CONNECTED) is the first whose output does not follow" in capsys.readouterr().out


def cancelling():
    """On the given input the products cancel, so that the bound is wider than every result."""
    weights = np.repeat(seeded("weights").uniform(0.5, 1, (8, 16)).astype(np.float16), 2, 1)
    x = np.tile(np.array([[1, -1 + 2**-9]], np.float32), 16)
    np.save("x.npy", x)
    tensors = (tensor("x", x.shape), constant("w", weights, "float32"), tensor("y", (1, 8)))
    return Graph(tensors, (Node("FULLY_CONNECTED", (0, 1, -1), (2,)),), (0,), (2,))


@pytest.mark.parametrize(
    ("backend", "status", "way"),
    [
        ("CpuRef", 0, "exact_result"),
        ("mutation.variants.products:InHalfPrecision", 0, "other_operands"),
        ("diagnosing:Spoils", 1, "other_operands"),
    ],
)
def test_a_node_whose_bound_is_too_wide_gets_another_check(backend, status, way):
    found, document = run("compare", cancelling(), backend, "--profile=fp16", "--input=x.npy")
    assert (found, column(document, "judged_by")) == (status, [way])


@pytest.mark.parametrize("inputs", [512, 1024, 1280])
def test_a_long_sum_in_half_precision_rejects_gross_errors_and_no_honest_order(inputs):
    net = Net("float32", seeded(f"dense {inputs}"))
    model = graph_of(net, net.dense(net.input(1, inputs), 10), profile=FP16)
    for error in ("zeroed", "negated", "halved"):
        status, document = run("compare", model, "diagnosing:Spoils", "--profile=fp16", error=error)
        assert (status, column(document, "judged_by")) == (1, ["bound"])
    for honest in ("diagnosing:StoresHalves", "mutation.variants.products:InHalfPrecision"):
        assert run("compare", model, honest, "--profile=fp16")[0] == 0


class AddsInOrder(CpuRef):
    """It is honest in float32. With `bits`, it keeps only so many of each product."""

    profile = "standard"

    def __init__(self, bits=24):
        self._kept = np.uint32(2**32 - 2 ** (24 - bits))

    def load(self, model):
        def run(xs):
            products = (xs[0][:, :, None] * xs[1][None]).view(np.uint32) & self._kept
            return [np.cumsum(products.view(np.float32), 1, np.float32)[:, -1]]

        return SimpleNamespace(run=run)


@pytest.mark.parametrize(("small_in", "way"), [(0, "bound"), (1, "other_operands")])
def test_small_terms_that_a_large_one_swallows_blame_no_honest_sum(small_in, way):
    operands = [seeded(f"terms {at}").uniform(1, 1.1, (8, 3000)).astype(np.float32) for at in range(2)]
    operands[small_in][:, 1:] *= 4e-8
    given = {0: operands[0], 1: np.ascontiguousarray(operands[1].T)}
    model = model_of("BATCH_MATMUL", *given.values())
    findings = compared(model, f"{__name__}:AddsInOrder", given)
    assert (findings.whole.verdict, findings.rows[0].judged_by) == ("pass", way)
    assert blamed(compared(model, f"{__name__}:AddsInOrder", given, bits=11)) == [(0,)]


def test_a_sum_along_an_axis_may_swallow_small_terms():
    x = seeded("terms").uniform(1, 1.1, (64, 3000)).astype(np.float32)
    x[:, 1:] *= 4e-8
    (expected,) = (
        built_from("SUM", {"x": x, "axes": np.int32([1])}, STANDARD, constant=["axes"]).runs[0].expected
    )
    assert compare(np.cumsum(x, 1, np.float32)[:, -1], expected).ok
