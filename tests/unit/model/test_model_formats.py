"""Sub-byte types, blocks, the second options union and signatures mean to us what they mean to LiteRT."""

from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers
from models import blockwise_weights, dense_layer, f32, plain, tensor, two_signatures

import harness
from harness.accuracy.profiles import STRICT
from harness.cases import seeded
from harness.diagnose import oracle
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.model import (
    Graph,
    Model,
    Node,
    Quantization,
    Signature,
    read_model,
    read_whole_model,
    schema,
    write_model,
)
from harness.model.graph import Opaque
from harness.ops import OPERATORS
from harness.report.model_text import describe_model


def bindings(model):
    return fb.ModelT.InitFromPackedBuf(write_model(model))


def on_litert(name, graph, *inputs):
    return harness.get_backend(name).load(write_model(graph)).run(inputs)[0]


@pytest.mark.parametrize(
    ("name", "dtype", "values", "stored"),
    [
        ("int4", "int8", [-8, 7, -1, 0, 3], [0x78, 0x0F, 0x03]),
        ("uint4", "uint8", [8, 7, 15, 0, 3], [0x78, 0x0F, 0x03]),
        ("int2", "int8", [-2, 1, -1, 0, 1], [0b00_11_01_10, 0b01]),
    ],
)
def test_sub_byte_elements_are_packed_as_litert_reads_them(name, dtype, values, stored):
    constant = tensor("w", (5,), dtype, data=np.array(values, dtype), bits=int(name[-1]))
    graph = Graph((constant, tensor("y", (5,))), (Node("CAST", (0,), (1,)),), (), (1,))
    theirs = bindings(graph)
    assert theirs.subgraphs[0].tensors[0].type == getattr(fb.TensorType, name.upper())
    assert theirs.buffers[1].data.tolist() == stored
    assert on_litert("LiteRtRef", graph).tolist() == values
    ours = read_model(write_model(graph), keep_foreign=True).tensors[0]
    assert (ours.element_type, ours.int4, ours.data.tolist()) == (name, name == "int4", values)


def test_litert_computes_with_the_blocks_that_we_write():
    rng = seeded("blocks")
    codes, scales = rng.randint(-8, 8, (4, 96)).astype(np.int8), rng.randint(1, 9, (4, 3)).astype(np.float16)
    x = rng.choice(f32(0, 1), (1, 96))  # which dynamic quantization keeps exact
    graph = dense_layer(blockwise_weights(codes, scales))
    main = bindings(graph).subgraphs[0]
    assert vars(main.tensors[1].quantization.details) == vars(fb.BlockwiseQuantizationT(3, -1, 32))
    assert main.tensors[3].name == b"scales"
    np.testing.assert_allclose(
        on_litert("Xnnpack", graph, x), x @ (codes * scales.repeat(32, 1)).T, atol=0.01
    )


def test_a_blockwise_layer_is_described_as_one():
    fed_model = ModelWithInputs(two_signatures().subgraphs[0], ((np.ones((1, 64), np.float32),),))
    text = describe_model(oracle.with_expectations(fed_model, [()]))
    assert "'y' = FULLY_CONNECTED('x', 'w', None)" in text
    assert "'w': constant int4 [2, 64], in blocks of [1, 32] with scales 1, 2, 4, 8 = all 1\n" in text


def test_an_opaque_tensor_keeps_its_blocks_when_it_is_cut_out():
    weights = blockwise_weights(np.ones((2, 64), np.int8), np.ones((2, 2), np.float16))
    table = fb.TensorT([2, 64], fb.TensorType.FLOAT8_E5M2)
    graph = dense_layer(replace(weights, opaque=Opaque("", table, bytes(range(128)))))
    read = read_model(write_model(graph), keep_foreign=True).tensors[1]
    assert read.foreign == "tensor 'w' has type FLOAT8_E5M2"
    theirs = bindings(Graph((read,), (), (), (0,)))
    first, second = theirs.subgraphs[0].tensors
    assert (first.quantization.details.scales, second.name) == (1, b"scales")
    assert theirs.buffers[first.buffer].data.tolist() == list(range(128))


def test_scales_that_are_not_constant_are_declined():
    weights = blockwise_weights(np.ones((2, 64), np.int8), np.ones((2, 2), np.float16))
    weights = replace(weights, blocks=replace(weights.blocks, scales=tensor("fed", (2, 2))))
    with pytest.raises(
        harness.Unsupported, match="tensor 'w' uses tensor 'fed', which is not a plain constant"
    ):
        read_whole_model(write_model(dense_layer(weights)))


