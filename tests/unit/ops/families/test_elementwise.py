"""Comparisons, logical operators, functions of two inputs, ADD_N and SELECT: values, and what is refused."""

import numpy as np
import pytest
from models import f32, run_all, run_one, tensor
from running import cases

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD, STRICT
from harness.model import Graph, Node, write_model
from harness.ops.builder import operation, outputs_for
from harness.reference.registry import expect_node

i8, i32, i64, u8, u32 = np.int8, np.int32, np.int64, np.uint8, np.uint32
NAN, INF, LOWEST = np.nan, np.inf, -(2**31)


def bools(*values):
    return np.array(values, bool)


def accepts(op, inputs, got, profile):
    operands = [tensor(f"in{i}", x.shape, x.dtype) for i, x in enumerate(inputs)]
    node = operation(op, operands, outputs_for(op, operands, {}, ["y"]), {})
    (expected,) = expect_node(node, inputs, profile)
    return compare(np.array(got, expected.dtype), expected).ok


BY_HAND = [
    ("LESS", [f32(1, 2, NAN, -0.0), f32(2, 2, 1, 0)], [1, 0, 0, 0]),
    ("LESS_EQUAL", [f32(3, 2, NAN), f32(2, 2, NAN)], [0, 1, 0]),
    ("GREATER_EQUAL", [i64([2**62, 2**62]), i64([2**62 + 1, 2**62])], [0, 1]),
    ("EQUAL", [f32(NAN, -0.0, INF), f32(NAN, 0, INF)], [0, 1, 1]),
    ("NOT_EQUAL", [f32(NAN, -0.0, 1), f32(NAN, 0, 2)], [1, 0, 1]),
    ("LOGICAL_AND", [bools(0, 0, 1, 1), bools(0, 1, 0, 1)], [0, 0, 0, 1]),
    ("LOGICAL_OR", [bools(0, 0, 1, 1), bools(0, 1, 0, 1)], [0, 1, 1, 1]),
    ("LOGICAL_NOT", [bools(0, 1)], [1, 0]),
    ("SQUARED_DIFFERENCE", [i32([3, 2**31 - 1]), i32([-4, LOWEST])], [49, 1]),
    ("FLOOR_DIV", [i32([7, -7, 7, -6, LOWEST]), i32([2, 2, -2, 2, -1])], [3, -4, -4, -3, LOWEST]),
    ("FLOOR_DIV", [f32(1, -7.5), f32(0.1, 2)], [9, -4]),  # float32's 0.1 is above a tenth
    ("FLOOR_MOD", [i32([7, -7, 7, 6, LOWEST]), i32([3, 3, -3, -3, -1])], [1, 2, -2, 0, 0]),
    ("FLOOR_MOD", [i64([-(2**63), 2**63 - 1]), i64([-1, -(2**63)])], [0, -1]),
    ("FLOOR_MOD", [f32(-7.5, 2**100, 1), f32(2, 3, 0)], [0.5, 1, NAN]),
    ("MAXIMUM", [f32(NAN, 1, -INF), f32(1, NAN, 2)], [NAN, NAN, 2]),
    ("MINIMUM", [f32(NAN, 1, -INF), f32(1, NAN, 2)], [NAN, NAN, -INF]),
    ("PRELU", [f32(-2, 2, 2), f32(3, 3, NAN)], [-6, 2, 2]),
    ("POW", [f32(-2, -2, 0, 1, 4), f32(3, 0.5, 0, NAN, -0.5)], [-8, NAN, 1, 1, 0.5]),
    ("POW", [i32([-3, 0, -1, 2, 3]), i32([3, 0, 2**31 - 1, 40, 21])], [-27, 1, -1, 0, 3**21 - 2**33]),
    ("ATAN2", [f32(0, -0.0, 1), f32(-1, -1, 0)], [np.pi, -np.pi, np.pi / 2]),
    ("ADD_N", [i32([1, 2]), i32([10, 20]), i32([100, -200])], [111, -178]),
    ("BITWISE_XOR", [u32([0xF000000C]), u32([0x8000000A])], [0x70000006]),
    ("RIGHT_SHIFT", [i8([-7, -7, 64, 64]), i8([1, 9, -1, 9])], [-4, -1, 64, 0]),
    ("RIGHT_SHIFT", [u8([200, 200]), u8([3, 8])], [25, 1]),
    ("ADD", [i64([2**53, 2**63 - 1]), i64([1, 1])], [2**53 + 1, -(2**63)]),
    ("MUL", [u32([65535, 2**32 - 1]), u32([65537, 2**32 - 1])], [2**32 - 1, 1]),
    ("SIGN", [np.float64([1e-300, -1e300])], [1, -1]),
    ("SELECT", [bools(1), np.array(1, "f4"), f32(2)], [1]),
]


@pytest.mark.parametrize(("op", "inputs", "right"), BY_HAND)
def test_the_expectation_is_the_value_worked_out_by_hand(op, inputs, right):
    assert accepts(op, inputs, right, STRICT)


def test_our_backends_give_those_values(backend):
    for op, inputs, right in BY_HAND:
        (got,) = run_all(backend, op, *inputs)
        np.testing.assert_array_equal(got, np.array(right, got.dtype), err_msg=op)


