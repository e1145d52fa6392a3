"""The operators that index tensors or work on shapes."""

import numpy as np
import pytest
from models import f32
from running import backend_or_skip
from single_nodes import described, raw_model

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STRICT
from harness.errors import InvalidInput, InvalidModel, TooLarge, Unsupported
from harness.model import read_model
from harness.ops import OPERATORS
from harness.reference.registry import expect_node

i8, i64 = np.int8, np.int64
GRID = f32([1, 2, 3], [4, 5, 6])


def i32(values):
    return np.array(values, np.int32)


def scalars(dtype, *values):
    return [np.array(value, dtype) for value in values]


SPARSE = [i32([1, 0, 1]), i32([[0, 0], [0, 1], [2, 0]]), i32([3, 2]), f32(3, -4, 2), f32([5], [10])]
WORKED = [
    ("GATHER", [GRID, i32([2, 0])], f32([3, 1], [6, 4]), {"axis": -1}),
    ("GATHER", [GRID, i32([2, 0])], f32(3, 4), {"axis": 1, "batch_dims": 1}),
    ("GATHER", [GRID, i32([[2, 2], [0, 1]])], f32([3, 3], [4, 5]), {"axis": 1, "batch_dims": -1}),
    ("GATHER_ND", [GRID, i32([[1, 0], [0, 2]])], f32(4, 3), {}),
    ("GATHER_ND", [GRID, np.zeros((2, 0), i64)], np.stack([GRID, GRID]), {}),
    ("EMBEDDING_LOOKUP", [i32([1, 1, 0]), GRID], f32([4, 5, 6], [4, 5, 6], [1, 2, 3]), {}),
    ("SCATTER_ND", [i32([[2], [0], [2]]), f32(1, 2, 4), i32([4])], f32(2, 0, 5, 0), {}),
    ("SCATTER_ND", [i64([[1, 0], [1, 0]]), i8([100, 100]), i64([2, 2])], i8([[0, 0], [-56, 0]]), {}),
    ("SCATTER_ND", [np.zeros((2, 0), np.int32), GRID, i32([3])], f32(5, 7, 9), {}),
    ("SCATTER_ND", [i32([[1]] * 256), np.ones(256, bool), i32([2])], np.array([False, True]), {}),
    ("DYNAMIC_UPDATE_SLICE", [GRID, f32([8, 9]), i32([-1, 2])], f32([1, 8, 9], [4, 5, 6]), {}),
    ("ONE_HOT", [i32([1, -1, 0]), i32(2), *scalars("f", 7, 3)], f32([3, 3, 7], [7, 3, 3]), {"axis": 0}),
    ("WHERE", [f32([-0.0, np.nan], [1e-45, 0])], i64([[0, 1], [1, 0]]), {}),
    ("SHAPE", [GRID], i32([2, 3]), {}),
    ("FILL", [i64([2, 1]), i32(7)], i32([[7], [7]]), {}),
    ("RANGE", scalars("i4", 5, -2, -3), i32([5, 2, -1]), {}),
    ("RANGE", scalars("i8", -(2**63), 2**63 - 1, 2**63 - 1), i64([-(2**63), -1, 2**63 - 2]), {}),
    ("RANGE", scalars("f", 0, 0.3, 0.1), f32(0, 0.1, 0.2), {}),  # the exact quotient is above 3
    ("BROADCAST_ARGS", [i32([2, 1, 0]), i32([3, 1])], i32([2, 3, 0]), {}),
    ("SEGMENT_SUM", [f32(1, 2, 4), i32([0, 0, 1])], f32(3, 4), {}),
    ("UNSORTED_SEGMENT_SUM", [GRID, i32([[2, 0, -1], [0, 2, 2]]), i32(3)], f32(6, 0, 12), {}),
    ("UNSORTED_SEGMENT_PROD", [GRID, i32([1, 1]), i32([2])], f32([1, 1, 1], [4, 10, 18]), {}),
    ("UNSORTED_SEGMENT_MAX", [i32([-3, -2, 9]), i32([0, 0, -5]), i32(2)], i32([-2, -(2**31)]), {}),
    ("UNSORTED_SEGMENT_MIN", [f32(3, 2), i32([1, 1]), i32(2)], f32(np.finfo("f").max, 2), {}),
    ("EMBEDDING_LOOKUP_SPARSE", SPARSE, f32([10], [0], [20]), {"combiner": "SUM"}),
    ("EMBEDDING_LOOKUP_SPARSE", SPARSE, f32([-10], [0], [10]), {"combiner": "MEAN"}),
    ("EMBEDDING_LOOKUP_SPARSE", SPARSE, f32([2], [0], [10]), {"combiner": "SQRTN"}),
    ("SPARSE_TO_DENSE", [i32([[1, 0], [0, 1]]), i32([2, 2]), f32(4, 5), f32(9)], f32([9, 5], [4, 9]), {}),
    ("SPARSE_TO_DENSE", [i64([2, 0]), i32([3]), *scalars("i1", 1, -1)], i8([1, -1, 1]), {}),
    ("MATRIX_DIAG", [f32([np.inf, 2])], f32([[np.inf, 0], [0, 2]]), {}),
    ("MATRIX_SET_DIAG", [GRID.T, f32(8, 9)], f32([8, 4], [2, 9], [3, 6]), {}),
    ("BUCKETIZE", [f32(-1, 0, 2, np.nan)], i32([0, 1, 3, 4]), {"boundaries": (0, 2, 2, 5)}),
    ("BUCKETIZE", [i64([7])], i32([0]), {"boundaries": ()}),
    ("FAKE_QUANT", [f32(-9, -0.9, 1.1, 9)], f32(-2, 0, 2, 4), {"min": -2.5, "max": 3.5, "num_bits": 2}),
    (
        "FAKE_QUANT",
        [f32(-9, 1.4, 9)],
        f32(0, 0, 6),
        {"min": 1, "max": 7, "num_bits": 2, "narrow_range": True},
    ),
]


