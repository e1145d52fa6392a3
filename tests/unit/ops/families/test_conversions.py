"""QUANTIZE, DEQUANTIZE, DENSIFY, CAST and BITCAST, and the sparse format."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from models import f32
from single_nodes import described, raw_model

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STRICT
from harness.model import Sparsity, read_model, sparse
from harness.ops import OPERATORS
from harness.reference.registry import expect_node

i8, u8, i16, i32, i64, f16, f64 = np.int8, np.uint8, np.int16, np.int32, np.int64, np.float16, np.float64

# The operator, its input and its output, then the quantization of each.
WORKED = [
    ("DEQUANTIZE", i8([[1, 2], [3, 4]]), f32([0, 6], [1, 10]), ([0.5, 2], [1, -1], 1), ()),
    ("DEQUANTIZE", f16([6e-8, -65504]), f32(2.0**-24, -65504), (), ()),
    ("QUANTIZE", f32([1, 2], [6, 900]), i8([[3, 5], [2, 127]]), (), ([0.5, 2], [1, -1], 0)),
    ("QUANTIZE", i8([-128, 0, 127]), u8([0, 128, 255]), (0.1, -3), (0.1, 125)),
    ("QUANTIZE", i16([-32768, 3, 32767]), i32([-(2**31), 3 << 16, 32767 << 16]), (1,), (2.0**-16,)),
    ("QUANTIZE", i16([-2, 0, 1]), i32([-(2**31), 0, 2**31 - 1]), (1e30,), (1e-30,)),
    ("QUANTIZE", i32([2**31 - 1, -(2**31), 7]), i8([127, -128, 10]), (1,), (1, 3)),
    ("CAST", f32(-2.9, 2.9, -1e9, 1e9, np.nan), i8([-2, 2, -128, 127, 127]), (), ()),
    ("CAST", f64([2.0**63, -(2.0**63), 2.0**63 - 1024]), i64([2**63 - 1, -(2**63), 2**63 - 1024]), (), ()),
    ("CAST", i32([300, -1]), u8([44, 255]), (), ()),
    ("CAST", f32(-0.0, 1e-45, np.nan), np.array([False, True, True]), (), ()),
    # Rounding twice would give the lower neighbour.
    ("CAST", f64([1 + 2.0**-11 + 2.0**-40, 65520 - 1e-6]), f16([1 + 2.0**-10, 65504]), (), ()),
    ("CAST", i64([2**60 + 2**36 + 1, 2**60 + 2**36]), f32(2.0**60 + 2.0**37, 2.0**60), (), ()),
    ("BITCAST", f32(1), u8([[0, 0, 128, 63]]), (), ()),
    ("BITCAST", i16([1, 2]), np.array(0x20001, i32), (), ()),
]


@pytest.mark.parametrize(("op", "x", "y", "of_x", "of_y"), WORKED)
def test_worked_examples_meet_the_expectation_and_each_backend(backend, op, x, y, of_x, of_y):
    model = raw_model(op, [described(x, *of_x)], described(y, *of_y))
    graph = read_model(model)
    (expected,) = expect_node(OPERATORS[op].read(graph, graph.nodes[0]), [x], STRICT)
    assert expected.shape == y.shape
    assert compare(y, expected).ok
    assert not compare(np.roll(y, 1) if y.ndim else y + 1, expected).ok
    np.testing.assert_array_equal(backend.load(model).run([x])[0], y, strict=True)


@pytest.mark.parametrize(
    ("op", "x", "y", "error", "words"),
    [
        ("DEQUANTIZE", described(i8([1, 2, 3]), [1, 2]), f32(1, 2, 3), "InvalidModel", "2 scales for axis 0"),
        ("DEQUANTIZE", described(i8([1, 2]), [1, 2], axis=-1), f32(1, 2), "InvalidModel", "axis -1"),
        ("DEQUANTIZE", described(i8([1, 2]), [1, 0]), f32(1, 2), "InvalidModel", "the scale 0.0"),
        ("DEQUANTIZE", described(i16([1, 2]), [1, 2]), f32(1, 2), "Unsupported", "per channel"),
        ("QUANTIZE", f32(1, 2), described(i8([1, 2]), [1, 2], [0, 200]), "InvalidModel", "zero point 200"),
        ("QUANTIZE", described(i8([1, 2]), [1, 2]), described(i8([1, 2]), 1), "Unsupported", "per channel"),
        ("QUANTIZE", described(i8([1]), 1), described(i32([1]), 1), "Unsupported", "not defined for qint32"),
        ("DENSIFY", f32(1), f32(1), "InvalidModel", "not a sparse constant"),
        ("CAST", np.uint64([1]), f32(1), "Unsupported", "not defined for uint64"),
        ("BITCAST", u8([1, 2, 3]), np.array(1, i32), "InvalidModel", "4 of uint8 make one int32"),
        ("BITCAST", u8([2]), np.array([True]), "Unsupported", "not defined for bool"),
    ],
)
def test_a_bad_node_is_refused(op, x, y, error, words):
    with pytest.raises(getattr(harness.errors, error), match=words):
        harness.get_backend("CpuRef").load(raw_model(op, [x], y))


def test_a_resize_must_keep_the_channels():
    session = harness.get_backend("CpuAcc").load(
        raw_model("DEQUANTIZE", [described(i8([1, 2]), [1, 2])], f32(1, 2))
    )
    with pytest.raises(harness.InvalidInput, match="2 scales"):
        session.run([i8([1, 2, 3])])


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_threads_keep_their_place_among_the_channels(axis):
    x = np.random.default_rng(0).integers(-128, 128, (3, 331, 271), i8)
    model = raw_model(
        "DEQUANTIZE", [described(x, np.arange(x.shape[axis]) + 1, axis=axis)], x.astype(np.float32)
    )
    pair = harness.get_backend("CpuAcc", threads=2), harness.get_backend("CpuRef")
    np.testing.assert_array_equal(*(each.load(model).run([x])[0] for each in pair))


BLOCKS = Sparsity((0, 1, 2, 3), (False, True, False, False), (0, 1), (2, 2))
DENSE = f32([1, 0, 2, 3], [0, 4, 0, 0], [0, 0, 5, 0], [0, 0, 0, 6])


def test_blocks_are_stored_row_by_row():
    values, table = sparse.compress(DENSE, BLOCKS)
    assert values.tolist() == [1, 0, 0, 4, 2, 3, 0, 0, 5, 0, 0, 6]
    assert [level.denseSize for level in table.dimMetadata] == [2, 0, 2, 2]
    columns = table.dimMetadata[1]
    assert (list(columns.arraySegments.values), list(columns.arrayIndices.values)) == ([0, 2, 3], [0, 1, 1])


def damage(level, field, values):
    def change(table):
        owner = table if level is None else table.dimMetadata[level]
        setattr(owner, field, fb.Uint8VectorT(u8(values)) if field.startswith("array") else values)

    return change


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (damage(None, "traversalOrder", [0, 1, 2, 2]), "each axis once"),
        (damage(None, "blockMap", [0, 2]), "do not tile"),
        (damage(2, "denseSize", 3), "do not tile"),
        (damage(0, "denseSize", 2**30), "axis 0 has the length 2"),
        (damage(1, "arraySegments", [0, 3]), "segments do not fit"),
        (damage(1, "arraySegments", [0, 4, 3]), "segments do not fit"),
        (damage(1, "arrayIndices", [0, 2, 1]), "outside an axis"),
        (damage(1, "arrayIndices", [1, 1, 1]), "twice"),
        (damage(1, "format", fb.DimensionType.DENSE), "not 0"),
    ],
)
def test_a_damaged_sparse_tensor_is_refused(monkeypatch, change, words):
    values, table = sparse.compress(DENSE, BLOCKS)
    change(table)
    monkeypatch.setattr(sparse, "compress", lambda *_: (values, table))
    with pytest.raises(harness.InvalidModel, match=words):
        read_model(raw_model("DENSIFY", [described(DENSE, constant=True, sparsity=BLOCKS)], DENSE))


def test_a_sparse_tensor_of_zeros_has_no_bytes():
    model = raw_model("DENSIFY", [described(DENSE * 0, constant=True, sparsity=BLOCKS)], DENSE)
    assert harness.get_backend("CpuRef").load(model).run([])[0].tolist() == [[0] * 4] * 4
