"""The reader takes from an odd file what LiteRT takes, and a part of a model keeps all that it needs."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from models import f32, one_node, tensor

import harness
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.model import Graph, Node, Sparsity, read_model, schema, write_model


def unpacked(content):
    model = fb.ModelT.InitFromPackedBuf(content)
    return model, model.subgraphs[0]


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def on_both(content, *inputs):
    ours, theirs = (
        harness.get_backend(name).load(content).run(inputs)[0] for name in ("CpuRef", "LiteRtRef")
    )
    assert ours.tolist() == theirs.tolist()
    return ours.tolist()


@pytest.mark.parametrize("extra", [1, 4, 13])
@pytest.mark.parametrize(
    ("op", "fields"),
    [
        ("ABS", {}),
        ("CAST", {"dtype": "int8", "bits": 4}),
        ("DENSIFY", {"sparsity": Sparsity((0, 1), (False, True))}),
    ],
)
def test_a_buffer_may_be_longer_than_its_tensor(op, fields, extra):
    data = np.array([[1, 0, 3]], fields.get("dtype", "float32"))
    tensors = tensor("w", (1, 3), data=data, **fields), tensor("y", (1, 3))
    model, _ = unpacked(write_model(Graph(tensors, (Node(op, (0,), (1,)),), (), (1,))))
    model.buffers[1].data = [*model.buffers[1].data, *[0x55] * extra]
    assert on_both(packed(model)) == [[1, 0, 3]]


RELU = fb.ActivationFunctionType.RELU


@pytest.mark.parametrize(
    "table",
    [
        fb.MulOptionsT(RELU),
        fb.MulOptionsT(99),
        fb.Conv2DOptionsT(fusedActivationFunction=RELU),
        fb.WhileOptionsT(7, 8),
        fb.StablehloWhileOptionsT(7, 8),
    ],
)
def test_another_operators_table_is_ignored_but_written_back(table):
    model, main = unpacked(one_node("ADD", f32(1, 2), f32(3, 4)))
    name, node = type(table).__name__.removesuffix("T"), main.operators[0]
    if hasattr(fb.BuiltinOptions, name):
        node.builtinOptionsType, node.builtinOptions = getattr(fb.BuiltinOptions, name), table
    else:
        node.builtinOptions2Type, node.builtinOptions2 = getattr(fb.BuiltinOptions2, name), table
    assert on_both(packed(model), f32(1, 2), f32(3, -4)) == [4, -2]
    again = unpacked(write_model(read_model(packed(model))))[1].operators[0]
    for field in ("builtinOptions", "builtinOptions2"):
        assert type(getattr(again, field)) is type(getattr(node, field))


@pytest.mark.parametrize("op", ["ADD", "SUB"])
def test_without_its_table_an_int16_sum_rescales_as_in_litert(op):
    a, b = np.int16([1, 3, -1, -3, 5]), np.int16([1, 1, 1, -1, 3])
    model, main = unpacked(one_node(op, a, b, quantization=[(2.0**-15, 0), (2.0**-14, 0), (2.0**-14, 0)]))
    main.operators[0].builtinOptionsType, main.operators[0].builtinOptions = 0, None
    assert read_model(packed(model)).nodes[0].options == {"pot_scale_int16": False}
    assert any(on_both(packed(model), a, b))


def test_every_table_with_fields_belongs_to_an_operator():
    tables = {name for union in schema.UNIONS.values() for name in union.values()}
    with_fields = {name for name in tables if vars(getattr(fb, f"{name}T")())}
    assert with_fields - {schema.table_of(op)[2] for op in schema.OPERATOR_CODES} == set()


def test_the_branches_of_a_case_node_are_read():
    x, y = tensor("x"), tensor("y")
    branch = Graph((x, y), (Node("NEG", (0,), (1,)),), (0,), (1,))
    node = Node("STABLEHLO_CASE", (0,), (1,), {"branch_subgraph_indices": (2, 1)})
    graph = read_model(write_model(Graph((x, y), (node,), (0,), (1,), {1: branch, 2: branch})))
    assert set(ModelWithInputs(graph, ((f32(1, 2, 3, 4),),)).cut([0], {}).graph.called) == {1, 2}


def test_custom_options_may_lie_behind_the_flatbuffer():
    node = Node("CUSTOM:Mine", (0,), (1,))
    model, main = unpacked(write_model(Graph((tensor("x"), tensor("y")), (node,), (0,), (1,))))
    main.operators[0].largeCustomOptionsOffset, main.operators[0].largeCustomOptionsSize = 1024, 7
    content = packed(model).ljust(1024, b"\0") + b"payload"
    assert read_model(write_model(read_model(content + b"more"))).nodes[0].custom_options == b"payload"
    with pytest.raises(harness.InvalidModel, match=r"truncated.*CUSTOM:Mine node ends at byte 1031"):
        read_model(content[:-1])


def blockwise(kind="BlockwiseQuantization", scales=5, zero_points=-1):
    """NEG and then FULLY_CONNECTED, whose weights are 1, with a scale for each block of 32."""
    tensors = (
        tensor("x", (1, 64)),
        tensor("negated", (1, 64)),
        tensor("w", (2, 64), "int8", data=np.ones((2, 64), np.int8), bits=4),
        tensor("y", (1, 2)),
        tensor("zero_points", (2, 2), "int32", data=np.zeros((2, 2), np.int32)),
        tensor("scales", (2, 2), "float16", data=np.float16([[1, 2], [4, 8]])),
    )
    nodes = Node("NEG", (0,), (1,)), Node("FULLY_CONNECTED", (1, 2, -1), (3,))
    model, main = unpacked(write_model(Graph(tensors, nodes, (0,), (3,))))
    details = getattr(fb, f"{kind}T")(scales, zero_points, 32)
    main.tensors[2].quantization = fb.QuantizationParametersT(
        detailsType=getattr(fb.QuantizationDetails, kind), details=details
    )
    return packed(model)


def layer_alone(content):
    x = np.ones((1, 64), np.float32)
    return ModelWithInputs(read_model(content, keep_foreign=True), ((-x,),)).cut([1], {1: [x]}).job()


@pytest.mark.parametrize("kind", ["BlockwiseQuantization", "MultiAxisQuantization"])
@pytest.mark.parametrize("zero_points", [-1, 4])
def test_a_part_of_a_model_keeps_its_scales_and_zero_points(kind, zero_points):
    _, main = unpacked(layer_alone(blockwise(kind, zero_points=zero_points)).model)
    names = {index: each.name for index, each in enumerate(main.tensors)} | {-1: None}
    details = main.tensors[main.operators[0].inputs[1]].quantization.details
    assert names.get(details.scales) == b"scales"
    assert names[details.zeroPoints] == (b"zero_points" if zero_points >= 0 else None)


def test_litert_runs_a_blockwise_layer_that_was_cut_out():
    job = layer_alone(blockwise())
    (y,) = harness.get_backend("Xnnpack").load(job.model).run(job.feeds[0])
    np.testing.assert_allclose(y, [[96, 384]], rtol=0.01)


def test_scales_that_are_no_tensor_are_refused():
    with pytest.raises(harness.InvalidModel, match="quantization of tensor 'w' uses tensor 9"):
        read_model(blockwise(scales=9), keep_foreign=True)
