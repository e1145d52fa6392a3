"""The blocks of real networks are deep, so these tests show that their bounds are still sound and tight."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from running import backend_or_skip, cases

from harness.accuracy.blind_spots import right_output
from harness.accuracy.compare import compare
from harness.accuracy.profiles import FP16, STANDARD
from harness.backends.cpu_ref import CpuRef
from harness.cases import seeded
from harness.cases.build import GrowingModel, build
from harness.cases.drawing import draw_inputs
from harness.cases.graphs.blocks.cases import BLOCKS, block_cases
from harness.model import Quantization, Tensor, write_model
from harness.ops.builder import GraphBuilder
from harness.reference.propagation import accepts_intervals
from harness.reference.shared.results import real

EACH_BLOCK = pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.label)
NEAR_MISS = re.compile(r"-([a-z_]+)_[A-Z][A-Z_2]*_\d+$")
# In 8 bits, a tenth of these blocks' constant moves the result by less than the nodes' roundings may.
TOO_COARSE = re.compile(r"qint8-block_(gelu_products|attention_projected)|attention_projected.*-dynamic")

listed = cache(lambda op: list(block_cases(op)))


def cases_of(block):
    return [case for case in listed(block.op) if case.name.split("-")[2] == f"block_{block.label}"]


def accepts(built, outputs):
    """`outputs` has those of each run."""
    return all(
        got.shape == expected.shape and compare(got, expected).ok
        for run, each in zip(built.runs, outputs, strict=True)
        for got, expected in zip(each, run.expected, strict=False)
    )


def passes(built, index, data):
    """Says whether a backend that reads these values for a constant passes."""
    tensors = list(built.graph.tensors)
    tensors[index] = replace(tensors[index], data=np.asarray(data, tensors[index].dtype))
    session = CpuRef().load_graph(replace(built.graph, tensors=tuple(tensors)))
    return accepts(built, [session.run(run.inputs) for run in built.runs])


def scalars_that_matter(graph):
    """Leaves out 0, the score of a hidden key, and an epsilon that is far below a quantized tensor's step."""
    for index, x in enumerate(graph.tensors):
        if x.data is not None and x.shape == () and (x.quantization or x.dtype.kind == "f"):
            value = real(x.data, x)
            if value > -5 and abs(value) > (1e-4 if x.quantization else 0):
                yield index, x


@EACH_BLOCK
def test_a_constant_that_is_a_tenth_off_is_rejected_in_each_size_and_format(block):
    unnoticed = []
    for case in cases_of(block):
        if not NEAR_MISS.search(case.name) and not TOO_COARSE.search(case.name):
            built = case.build(STANDARD)
            for index, x in scalars_that_matter(built.graph):
                assert passes(built, index, x.data), case.name
                wrong = (x.data.astype(float) - x.zero_point) * 0.9 + x.zero_point
                if passes(built, index, np.rint(wrong) if x.quantization else wrong):
                    unnoticed.append((case.name, x.name))
    assert unnoticed == []


@EACH_BLOCK
def test_a_near_miss_rejects_the_result_of_the_usual_block(block):
    usual, *others = cases_of(block)
    unnoticed = []
    for case in others:
        if (form := NEAR_MISS.search(case.name)) and form[1] not in ("tapped", "branched"):
            near, fused = (build(each.sample, seeded(case.name), STANDARD) for each in (case, usual))
            if accepts(near, [map(right_output, run.expected) for run in fused.runs]):
                unnoticed.append(case.name)
    assert unnoticed == []


@EACH_BLOCK
def test_in_half_precision_every_interval_is_finite_and_within_its_readers_rule(block):
    for case in cases_of(block):
        sample = case.sample
        model = GrowingModel(dict(sample.tensors), draw_inputs(sample, seeded(case.name), FP16))
        for name in sample.inputs:
            model.add_input(name)
        for spec in sample.nodes:
            model.expect(spec, node := model.operation(spec))
            for run in zip(*(model.held(x.name) for x in node.inputs), strict=True):
                assert all(np.isfinite([x.low, x.high]).all() for x in run), (case.name, spec.op)
                # A whole power is monotonic on either side of 0.
                one_sign = node.op == "POW" and (run[0].low * run[0].high > 0).all()
                assert one_sign or accepts_intervals(node, run), (case.name, spec.op)
        assert model.finish(sample).blind_spots == [], case.name


def test_a_fused_mask_that_reaches_only_the_first_head_is_found():
    """The fault needs the pair: a BATCH_MATMUL whose result goes straight into a broadcasting ADD."""
    (case,) = cases("BATCH_MATMUL-float32-block_attention_shared_mask")
    built = case.build(STANDARD)
    graph = built.graph
    product, add = graph.nodes[1:3]
    assert (product.op, add.op, add.inputs[0]) == ("BATCH_MATMUL", "ADD", product.outputs[0])
    shape, tensors = graph.tensors[add.outputs[0]].shape, list(graph.tensors)
    tensors[add.inputs[1]] = replace(tensors[add.inputs[1]], shape=shape)
    session, place = (
        CpuRef().load_graph(replace(graph, tensors=tuple(tensors))),
        graph.inputs.index(add.inputs[1]),
    )

    def with_the_mask_on(heads):
        for run in built.runs:
            mask = np.zeros(shape, np.float32)
            mask[:, :heads] = run.inputs[place]
            yield session.run([*run.inputs[:place], mask, *run.inputs[place + 1 :]])

    assert accepts(built, with_the_mask_on(shape[1]))
    assert not accepts(built, with_the_mask_on(1))


def squared_after_transpose(g, x):
    r = g.call("TRANSPOSE", x, g.constant([1, 0, 2], np.int32))
    return g.call("BATCH_MATMUL", r, r)


def weight_only(g, x):
    codes = Tensor("w", np.dtype(np.int8), (2, 2), Quantization.per_tensor(0.5), np.int8([[2, 4], [6, 8]]))
    return g.call("FULLY_CONNECTED", x, g.call("DEQUANTIZE", codes), None)


def masked_product(g, a, b):
    return g.call("ADD", g.call("BATCH_MATMUL", a, b), g.constant([[[[0, -100], [0, 0]]]], np.float32))


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "CudaOnHost"])
@pytest.mark.parametrize(
    ("nodes", "shapes", "right"),
    [
        (squared_after_transpose, [(2, 1, 2)], [7, 10, 15, 22]),
        (weight_only, [(1, 2)], [5, 11]),
        (masked_product, [(1, 2, 2, 1), (1, 2, 1, 2)], [1, -98, 2, 4, 9, -88, 12, 16]),
    ],
    ids=["squared_after_transpose", "weight_only", "masked_product"],
)
def test_our_backends_are_right_where_delegates_were_wrong(backend, nodes, shapes, right):
    builder = GraphBuilder()
    inputs = [Tensor(f"x{at}", np.dtype(np.float32), shape) for at, shape in enumerate(shapes)]
    session = backend_or_skip(backend).load(write_model(builder.graph(nodes(builder, *inputs))))
    (got,) = session.run([np.arange(1, np.prod(s) + 1, dtype=np.float32).reshape(s) for s in shapes])
    assert got.ravel().tolist() == right
