"""StableHLO's operators: worked examples for the expectation and the backends, open results, bad models."""

import numpy as np
import pytest
from layout_models import counted
from models import f32, tensor
from stablehlo_models import ELEMENTS, arrays_among, stablehlo_model

import harness
from harness.accuracy import Interval
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD, STRICT
from harness.model import Graph, Node, read_model
from harness.ops import OPERATORS
from harness.reference.propagation import expect_between, expect_graph

GATHER, SCATTER, PAD, WINDOW = (f"STABLEHLO_{name}" for name in ("GATHER", "SCATTER", "PAD", "REDUCE_WINDOW"))
i8, i32 = np.int8, np.int32
NINE, GRID = np.array(9, np.float32), counted(3, 4)
BLOCKS = {"offset_dims": (1, 2), "start_index_map": (1, 0), "index_vector_dim": 1, "slice_sizes": (2, 2)}
PAIRS = {"update_window_dims": (1,), "scatter_dims_to_operand_dims": (0,), "index_vector_dim": 1}
SPREAD = {"edge_padding_low": (-1,), "edge_padding_high": (2,), "interior_padding": (1,)}
INTO_A_VECTOR = [f32(1, 2), i32([[1]]), f32(7)]
EXAMPLES = [
    ("STABLEHLO_ADD", [np.array([True, True, False]), np.array([True, False, False])], {}, [1, 1, 0]),
    ("STABLEHLO_MULTIPLY", [np.uint64([2**63 + 1]), np.uint64([3])], {}, np.uint64([2**63 + 3])),
    ("STABLEHLO_MAXIMUM", [f32(-0.0, 0, 1, np.nan), f32(0, -0.0, np.nan, 1)], {}, [0, 0, np.nan, np.nan]),
    ("STABLEHLO_MINIMUM", [f32(-0.0, 0, 1), f32(0, -0.0, np.nan)], {}, [-0.0, -0.0, np.nan]),
    ("STABLEHLO_AND", [i8([-2, 6]), i8([7, 3])], {}, [6, 2]),
    ("STABLEHLO_SHIFT_LEFT", [i8([-1, 65, 1, 1, 1]), i8([2, 1, 7, 8, -1])], {}, [-4, -126, -128, 0, 0]),
    (
        GATHER,
        [GRID, i32([[1, 0], [9, -5], [0, 2]])],
        BLOCKS,
        [[[2, 3], [6, 7]], [[3, 4], [7, 8]], [[5, 6], [9, 10]]],
    ),
    (
        GATHER,
        [GRID, i32([3, 0])],
        {
            **BLOCKS,
            "offset_dims": (0,),
            "collapsed_slice_dims": (1,),
            "start_index_map": (1,),
            "slice_sizes": (2, 1),
        },
        [[4, 1], [8, 5]],
    ),
    (
        SCATTER,
        [f32(1, 2, 3), i32([[-1], [2], [2], [3]]), counted(4, 2) * 10],
        {**PAIRS, "function": "ADD"},
        [21, 2, 83],
    ),
    (SCATTER, [f32(1, 2), i32([1, 1]), f32(7, 8)], {**ELEMENTS, "function": "UPDATE"}, [1, 8]),
    (PAD, [f32(1, 2, 3), NINE], SPREAD, [9, 2, 9, 3, 9, 9]),
    (PAD, [f32(), NINE], SPREAD, [9]),
    (PAD, [np.array(1, np.float32), NINE], {}, 1),
    ("DILATE", [counted(2, 2), [1, 3], NINE], {}, [[1, 9, 9, 2], [3, 9, 9, 4]]),
    ("REDUCE_WINDOW", [counted(6), NINE, [2], [3], [2]], {"reduce_function": "ADD"}, [13, 19]),
    (
        WINDOW,  # the example of the specification
        [counted(3, 2, dtype="int64"), np.array(0, np.int64)],
        {
            "function": "ADD",
            "window_dimensions": (2, 1),
            "window_strides": (4, 1),
            "base_dilations": (2, 1),
            "window_dilations": (3, 1),
            "padding": (2, 1, 0, 0),
        },
        [[0, 0], [3, 4]],
    ),
    (WINDOW, [i32([6, 3, 5]), np.array(-1, i32)], {"function": "ALL", "window_dimensions": (2,)}, [2, 1]),
]


def expected(op, operands, options, profile):
    return expect_graph(
        read_model(stablehlo_model(op, *operands, **options)), arrays_among(operands), profile
    )[0]


@pytest.mark.parametrize(("op", "operands", "options", "right"), EXAMPLES)
def test_the_expectation_and_each_backend_give_the_worked_example(backend, op, operands, options, right):
    right = np.array(right, operands[0].dtype)
    (got,) = backend.load(stablehlo_model(op, *operands, shape=right.shape, **options)).run(
        arrays_among(operands)
    )
    for found in (got, expected(op, operands, options, STRICT).interval.value):
        np.testing.assert_array_equal(found, right)
        assert found.shape == right.shape
        assert (np.signbit(found) == np.signbit(right))[right == 0].all()


