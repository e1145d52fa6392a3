"""Any model survives a round trip, and any damage to a file gets one line."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from models import tensor
from running import cases_of

import harness
from harness.accuracy.profiles import STRICT
from harness.cases import seeded
from harness.model import Graph, Node, Quantization, Sparsity, Tensor, read_model, schema, write_model
from harness.ops import OPERATORS

QUICK = settings(max_examples=120, derandomize=True, deadline=None, database=None)
NAMED = (harness.InvalidModel, harness.InvalidInput, harness.Unsupported)
OPS = sorted(op for op, record in OPERATORS.items() if not record.attributes and not record.calls_subgraphs)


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
        draw(st.sampled_from(["dense", "int4", "sparse"])),
    )
    if form == "int4":
        data = draw(arrays(np.int8, shape, elements=st.integers(-8, 7)))
    else:
        data = draw(arrays(draw(st.sampled_from(["float32", "float16", "int8"])), shape, fill=st.just(0)))
    axis = draw(st.integers(0, len(shape) - 1))
    channels = Quantization(tuple(0.5**k for k in range(shape[axis])), tuple(range(shape[axis])), axis)
    return Tensor(
        draw(st.text(max_size=4)),
        data.dtype,
        shape,
        draw(st.sampled_from([None, channels])),
        data,
        int4=form == "int4",
        sparsity=draw(sparsities(shape)) if form == "sparse" else None,
    )


@st.composite
def options_of(draw, op):
    kinds = {bool: st.booleans(), int: st.integers(0, 99), float: st.floats(-9, 9, width=32)}
    defaults = schema.complete_options(op, {})
    return {name: draw(kinds.get(type(value), st.just(value))) for name, value in defaults.items()}


@st.composite
def graphs(draw, index=0):
    tensors = [tensor("x", signature=(-1,)), tensor("state", variable=True)]
    tensors += draw(st.lists(constants(), max_size=2))
    nodes, called = [], {}
    for op in draw(st.lists(st.sampled_from(OPS), min_size=1, max_size=3)):
        inputs = tuple(draw(st.lists(st.integers(-1, len(tensors) - 1), max_size=3)))
        version, steps = draw(st.integers(1, 9)), (1,) * draw(st.integers(0, 2))
        nodes.append(Node(op, inputs, (len(tensors),), draw(options_of(op)), version, intermediates=steps))
        tensors.append(tensor("y", draw(array_shapes(min_dims=0, min_side=0))))
    if index < 2 and draw(st.booleans()):
        called[index + 1] = draw(graphs(index + 1))
        both = dict.fromkeys(["then_subgraph_index", "else_subgraph_index"], index + 1)
        nodes.append(Node("IF", (0,), (), both))
    return Graph(tuple(tensors), tuple(nodes), (0,), (len(tensors) - 1, 0), called)


def plain(graph):
    tensors = [
        {**vars(replace(each)), "data": None if each.data is None else each.data.tobytes()}
        for each in graph.tensors
    ]
    return tensors, graph.nodes, graph.inputs, graph.outputs, {i: plain(g) for i, g in graph.called.items()}


@QUICK
@given(graphs())
def test_round_trip(graph):
    assert plain(read_model(write_model(graph))) == plain(graph)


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
