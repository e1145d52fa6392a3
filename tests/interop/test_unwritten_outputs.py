"""A kernel that writes nothing must not pass on what fresh memory happens to hold."""

import numpy as np
import pytest
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.interpreter import Interpreter
from models import f32, one_node, run_one, tensor

from harness import Unavailable
from harness.backends.interpreter import engine
from harness.backends.interpreter.runtimes import LITERT
from harness.backends.litert import LiteRtCpu, LiteRtRef, Xnnpack
from harness.model import Graph, Node, write_model
from harness.native.arena import UNWRITTEN, fill_results
from harness.native.plan import main_subgraph

ADAPTERS = {"reference": LiteRtRef, "optimized": LiteRtCpu, "xnnpack": Xnnpack}


@pytest.mark.parametrize("make", [*ADAPTERS.values(), lambda: Xnnpack(fp16=True)], ids=[*ADAPTERS, "half"])
def test_an_output_holds_no_earlier_data_at_first_or_after_a_resize(make, monkeypatch):
    session = make().load(one_node("NEG", np.ones(9, np.float32)))
    monkeypatch.setattr(Interpreter, "invoke", lambda _: None)
    monkeypatch.setattr(CompiledModel, "run_by_index", lambda *_: None)
    for size in (9, 999, 3):
        (y,) = session.run([np.ones(size, np.float32)])
        assert y.tobytes() == bytes([UNWRITTEN]) * 4 * size


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "uint8", "int16", "int32"])
def test_no_bound_takes_the_filling_for_zero(dtype):
    assert np.full(4, UNWRITTEN, np.uint8).view(dtype)[0] > 64


@pytest.mark.parametrize("make", [LiteRtRef, LiteRtCpu])
def test_inputs_constants_and_results_that_are_computed_once_are_kept(make):
    constants = (tensor("c", (2,), data=f32(2, 3)), tensor("h", (2,), "float16", data=np.float16([5, 7])))
    results = (tensor(name, (2,)) for name in ("negated", "folded", "widened"))
    nodes = (Node("NEG", (0,), (3,)), Node("MUL", (1, 1), (4,)), Node("DEQUANTIZE", (2,), (5,), version=3))
    graph = Graph((tensor("x", (2,)), *constants, *results), nodes, (0,), (0, 1, 3, 4, 5))
    session = make().load(write_model(graph))
    for x in (f32(1, 8), f32(1, 2, 6)):
        got = [y.tolist() for y in session.run([x])]
        assert got == [x.tolist(), [2, 3], (-x).tolist(), [4, 9], [5, 7]]


def test_nothing_behind_a_dynamic_tensor_is_filled():
    """After a resize, such a tensor still points into the old arena."""
    tensors = (tensor("x"), tensor("shape", (1,), "int32"), *map(tensor, ("before", "dynamic", "behind")))
    nodes = (Node("NEG", (0,), (2,)), Node("TILE", (2, 1), (3,)), Node("ABS", (3,), (4,)))
    model = write_model(Graph(tensors, nodes, (0, 1), (2, 4)))
    interpreter = LITERT.interpreter(model, "optimized")
    subgraph = main_subgraph(interpreter)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, f32(1, 2, 3, 4))
    interpreter.set_tensor(1, np.int32([1]))
    interpreter.invoke()
    fill_results(subgraph)
    assert set(interpreter.get_tensor(2).tobytes()) == {UNWRITTEN}
    assert interpreter.get_tensor(4).tolist() == [1, 2, 3, 4]


def test_a_runtime_with_other_structs_still_runs_its_own_kernels(monkeypatch):
    def refuse(_):
        raise Unavailable("other structs")

    monkeypatch.setattr(engine, "check_layout", refuse)
    monkeypatch.setattr(engine, "main_subgraph", refuse)
    assert run_one(LiteRtRef(), "NEG", f32(1)) == -1
    with pytest.raises(Unavailable, match="other structs"):
        Xnnpack()
