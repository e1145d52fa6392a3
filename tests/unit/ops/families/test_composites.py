"""STABLEHLO_COMPOSITE: its shapes, its bad input, its name, and its cost on CpuAcc."""

from dataclasses import replace

import numpy as np
import pytest
from composites import OnlyMultiplies, around, two_norms, with_options
from models import tensor
from running import cases_of

import harness
from harness.backends.cpu_acc.runtime.recording import PythonStep
from harness.backends.cpu_acc.runtime.session import RECORDED_RUN
from harness.cases.depth import most_informative_first
from harness.cases.ops import composite
from harness.errors import InvalidInput, InvalidModel, Unsupported, UsageError
from harness.model import read_model, write_model
from harness.ops.composite import COMPOSITE
from harness.runner.selection import Selection


def load(graph, backend="CpuRef"):
    return harness.get_backend(backend).load(write_model(graph))


def flattened(g, x):
    return [g.call("RESHAPE", x, g.constant([96], np.int32))]


def test_its_shapes_follow_from_the_decomposition_without_a_run():
    graph = around(lambda g, x: g.composite("test.inner", {}, lambda h, y: [h.joined(y, y)], x))
    assert COMPOSITE.output_shapes(COMPOSITE.read(graph, graph.nodes[1]), [(5, 2)]) == ((10, 2),)


def test_a_decomposition_whose_shapes_need_a_run_still_runs():
    graph = around(lambda g, x: g.if_(g.constant(True, bool), flattened, flattened, x))
    with pytest.raises(Unsupported, match="only running"):
        COMPOSITE.output_shapes(COMPOSITE.read(graph, graph.nodes[1]), [(3, 32)])
    assert load(graph).run([np.ones((3, 32), np.float32)])[0].tolist() == [-1] * 96


def with_inner(graph, **fields):
    return replace(graph, called={1: replace(graph.called[1], **fields)})


def with_shape(graph, shape):
    return replace(graph, tensors=(*(replace(t, shape=shape) for t in graph.tensors[:2]), *graph.tensors[2:]))


FLAT = around(flattened)
INNER = FLAT.called[1]


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (with_options(FLAT, 1, decomposition_subgraph_index=7), "calls subgraph 7, but the model has 2"),
        (with_options(FLAT, 1, decomposition_subgraph_index=0), "subgraph 0 calls itself through"),
        (
            with_inner(FLAT, tensors=(*INNER.tensors, tensor("more")), inputs=(0, len(INNER.tensors))),
            r"inputs of its decomposition are \(float32, float32\), but must be \(float32\)",
        ),
        (
            with_inner(FLAT, outputs=(1,)),
            r"outputs of its decomposition are \(int32\), but must be \(float32\)",
        ),
        (with_shape(FLAT, (3, 31)), r"in its decomposition, node 0 \(RESHAPE\)"),
    ],
    ids=["missing", "recursive", "more inputs", "another type", "another shape"],
)
def test_a_bad_decomposition_gets_one_line_that_names_the_composite(graph, words):
    with pytest.raises(InvalidModel, match=words) as caught:
        load(graph)
    assert "node 1 (test.function)" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_refusal_inside_names_the_composite():
    with pytest.raises(Unsupported, match=r"odml\.rms_norm: in its decomposition, MEAN: no kernel"):
        OnlyMultiplies().load(write_model(two_norms()))
    with pytest.raises(InvalidInput, match=r"decomposition of test\.function, node 0 \(RESHAPE\)"):
        load(FLAT).run([np.ones((2, 2), np.float32)])


@pytest.mark.parametrize(
    ("name", "label"),
    [("ADD", "STABLEHLO_COMPOSITE 'ADD'"), ("a.\x1b", "STABLEHLO_COMPOSITE 'a.\\x1b'"), ("", COMPOSITE.name)],
)
def test_any_name_runs_and_none_can_pass_for_an_operator(name, label):
    graph = around(flattened, name)
    assert read_model(write_model(graph)).nodes[1].label == label
    assert load(graph).run([np.ones((3, 32), np.float32)])[0].tolist() == [-1] * 96


def test_cpu_acc_replays_it_without_python(monkeypatch):
    session, rng = load(two_norms(), "CpuAcc"), np.random.default_rng(0)
    monkeypatch.setattr(PythonStep, "__new__", None)
    for _ in range(RECORDED_RUN + 2):
        x = rng.standard_normal((3, 32), np.float32)
        np.testing.assert_allclose(session.run([x]), load(two_norms()).run([x]), atol=1e-5)
    assert session.replay


def test_op_selects_a_composite_by_its_name(monkeypatch):
    own = cases_of(COMPOSITE.name)
    monkeypatch.setattr("harness.runner.selection.all_cases", lambda *_: own)
    for name in composite.NAMES:
        wanted = most_informative_first(case for case in own if name in case.name)
        assert Selection({"op": [name]}).cases == wanted != []
    with pytest.raises(UsageError, match=r"did you mean.*odml\.rms_norm"):
        Selection({"op": ["odml.rmsnorm"]})