def test_a_composite_is_in_the_second_union_and_calls_its_decomposition():
    node = bindings(two_signatures()).subgraphs[1].operators[0]
    assert (node.builtinOptionsType, node.builtinOptions2Type) == (
        0,
        fb.BuiltinOptions2.StableHLOCompositeOptions,
    )
    table = node.builtinOptions2
    assert (table.name, table.decompositionSubgraphIndex, table.version) == (b"test.subtract", 2, 3)
    assert flexbuffers.Loads(table.compositeAttributes.tobytes()) == {"epsilon": 0.5}
    subtract = read_whole_model(write_model(two_signatures())).subgraphs[1]
    (decomposition,) = subtract.operation(subtract.nodes[0]).subgraphs
    assert (subtract.nodes[0].options["name"], decomposition.nodes[0].op) == ("test.subtract", "SUB")


def test_an_edit_to_options_of_the_second_union_reaches_litert():
    pad = {"edge_padding_low": (1,), "edge_padding_high": (0,), "interior_padding": (0,)}
    tensors = tensor("x", (2,)), tensor("fill", (), data=np.array(9, np.float32)), tensor("y", (3,))
    graph = read_model(write_model(Graph(tensors, (Node("STABLEHLO_PAD", (0, 1), (2,), pad),), (0,), (2,))))
    assert on_litert("LiteRtRef", graph, f32(1, 2)).tolist() == [9, 1, 2]
    node = replace(graph.nodes[0], options=pad | {"edge_padding_low": (0,), "interior_padding": (1,)})
    assert on_litert("LiteRtRef", replace(graph, nodes=(node,)), f32(1, 2)).tolist() == [1, 9, 2]


def test_every_enum_field_is_a_field_of_the_bindings():
    defaults = [schema.complete_options(op, {}) for op in schema.OPERATOR_CODES]
    named = {field for options in defaults for field, value in options.items() if isinstance(value, str)}
    assert named == set(schema._ENUM_FIELDS)


def test_litert_runs_each_signature_by_its_names():
    interpreter = Interpreter(model_content=write_model(read_whole_model(write_model(two_signatures()))))
    project, subtract = map(interpreter.get_signature_runner, ("project", "subtract"))
    np.testing.assert_allclose(project(row=np.ones((1, 64), np.float32))["projected"], [[96, 384]], rtol=0.01)
    assert subtract(left=f32(5, 6, 7, 8), right=f32(1, 1, 1, 9))["difference"].tolist() == [4, 5, 6, -1]


def test_a_signatures_subgraph_can_be_written_as_the_first():
    subtract = read_whole_model(write_model(two_signatures())).subgraphs[1]
    assert on_litert("LiteRtRef", subtract, f32(5, 6, 7, 8), f32(1, 1, 1, 9)).tolist() == [4, 5, 6, -1]
    assert bindings(subtract).signatureDefs is None


def test_signatures_share_their_weights():
    layer = dense_layer(tensor("w", (2, 3), data=np.ones((2, 3), np.float32)))
    theirs = bindings(Model((layer, layer)))
    assert [graph.tensors[1].buffer for graph in theirs.subgraphs] == [1, 1]
    assert plain(read_whole_model(write_model(Model((layer, layer)))).subgraphs[1].tensors) == plain(
        layer.tensors
    )


@pytest.mark.parametrize(
    ("signature", "words"),
    [
        (Signature("decode", 2, {}, {}), "signature 'decode' runs subgraph 2, but the model has 2"),
        (Signature("decode", 0, {"x": 7}, {}), "signature 'decode' uses tensor 7, but its subgraph has 2"),
        (Signature("decode", 1, {}, {"y": 4}), "signature 'decode' uses tensor 4, but its subgraph has 4"),
    ],
)
def test_a_damaged_signature_is_named_and_does_not_stop_the_first_subgraph(signature, words):
    main = Graph((tensor("x"), tensor("y")), (Node("NEG", (0,), (1,)),), (0,), (1,))
    signatures = Signature("negate", 0, {"value": 0}, {"negated": 1}), signature
    content = write_model(Model((main, two_signatures().subgraphs[0]), signatures))
    with pytest.raises(harness.InvalidModel, match=words):
        read_whole_model(content)
    assert harness.get_backend("CpuRef").load(content).run([f32(1, 2, 3, 4)])[0].tolist() == [-1, -2, -3, -4]