@pytest.mark.parametrize(
    ("op", "inputs", "also", "never"),
    [
        ("MAXIMUM", [f32(NAN), f32(1)], 1, 0),
        ("MINIMUM", [f32(1), f32(NAN)], 1, -INF),
        ("PRELU", [f32(2), f32(INF)], NAN, INF),
        ("POW", [f32(1), f32(NAN)], NAN, 0),
        ("POW", [i32([3]), i32([21])], LOWEST, 0),
        ("ATAN2", [f32(-0.0), f32(-1)], np.pi, 0),
        ("FLOOR_DIV", [f32(1), f32(0.1)], 10, 8),
        ("FLOOR_MOD", [f32(1), f32(0.1)], 0, 0.2),
        ("EQUAL", [f32(1e-40), f32(0)], True, None),
    ],
)
def test_only_strict_refuses_the_other_answer_of_an_open_result(op, inputs, also, never):
    assert accepts(op, inputs, [also], STANDARD)
    assert not accepts(op, inputs, [also], STRICT)
    assert never is None or not accepts(op, inputs, [never], STANDARD)


@pytest.mark.parametrize(
    ("op", "inputs", "words"),
    [
        ("FLOOR_DIV", [i32([1]), i32([0])], "the divisor must not be zero"),
        ("FLOOR_DIV", [f32(1), f32(0)], "the divisor must not be zero"),
        ("FLOOR_MOD", [i8([1]), i8([0])], "the divisor must not be zero"),
        ("POW", [i32([2]), i32([-1])], "the exponent must not be negative"),
    ],
)
def test_a_value_that_tflite_refuses_is_an_error(backend, op, inputs, words):
    with pytest.raises(harness.InvalidInput, match=words):
        run_one(backend, op, *inputs)


def test_a_divisor_is_not_judged_by_its_low_bits(backend):
    assert run_one(backend, "FLOOR_MOD", i64([-1]), i64([2**32])).tolist() == [2**32 - 1]
    assert run_one(backend, "FLOOR_DIV", f32(1), f32(0.25)).tolist() == [4]
    assert run_one(backend, "FLOOR_DIV", f32(3 * 2.0**-149), f32(2.0**-149)).tolist() == [3]


def of(dtype="float32", shape=(4,), quantization=None):
    return tensor("t", shape, dtype, quantization)


FLOAT, BOOL, CODES = of(), of(bool), of("int8", quantization=(1, 0))


@pytest.mark.parametrize(
    ("op", "tensors", "words"),
    [
        ("LESS", [FLOAT, BOOL], "needs 2 inputs"),
        ("LESS", [FLOAT, FLOAT, FLOAT], "must be bool"),
        ("LESS", [BOOL, BOOL, BOOL], "not defined for bool"),
        ("EQUAL", [FLOAT, of("int32"), BOOL], "one dtype"),
        ("EQUAL", [CODES, of("int8", quantization=(-1, 0)), BOOL], "must be positive"),
        ("EQUAL", [FLOAT, of(shape=(3,)), BOOL], "do not broadcast"),
        ("LOGICAL_NOT", [FLOAT, BOOL], "not defined for float32"),
        ("MAXIMUM", [CODES, of("int8", quantization=(2, 0)), CODES], "same scale and zero point"),
        ("PRELU", [FLOAT, of(shape=(2, 4)), FLOAT], r"does not broadcast to \[4\]"),
        ("PRELU", [FLOAT, CODES, FLOAT], "one dtype"),
        ("ATAN2", [FLOAT, of(shape=(1,)), FLOAT], "need one shape"),
        ("ADD_N", [FLOAT, FLOAT], "at least 2 inputs"),
        ("ADD_N", [FLOAT, FLOAT, of(shape=(1,)), FLOAT], "need one shape"),
        ("ADD_N", [FLOAT, FLOAT, of("int32"), FLOAT], "one dtype"),
        ("RIGHT_SHIFT", [FLOAT, FLOAT, FLOAT], "not defined for float32"),
        ("SELECT", [of(bool, (3,)), FLOAT, FLOAT, FLOAT], "cannot choose"),
    ],
)
def test_a_bad_node_is_refused_in_words(op, tensors, words):
    inputs, output = tuple(range(len(tensors) - 1)), (len(tensors) - 1,)
    model = write_model(Graph(tuple(tensors), (Node(op, inputs, output),), inputs, output))
    feed = [np.ones(each.shape, each.dtype) for each in tensors[:-1]]
    with pytest.raises((harness.InvalidModel, harness.InvalidInput, harness.Unsupported), match=words):
        harness.get_backend("CpuRef").load(model).run(feed)


@pytest.mark.parametrize(
    ("pattern", "label", "is_hazard"),
    [
        ("FLOOR_MOD-int32-*", "overflow", lambda a, b: (a == -(2**31)) & (b == -1)),
        ("RIGHT_SHIFT-int16-*", "count_outside", lambda a, b: (b < 0) | (b > 15)),
    ],
)
def test_an_integer_hazard_is_in_its_own_case_alone(pattern, label, is_hazard):
    holders = [c.name for c in cases(pattern) if is_hazard(*c.build(STANDARD).runs[0].operands).any()]
    assert holders == [pattern.replace("*", label)]
