"""Conversions and indexing against LiteRT's reference kernels: bits, the sparse format, and real models."""

from itertools import permutations

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from bit_exact import differences
from running import OUTSIDE_DATA, cases
from single_nodes import described, raw_model

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STRICT
from harness.model import Sparsity, read_model, sparse
from harness.ops import OPERATORS

IN_MODELS = ("QUANTIZE", "DEQUANTIZE", "DENSIFY", "CAST", "GATHER", "GATHER_ND", "SHAPE")


@pytest.fixture(scope="module")
def litert():
    return harness.get_backend("LiteRtRef")


def test_quantized_results_equal_its_own_wherever_those_are_right(litert):
    wrong = ("*-huge", "*-inf", "*per_channel*x0x*", "qint16-*finest_output", "qint32-*same_scale")
    skipped = {case.name for pattern in wrong for case in cases(f"QUANTIZE-{pattern}")}
    chosen = [case for case in cases("QUANTIZE-*") if case.name not in skipped]
    lines, compared = differences(harness.get_backend("CpuRef"), litert, chosen)
    assert lines == []
    assert compared > 90


@pytest.mark.parametrize("width", ["Uint8", "Uint16", "Int32"])
def test_it_reads_the_sparse_tensors_that_we_write(litert, monkeypatch, width):
    def vector(values):
        return getattr(fb.SparseIndexVector, f"{width}Vector"), getattr(fb, f"{width}VectorT")(
            values.astype(width.lower())
        )

    monkeypatch.setattr(sparse, "_narrowest", vector)
    rng = np.random.default_rng(len(width))
    for order in permutations(range(3)):
        for blocks in ({}, {2: 4}, {0: 2, 1: 3}, {0: 4, 1: 2, 2: 2}):
            dense = (rng.normal(size=(4, 6, 8)) * (rng.random((4, 6, 8)) < 0.1)).astype(np.float32)
            inner = tuple(range(3, 3 + len(blocks)))
            compressed = (*(rng.random(3) < 0.6).tolist(), *[False] * len(blocks))
            layout = Sparsity(order + inner, compressed, tuple(blocks), tuple(blocks.values()))
            model = raw_model("DENSIFY", [described(dense, constant=True, sparsity=layout)], dense)
            read = read_model(model).tensors[0]
            assert read.sparsity == layout
            np.testing.assert_array_equal(read.data, dense)
            np.testing.assert_array_equal(litert.load(model).run([])[0], dense, err_msg=str(layout))


@pytest.mark.parametrize(
    "name",
    [
        "coral_movenet_lightning_int8",
        "litert_dynamic_shapes_f32",
        "mediapipe_face_detect_sparse_f16",
        "tflm_keyword_svdf_int8",
    ],
)
def test_the_nodes_of_real_models_give_its_bits(name):
    """Each node gets the tensors that LiteRT computed for it."""
    if not (path := OUTSIDE_DATA / "models" / f"{name}.tflite").exists():
        pytest.skip("the outside data is not here")
    graph, rng = read_model(path.read_bytes()), np.random.default_rng(0)
    interpreter = Interpreter(
        str(path),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    for detail in interpreter.get_input_details():  # one of them is a length, of at most 90
        interpreter.set_tensor(detail["index"], rng.uniform(1, 90, detail["shape"]).astype(detail["dtype"]))
    interpreter.invoke()
    nodes = [node for node in graph.nodes if node.op in IN_MODELS]
    assert nodes
    for node in nodes:
        operator, theirs = OPERATORS[node.op], interpreter.get_tensor(node.outputs[0])
        operation = operator.read(graph, node)
        operator.validate(operation)
        inputs = [
            interpreter.get_tensor(i) if t.data is None else t.data
            for i, t in zip(node.inputs, operation.inputs, strict=True)
        ]
        operator.check_values(operation, inputs)
        assert compare(theirs, operator.expect(operation, inputs, STRICT)[0]).ok
        for backend in ("CpuRef", "CpuAcc"):
            ours = harness.get_backend(backend)._kernel_for(operation)(*inputs)
            np.testing.assert_array_equal(ours, theirs, strict=True)