@pytest.mark.parametrize(("op", "inputs", "y", "options"), WORKED)
def test_worked_examples_meet_the_expectation_and_each_backend(backend, op, inputs, y, options):
    model = raw_model(op, inputs, y, **options)
    graph = read_model(model)
    (expected,) = expect_node(OPERATORS[op].read(graph, graph.nodes[0]), inputs, STRICT)
    assert expected.shape == y.shape
    assert compare(y, expected).ok
    np.testing.assert_array_equal(backend.load(model).run(inputs)[0], y, strict=True)


@pytest.mark.parametrize(
    ("op", "inputs", "y", "error", "words"),
    [
        ("GATHER", [GRID, i32([0, -1])], GRID, InvalidInput, "index -1 is outside axis 0"),
        ("GATHER", [GRID, i64([0, 2**32])], GRID, InvalidInput, "index 4294967296 is outside"),
        ("GATHER", [GRID, f32(0, 1)], GRID, InvalidModel, "must be int16 or int32 or int64"),
        ("GATHER", [GRID], GRID, InvalidModel, "needs 2 inputs"),
        ("GATHER_ND", [GRID, i32([[0, 3]])], f32(0), InvalidInput, "index 3 is outside axis 1"),
        ("GATHER_ND", [GRID, i32([0, 0, 0])], f32(0), InvalidModel, "3 coordinates"),
        ("EMBEDDING_LOOKUP", [i32([0, 2]), GRID], GRID, InvalidInput, "index 2 is outside"),
        ("SCATTER_ND", [i32([[4]]), f32(1), i32([4])], f32(0), InvalidInput, "index 4 is outside"),
        ("SCATTER_ND", [i32([[0]]), f32(1, 2), i32([4])], f32(0), InvalidInput, "do not fit the shape"),
        ("SCATTER_ND", [i32([[0]]), f32(1), i32([2**31 - 1])], f32(0), TooLarge, "memory limit"),
        ("DYNAMIC_UPDATE_SLICE", [GRID, GRID.T, i32([0, 0])], GRID, InvalidModel, "does not fit"),
        ("DYNAMIC_UPDATE_SLICE", [GRID, GRID, i32([0])], GRID, InvalidModel, r"must be \[2\]"),
        ("ONE_HOT", [i32([0]), i32(-1), *scalars("f", 1, 0)], GRID, InvalidInput, "negative size"),
        ("ONE_HOT", [i32([0]), i32(2), f32(1, 2), f32(0)], GRID, InvalidInput, "one value"),
        ("WHERE", [i32(1)], i64([[]]), InvalidInput, "its rank must be 1 to"),
        ("FILL", [i32([1] * 70), i32(0)], i32(0), Unsupported, "rank 70"),
        ("FILL", [i64([0, 2**62]), i32(0)], i32(0), TooLarge, "memory limit"),
        ("RANGE", scalars("i4", 0, 5, 0), i32([0]), InvalidInput, "steps of 0 do not lead"),
        ("RANGE", scalars("f", 0, np.nan, 1), f32(0), InvalidInput, "do not lead"),
        ("RANGE", scalars("f", 0, np.inf, 1), f32(0), InvalidInput, "cannot be counted"),
        ("RANGE", scalars("f", 0, 1, 1e-30), f32(0), TooLarge, "memory limit"),
        ("BROADCAST_ARGS", [i32([2]), i32([3])], i32([0]), InvalidInput, "2 and 3 of axis -1"),
        ("SEGMENT_SUM", [GRID, i32([0, 2])], GRID, InvalidInput, "must start at 0, and each"),
        ("SEGMENT_SUM", [GRID, i32([0])], GRID, InvalidInput, "must begin"),
        ("UNSORTED_SEGMENT_SUM", [GRID, i32([0, 2]), i32(2)], GRID, InvalidInput, "id 2 is not below"),
        ("UNSORTED_SEGMENT_MAX", [GRID, i32([0, 0]), i32(-1)], GRID, InvalidInput, "negative size"),
        ("EMBEDDING_LOOKUP_SPARSE", [i32([0, 2, 0]), *SPARSE[1:]], GRID, InvalidInput, "index 2 is outside"),
        ("EMBEDDING_LOOKUP_SPARSE", [i32([0]), *SPARSE[1:]], GRID, InvalidInput, "must have the shapes"),
        ("SPARSE_TO_DENSE", [i32([3]), i32([3]), f32(1), f32(0)], GRID, InvalidInput, "index 3 is outside"),
        (
            "SPARSE_TO_DENSE",
            [i32([0]), i32([3, 1]), f32(1), f32(0)],
            GRID,
            InvalidInput,
            "must have the shapes",
        ),
        ("MATRIX_SET_DIAG", [GRID, f32(1, 2, 3)], GRID, InvalidModel, r"must be \[2\]"),
        ("UNIQUE", [f32(1)], f32(1), InvalidModel, "2 outputs"),
        ("BUCKETIZE", [f32(1)], i32([0]), InvalidModel, "boundaries is missing"),
        ("FAKE_QUANT", [f32(1)], f32(1), InvalidModel, "min the smaller"),
    ],
)
def test_bad_nodes_and_values_are_refused(op, inputs, y, error, words):
    with pytest.raises(error, match=words):
        harness.get_backend("CpuAcc").load(raw_model(op, inputs, y)).run(inputs)


