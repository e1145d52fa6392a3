"""Writing and reading flatbuffers."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from models import f32, one_node, tensor
from running import cases

import harness
from harness.accuracy.profiles import STRICT
from harness.model import Graph, Node, read_model, write_model

QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)
DTYPES = st.sampled_from(["float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool"])


@QUICK
@given(
    st.data(),
    DTYPES,
    array_shapes(min_dims=0, max_dims=7, max_side=2),
    st.text(),
    st.floats(width=32, allow_nan=False),
)
def test_round_trip(data, dtype, shape, name, alpha):
    constant = data.draw(arrays(dtype, shape))
    tensors = tensor(name, shape, dtype, (0.1, -3), data=constant), tensor("y", shape, dtype)
    node = Node("LEAKY_RELU", (0,), (1,), {"alpha": alpha}, version=2)
    content = write_model(Graph(tensors, (node,), (), (1,)))
    graph = read_model(content)
    first = graph.tensors[0]
    assert (graph.nodes, graph.inputs, graph.outputs) == ((node,), (), (1,))
    assert (first.name, first.shape, first.dtype, first.quantization) == (
        name,
        shape,
        dtype,
        tensors[0].quantization,
    )
    assert first.data.tobytes() == constant.tobytes()
    buffer = fb.Model.GetRootAs(content).Buffers(1)._tab
    assert buffer.Vector(buffer.Offset(4)) % 16 == 0


def test_a_late_operator_code_is_written_to_both_fields():
    code = fb.Model.GetRootAs(one_node("GELU", f32(1), approximate=True)).OperatorCodes(0)
    assert (code.BuiltinCode(), code.DeprecatedBuiltinCode()) == (150, 127)


@pytest.mark.parametrize(
    ("case", "version"),
    [
        ("RELU-float32-values", 1),
        ("RELU-quint8-calibrated", 2),
        ("RELU6-quint8-calibrated", 1),
        ("TANH-qint16-calibrated", 3),
        ("GELU-float16-edges", 3),
        ("ABS-qint16-calibrated", 3),
        ("ABS-int16-values", 4),
        ("ADD-qint16-calibrated", 3),
        ("ADD-qint16-pot_scale_int16-shift_only", 1),
        ("SUB-qint16-calibrated", 5),
        ("SUB-qint8-shapes_2x1x4x1x3_and_3x1x5x1", 3),
        ("MUL-qint8-calibrated", 2),
        ("MUL-qint8-fine_output", 3),
        ("DIV-float32-shape_2x3x1x4x5", 1),
        ("DIV-float32-shapes_2x1x4x1x3_and_3x1x5x1", 2),
    ],
)
def test_versions_are_the_converters(case, version):
    content = write_model(cases(case)[0].build(STRICT).graph)
    assert fb.Model.GetRootAs(content).OperatorCodes(0).Version() == version


def edited(change):
    model = fb.ModelT.InitFromPackedBuf(one_node("ADD", f32(1, 2), f32(3, 4)))
    change(model, model.subgraphs[0])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def short_constant(model, main):
    model.buffers.append(fb.BufferT(data=[0] * 7))
    main.tensors[1].buffer = 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "it is empty"),
        ("model.tflite", "bytes of a .tflite file, not a str"),
        (b"version https://git-lfs", "Git LFS pointer"),
        (one_node("ABS", f32(1))[:60], "truncated or damaged"),
        (
            edited(lambda m, g: setattr(g.operators[0], "inputs", [0, 9])),
            "uses tensor 9, but the model has 3",
        ),
        (edited(lambda m, g: setattr(g.operators[0], "inputs", [0, 2])), "before anything has written it"),
        (edited(lambda m, g: setattr(g.operators[0], "outputs", [0])), "already has a value"),
        (edited(lambda m, g: setattr(g.operators[0], "opcodeIndex", 4)), "operator code 4"),
        (edited(lambda m, g: setattr(g.tensors[0], "shape", [-2])), "impossible shape"),
        (edited(lambda m, g: setattr(g.tensors[0], "buffer", 5)), "uses buffer 5"),
        (edited(short_constant), "needs 8 bytes, but its buffer has 7"),
        (edited(lambda m, g: setattr(m, "subgraphs", [])), "no subgraph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(content, words):
    with pytest.raises(harness.InvalidModel, match=words):
        read_model(content)


def test_a_model_without_an_options_table_gets_the_defaults():
    def strip(model, main):
        main.operators[0].builtinOptions, main.operators[0].builtinOptionsType = None, 0

    (output,) = harness.get_backend("CpuRef").load(edited(strip)).run([f32(1, 2), f32(3, -4)])
    assert output.tolist() == [4, -2]


WHOLE = one_node(
    "ADD", np.int8([1, 2]), np.int8([3]), quantization=[(0.1, 1)] * 3, fused_activation_function="RELU"
)


@settings(QUICK, max_examples=600)
@given(st.lists(st.tuples(st.integers(0, len(WHOLE) - 1), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_file_loads_or_is_refused_cleanly(damage):
    content = bytearray(WHOLE)
    for position, byte in damage:
        content[position] = byte
    try:
        outcome = harness.get_backend("CpuRef").load(bytes(content))
    except (harness.InvalidModel, harness.Unsupported) as refusal:
        outcome = refusal
    assert hasattr(outcome, "run") or str(outcome)
