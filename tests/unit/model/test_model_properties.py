"""Any model survives a round trip, and any damage to a file gets one line."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from models import plain, tensor, two_signatures
from running import cases_of

import harness
from harness.accuracy.profiles import STRICT
from harness.cases import seeded
from harness.model import (
    BlockQuantization,
    Graph,
    Model,
    Node,
    Quantization,
    Signature,
    Sparsity,
    Tensor,
    read_model,
    read_whole_model,
    schema,
    write_model,
)
from harness.model.blocks import with_data
from harness.model.graph import dtype_of, subgraph_indices
from harness.ops import OPERATORS

QUICK = settings(max_examples=120, derandomize=True, deadline=None, database=None)
NAMED = (harness.InvalidModel, harness.InvalidInput, harness.Unsupported)
OPS = sorted(
    op
    for op in set(schema.OPERATOR_CODES) - {"CUSTOM", "STABLEHLO_CASE"}
    if not subgraph_indices(schema.complete_options(op, {}))
)
CALLS = {
    "IF": lambda index: {"then_subgraph_index": index, "else_subgraph_index": index},
    "STABLEHLO_CASE": lambda index: {"branch_subgraph_indices": (index, index)},
    "STABLEHLO_COMPOSITE": lambda index: {"decomposition_subgraph_index": index},
}
SUB_BYTE = {"int4": (-8, 7), "uint4": (0, 15), "int2": (-2, 1)}
NAMES = st.text(max_size=4)


@st.composite
def sparsities(draw, shape):
    blocks = {axis: 2 for axis in draw(st.permutations(range(len(shape)))) if shape[axis] % 2 == 0}
    blocks = dict(list(blocks.items())[: draw(st.integers(0, 2))])
    order = draw(st.permutations(range(len(shape) + len(blocks))))
    compressed = [axis < len(shape) and draw(st.booleans()) for axis in order]  # a block is always dense
    return Sparsity(tuple(order), tuple(compressed), tuple(blocks), tuple(blocks.values()))


@st.composite
def constants(draw):
    shape, form = (
        draw(array_shapes(max_dims=4, max_side=4)),
        draw(st.sampled_from(["dense", "sparse", *SUB_BYTE])),
    )
    if form in SUB_BYTE:
        data = draw(arrays(dtype_of(form), shape, elements=st.integers(*SUB_BYTE[form])))
    else:
        data = draw(arrays(draw(st.sampled_from(["float32", "float16", "int8"])), shape, fill=st.just(0)))
    axis = draw(st.integers(0, len(shape) - 1))
    channels = Quantization(tuple(0.5**k for k in range(shape[axis])), tuple(range(shape[axis])), axis)
    return Tensor(
        draw(NAMES),
        data.dtype,
        shape,
        draw(st.sampled_from([None, channels])),
        data,
        bits=int(form[-1]) if form in SUB_BYTE else None,
        sparsity=draw(sparsities(shape)) if form == "sparse" else None,
    )


@st.composite
def in_blocks(draw):
    """A tensor that is quantized in blocks, with its scales and zero points, in any order."""
    scales, zero_points = draw(constants()), draw(st.none() | constants())
    form = draw(st.sampled_from([{}, {"block_shape": (2, 4)}, {"axis": 1}, {"axes": ()}, {"axes": (0, 2)}]))
    blocks = BlockQuantization(scales, zero_points, draw(st.integers(0, 64)), **form)
    weights = replace(draw(constants()), quantization=None, blocks=blocks)
    if not weights.foreign:  # then the reader checks that they fit
        scales, zero_points = with_data(scales, np.ones(weights.shape[:-1], scales.dtype)), None
        scales = replace(scales, quantization=None, sparsity=None)
        weights = replace(weights, blocks=BlockQuantization(scales, None, weights.shape[-1]))
    return draw(st.permutations([each for each in (weights, scales, zero_points) if each]))


def values_of(op, field, default):
    if isinstance(default, str):
        return st.sampled_from(sorted(schema._ENUM_FIELDS[field]))
    if default is not None:
        return {bool: st.booleans(), int: st.integers(0, 99), float: st.floats(-9, 9, width=32)}[
            type(default)
        ]
    if not hasattr(getattr(fb, schema.table_of(op)[2]), field.title().replace("_", "") + "Length"):
        return st.none() | NAMES
    if field in ("composite_attributes", "custom_attributes", "quant_spec"):
        return st.none() | st.binary(max_size=5)
    return st.none() | st.lists(st.integers(0, 1 if field == "window_reversal" else 99), max_size=3).map(
        tuple
    )


def options_of(op):
    defaults = schema.complete_options(op, {})
    return st.fixed_dictionaries({field: values_of(op, field, value) for field, value in defaults.items()})


@st.composite
def graphs(draw, index=0):
    tensors = [tensor("x", signature=(-1,)), tensor("state", variable=True)]
    tensors += draw(st.lists(constants(), max_size=2) | in_blocks())
    nodes, called = [], {}
    for op in draw(st.lists(st.sampled_from(OPS), min_size=1, max_size=3)):
        inputs = tuple(draw(st.lists(st.integers(-1, len(tensors) - 1), max_size=3)))
        version, steps = draw(st.integers(1, 9)), (1,) * draw(st.integers(0, 2))
        nodes.append(Node(op, inputs, (len(tensors),), draw(options_of(op)), version, intermediates=steps))
        tensors.append(tensor("y", draw(array_shapes(min_dims=0, min_side=0))))
    if index < 2 and draw(st.booleans()):
        called[index + 1], op = draw(graphs(index + 1)), draw(st.sampled_from(sorted(CALLS)))
        nodes.append(Node(op, (0,), (), draw(options_of(op)) | CALLS[op](index + 1)))
    return Graph(tuple(tensors), tuple(nodes), (0,), (len(tensors) - 1, 0), called)


@st.composite
def models(draw):
    main = draw(graphs())
    subgraphs = (main, *main.subgraphs().values(), draw(graphs(2)))
    signatures = (
        Signature(draw(NAMES), index, {draw(NAMES): 0}, {draw(NAMES): i for i in subgraphs[index].outputs})
        for index in draw(st.lists(st.integers(0, len(subgraphs) - 1), max_size=3))
    )
    return Model(subgraphs, tuple(signatures))


@QUICK
@given(graphs())
def test_round_trip(graph):
    assert plain(read_model(write_model(graph), keep_foreign=True)) == plain(graph)


@settings(QUICK, max_examples=40)
@given(models())
def test_round_trip_of_a_whole_model(model):
    assert plain(read_whole_model(write_model(model))) == plain(model)


@settings(QUICK, max_examples=3)
@given(st.tuples(*map(options_of, OPS)))
def test_round_trip_of_every_operators_options(options):
    nodes = tuple(Node(op, (), (), each) for op, each in zip(OPS, options, strict=True))
    assert plain(read_model(write_model(Graph((), nodes, (), ()))).nodes) == plain(nodes)


def attempt(backend, content, rng):
    """Loads and runs. Raises only what a user should not see."""
    try:
        session = backend.load(content)
        graph = read_model(content)
        fed = (graph.tensors[index] for index in graph.inputs)
        session.run([np.asarray(rng.randint(-3, 9, each.shape)).astype(each.dtype) for each in fed])
    except NAMED as error:
        return str(error)
    return None


def damaged(content, rng):
    """A cut, or a few changed bytes or words."""
    raw = bytearray(content)
    if rng.rand() < 0.1:
        return content[: rng.randint(len(raw))]
    for at in rng.randint(2, len(raw) // 4, rng.randint(1, 3)) * 4:
        if rng.rand() < 0.5:
            raw[at + rng.randint(4)] ^= 1 << rng.randint(8)
        else:
            raw[at : at + 4] = np.int32(rng.choice([-1, 0, 1, 2, 3, 7, 2**30, -(2**31)])).tobytes()
    return bytes(raw)


@pytest.mark.parametrize("op", sorted(set(OPERATORS) - {"WHILE"}))  # a damaged loop may rightly never end
def test_a_damaged_file_runs_or_gets_one_line(op):
    backend, rng, refused = harness.get_backend("CpuRef", memory_limit=1 << 20), seeded(op), 0
    for place in rng.randint(len(cases_of(op)), size=3):
        content = write_model(cases_of(op)[place].build(STRICT).graph)
        for _ in range(12):
            if (words := attempt(backend, damaged(content, rng), rng)) is not None:
                assert words.strip()
                assert "\n" not in words
                refused += 1
    assert refused


def test_a_damaged_file_with_blocks_composites_and_signatures_is_read_or_gets_one_line():
    content, rng, refusals = write_model(two_signatures()), seeded("whole model"), []
    for _ in range(400):
        try:
            write_model(read_whole_model(damaged(content, rng)))
        except NAMED as error:
            refusals.append(str(error))
    assert refusals
    assert all(words.strip() and "\n" not in words for words in refusals)


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("model.tflite", b"")
    return content.getvalue()


def looped(*nodes, called=None):
    return write_model(Graph(tuple(map(tensor, "xyz")), nodes, (0,), (2,), called or {}))


def calls(index):
    return Node("WHILE", (0,), (2,), {"cond_subgraph_index": index, "body_subgraph_index": index})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "Git LFS pointer"),
        (zipped(), "zip archive, such as a .task"),
        (b"\0\0" + zipped(), "zip archive, such as a .task"),
        (b"\x08\x07\x12\x07pytorch\x1a\x032.1", "ONNX"),
        (b"\x08\x0a:\x51\n\x0c", "ONNX"),
        (b"\x89HDF\r\n", "starts with"),
        (looped(Node("ADD", (0, 2), (1,)), Node("NEG", (1,), (2,))), "the graph has a cycle"),
        (looped(calls(0)), "subgraph 0 calls itself"),
        (looped(calls(3)), "calls subgraph 3, but the model has 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_model_is_named(content, words):
    with pytest.raises(harness.InvalidModel, match=words):
        read_model(content)


def test_nodes_out_of_order_are_not_called_a_cycle():
    with pytest.raises(harness.InvalidModel, match=r"has written it$"):
        read_model(looped(Node("NEG", (1,), (2,)), Node("NEG", (0,), (1,))))