@pytest.mark.parametrize(
    ("parameters", "words"), [((1, 3), "zero point other than 0"), (([1, 2], 0, 1), "not for its rows")]
)
def test_a_table_that_tflite_cannot_dequantize_is_declined(parameters, words):
    table = described(i8([[1, 2], [3, 4]]), *parameters)
    with pytest.raises(Unsupported, match=words):
        harness.get_backend("CpuRef").load(raw_model("EMBEDDING_LOOKUP", [i32([0]), table], f32([1, 2])))


@pytest.mark.parametrize(("op", "inputs", "y", "options"), WORKED)
@pytest.mark.parametrize("name", ["CpuAcc", "GpuAcc", "CudaOnHost"])
def test_any_shapes_give_one_answer_or_a_refusal(name, op, inputs, y, options):
    """The output's shape is left open, so that each run is checked alone."""
    model, rng = raw_model(op, inputs, np.zeros((), y.dtype), **options), np.random.default_rng(0)
    sessions = [backend_or_skip(each).load(model) for each in ("CpuRef", name)]

    def answer(session, feed):
        try:
            return session.run(feed)[0].tolist()
        except InvalidInput as error:
            return str(error)

    for _ in range(60):
        shapes = [x.shape if rng.random() < 0.5 else rng.integers(3, size=rng.integers(4)) for x in inputs]
        feed = [
            np.array(rng.integers(-1, 30, shape) // 10).astype(x.dtype)
            for shape, x in zip(shapes, inputs, strict=True)
        ]
        wanted, got = (answer(session, feed) for session in sessions)
        assert got == wanted