ONES, ROWS = np.ones((2, 64), np.int8), Quantization((0.5, 0.25), (0, 0))
BLOCKWISE = blockwise_weights(ONES, np.ones((2, 2), np.float16))
WEIGHT_FORMATS = {
    "INT2": replace(tensor("w", ONES.shape, "int8", data=ONES, bits=2), quantization=ROWS),
    "UINT4": tensor("w", ONES.shape, "uint8", (0.5, 0), data=ONES.view(np.uint8), bits=4),
    "in blocks": BLOCKWISE,
    "quantized in blocks": blockwise_weights(ONES, np.ones((2, 1), np.float32), bits=None),
}
FOREIGN = {
    "only a constant": tensor("w", ONES.shape, "int8", (0.5, 0), bits=4),
    "no constant": replace(BLOCKWISE, bits=None, data=None),
    "several axes": replace(BLOCKWISE, blocks=replace(BLOCKWISE.blocks, axes=(0, 1))),
    "neither float16 nor float32": blockwise_weights(ONES, np.ones((2, 2), np.uint8)),
}


@pytest.mark.parametrize(("words", "weights"), WEIGHT_FORMATS.items(), ids=list(WEIGHT_FORMATS))
def test_a_weight_format_reaches_only_the_operands_that_know_it(words, weights):
    graph, known = dense_layer(weights), set()
    for operator in (each for each in OPERATORS.values() if each.attributes is None):
        places = [{"inputs": (0,) * at + (1,)} for at in range(3)]
        for at, place in enumerate([*places, {"outputs": (1,)}, {"intermediates": (1,)}]):
            try:
                operator.read(graph, replace(Node(operator.code, (0,), (2,)), **place))
                known.add((operator.name, at))
            except harness.Unsupported as reason:
                assert words in str(reason)  # noqa: PT017 - some operators take it
    assert known == {("FULLY_CONNECTED", 1), ("EMBEDDING_LOOKUP", 1), ("DEQUANTIZE", 0), ("CAST", 0)}


@pytest.mark.parametrize(
    ("scales", "size", "words"),
    [
        (np.ones((2, 3)), 32, r"needs scales of shape \[2, 2\], but tensor 'scales' has the shape \[2, 3\]"),
        (np.ones((4, 2)), 16, r"needs scales of shape \[2, 4\]"),
        (np.ones((2, 2)), 24, r"blocks of \[1, 24\], into which it does not divide"),
        (np.ones((2, 2)), 0, r"blocks of \[1, 0\], into which it does not divide"),
        (np.full((2, 2), np.nan), 32, "scale is not finite"),
    ],
)
def test_scales_that_do_not_fit_their_blocks_get_one_line(scales, size, words):
    weights = blockwise_weights(ONES, scales.astype(np.float16))
    content = write_model(dense_layer(replace(weights, blocks=replace(weights.blocks, block_size=size))))
    with pytest.raises(harness.InvalidModel, match=f"^tensor 'w' .*{words}"):
        read_whole_model(content)


@pytest.mark.parametrize(("words", "weights"), FOREIGN.items(), ids=list(FOREIGN))
def test_no_backend_expectation_or_operator_gets_a_foreign_tensor(words, weights):
    graph, reason = dense_layer(weights), f"'w'.*{words}"
    graph = replace(graph, inputs=(0, 1) if weights.data is None else (0,))
    backend, feed = harness.get_backend("CpuRef"), (np.ones((1, 64), np.float32), ONES)[: len(graph.inputs)]
    with pytest.raises(harness.Unsupported, match=reason):
        backend.load(write_model(graph))
    with pytest.raises(harness.Unsupported, match=reason):
        backend.load_graph(graph)
    with pytest.raises(harness.Unsupported, match=reason):
        oracle.bounded(ModelWithInputs(graph, (feed,)), STRICT)
    for operator in (each for each in OPERATORS.values() if each.attributes is None):
        for place in ("inputs", "outputs", "intermediates"):
            with pytest.raises(harness.Unsupported, match=reason):
                operator.read(graph, replace(Node(operator.code, (0,), (2,)), **{place: (1,)}))