@pytest.mark.parametrize(
    ("op", "operands", "options", "accepted", "rejected"),
    [
        (
            SCATTER,
            [f32(1), i32([0] * 3), f32(5, 9, 7)],
            {**ELEMENTS, "function": "UPDATE"},
            [7, 5, 9],
            [1, 6],
        ),
        (
            SCATTER,
            [f32(0), i32([0] * 20), counted(20)],
            {**ELEMENTS, "function": "UPDATE"},
            [20, 1, 18],
            [0, 21],
        ),
        (
            WINDOW,
            [f32(1), NINE],
            {"function": "ADD", "window_dimensions": (2,), "padding": (1, 0)},
            [19, 10],
            [1],
        ),
    ],
)
def test_strict_takes_only_the_first_of_the_open_results(op, operands, options, accepted, rejected):
    for profile, passing in ((STRICT, accepted[:1]), (STANDARD, accepted)):
        wanted = expected(op, operands, options, profile)
        assert [y for y in accepted + rejected if compare(f32(y), wanted).ok] == passing


def test_a_product_of_uncertain_terms_covers_every_corner():
    operands = [f32(2, -3), np.array(1, np.float32), [2], [1], [1]]
    graph = read_model(stablehlo_model("REDUCE_WINDOW", *operands, reduce_function="MUL"))
    held = [
        Interval.around(np.float64(operands[0]), 0.5),
        *(Interval.exactly(np.array(x)) for x in operands[1:]),
    ]
    (found,) = expect_between(OPERATORS["REDUCE_WINDOW"].read(graph, graph.nodes[0]), held, STANDARD)
    assert -8.76 < found.interval.low <= 2.5 * -3.5
    assert 1.5 * -2.5 <= found.interval.high < -3


def a_body(*nodes, result=2, dtype="float32"):
    return Graph(tuple(tensor(name, (), dtype) for name in "aby"), nodes, (0, 1), (result,))


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (a_body(Node("SUB", (0, 1), (2,))), harness.Unsupported, "its body has SUB"),
        (a_body(result=0), harness.Unsupported, "its body has no node"),
        (a_body(Node("ADD", (0, 0), (2,))), harness.Unsupported, "does not return the ADD of its two inputs"),
        (
            a_body(Node("ADD", (0, 1), (2,), {"fused_activation_function": "RELU"})),
            harness.Unsupported,
            "fused",
        ),
        (a_body(Node("STABLEHLO_AND", (0, 1), (2,))), harness.Unsupported, "ALL is not defined for float32"),
        (a_body(result=1, dtype="int32"), harness.InvalidModel, "the inputs of its body are"),
    ],
)
def test_a_body_that_is_no_plain_function_is_refused(function, error, words):
    with pytest.raises(error, match=words):
        harness.get_backend("CpuRef").load(
            stablehlo_model(SCATTER, *INTO_A_VECTOR, function=function, **ELEMENTS)
        )


@pytest.mark.parametrize(
    ("op", "operands", "options", "words"),
    [
        ("STABLEHLO_ADD", [f32(1, 2), f32(1)], {}, "need one shape"),
        (GATHER, [GRID, i32([[0, 0]])], {**BLOCKS, "slice_sizes": (4, 2)}, "does not fit into"),
        (GATHER, [GRID, i32([[0, 0]])], {**BLOCKS, "offset_dims": (2, 1)}, "in ascending order"),
        (GATHER, [GRID, i32([[0, 0]])], {**BLOCKS, "start_index_map": (1, 1)}, "distinct axes below 2"),
        (GATHER, [GRID, i32([[0, 0]])], {**BLOCKS, "index_vector_dim": 3}, "the indices have rank 2"),
        (GATHER, [GRID, i32([[0]])], BLOCKS, "each index has 1 coordinates"),
        (
            SCATTER,
            [*INTO_A_VECTOR[:2], f32(7, 8)],
            {**ELEMENTS, "function": "ADD"},
            r"the indices need \[1\]",
        ),
        (PAD, [f32(1), NINE], {**SPREAD, "interior_padding": (-1,)}, "the lowest value allowed is 0"),
        (PAD, [f32(1), NINE], {**SPREAD, "edge_padding_low": (-9,)}, "negative size"),
        (PAD, [GRID, NINE], SPREAD, "calls for 2 numbers"),
        ("DILATE", [f32(1), [0], NINE], {}, "the lowest value allowed is 1"),
        ("REDUCE_WINDOW", [f32(1), NINE, [1], [1], [1]], {}, "no reduce_function"),
        (WINDOW, [f32(1), f32(1, 2)], {"function": "ADD", "window_dimensions": (1,)}, "must be one number"),
    ],
)
def test_a_bad_model_gets_its_cause(op, operands, options, words):
    with pytest.raises(harness.InvalidModel, match=words):
        harness.get_backend("CpuRef").load(stablehlo_model(op, *operands, **options))


def test_a_huge_padding_behind_a_small_output_is_not_allocated():
    options = {"window_dimensions": (1,), "window_strides": (2**40,), "padding": (0, 2**39)}
    model = stablehlo_model(WINDOW, f32(1), NINE, shape=(1,), function="ADD", **options)
    with pytest.raises(harness.Unsupported, match="the padded input"):
        harness.get_backend("CpuRef").load(model).run([f32(1), NINE])
