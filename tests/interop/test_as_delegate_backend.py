"""The suites through a real interpreter, and the manual's sample."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from manual import sample
from models import tensor
from running import cases, handle, not_passed, python, results
from sampling import a_tenth

import harness
from harness.backends.cpu_ref import CpuRef
from harness.bridge.params import PARAMS
from harness.model import Graph, Node, read_model, schema, write_model


class Fixed(harness.KernelBackend):
    """RELU for one shape, a RELU6 without its 6, and a NEG that raises."""

    name = "Fixed"


@Fixed.prepare("RELU")
def relu(backend, node):
    if node.output.shape != backend.__dict__.setdefault("shape", node.output.shape):
        raise harness.Unsupported("one shape only")
    return lambda x: np.maximum(x, 0)


@Fixed.kernel("RELU6")
def relu6(node, x):
    return np.maximum(x, 0)


@Fixed.kernel("NEG")
def negate(node, x):
    raise OSError("device lost")


def through(backend):
    return handle("AsDelegate", options={"backend": backend}, in_process=True)


def test_every_operator_passes_through_the_interpreter():
    backend = through("CpuRef")
    assert backend.info.profile == "strict"
    kinds = {(case.op, case.dtype): case for case in a_tenth()}
    found = results(backend, [*kinds.values(), *cases("ADD-*-resize"), *cases("SUB-*_partition*")], "strict")
    # These stay with the runtime, as the manual says.
    left = re.compile(
        r"^(IF|STABLEHLO_CASE|WHILE|SVDF|\w*(LSTM|RNN|VARIABLE)|VAR_HANDLE|CALL_ONCE|DENSIFY)-"
        r"|^STABLEHLO_(SCATTER|REDUCE_WINDOW)-|block_shape-u?int|sparse_|_sparse"
    )
    assert {result.verdict for result in found if left.search(result.case)} == {"unsupported"}
    assert not_passed(result for result in found if not left.search(result.case)) == []


@pytest.mark.parametrize(
    ("case", "verdict", "words"),
    [
        ("ABS-float32-values", "unsupported", "takes no node of this model; node 0 (ABS): no kernel"),
        ("RELU-float32-resize", "unsupported", "cannot resize: RELU: one shape only"),
        ("RELU6-float32-values", "fail", "outside the bound"),
        ("NEG-float32-values", "error", "device lost"),
    ],
)
def test_verdicts(case, verdict, words):
    (result,) = results(through(f"{__name__}:Fixed"), cases(case))
    assert (result.verdict, words in result.message) == (verdict, True), result.message


@pytest.mark.parametrize("options", [{"backend": "asdelegate"}, {"backend": "Nope"}, {"interpreter": "Nope"}])
def test_bad_options(options):
    with pytest.raises(harness.UsageError):
        harness.get_backend("AsDelegate", **options)


def test_the_manuals_sample_prints_what_it_says(tmp_path):
    code = sample("docs/reference/python-api.md", "python", "as_delegate")
    nodes = Node("ABS", (0,), (1,)), Node("HASHTABLE_LOOKUP", (3, 3, 1), (2, 4))
    tensors = (
        *(tensor(name, (1,)) for name in "xyz"),
        tensor("key", (1,), "int32", data=np.int32([7])),
        tensor("hits", (1,), "uint8"),
    )
    (tmp_path / "model.tflite").write_bytes(write_model(Graph(tensors, nodes, (0,), (2,))))
    done = python("-c", code, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == re.findall(r"print.*# (.*)", code)


class OneAtATime(CpuRef):
    def load(self, model):
        if len(read_model(model).nodes) > 1:
            raise harness.Unsupported("one node at a time")
        return super().load(model)


class FallsBackAfterOne(CpuRef):
    """What it leaves to its own runtime is wrong, so a pass shows that it ran every node itself."""

    def load(self, model):
        session = super().load(model)
        if len(session.delegated_nodes) == 1:
            return session
        return SimpleNamespace(delegated_nodes=(0,), run=lambda inputs: [y + 1 for y in session.run(inputs)])


class DeclinesLate(CpuRef):
    def load(self, model):
        def run(inputs):
            raise harness.Unsupported("no such type")

        return SimpleNamespace(run=run)


@pytest.mark.parametrize("name", ["OneAtATime", "FallsBackAfterOne"])
def test_a_backend_that_does_not_take_the_whole_partition_gets_it_node_by_node(name):
    chosen = cases("SUB-*32-graph_*") + cases("BATCH_NORM-float32-lowered-training-[rw]*")
    assert not_passed(results(through(f"{__name__}:{name}"), chosen, "strict")) == []


def test_declining_the_first_run_is_not_an_error():
    (result,) = results(through(f"{__name__}:DeclinesLate"), cases("NEG-float32-nan"))
    assert (result.verdict, result.message) == ("unsupported", "no such type")


def test_every_row_of_options_belongs_to_an_operator():
    tables = {type(schema.pack_options(op, {})[1]).__name__.removesuffix("T") for op in schema.OPERATOR_CODES}
    assert set(PARAMS) - tables == set()
