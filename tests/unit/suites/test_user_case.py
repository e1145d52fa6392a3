"""Cases that users write with `check_op`."""

import numpy as np
import pytest
from running import handle, results

import harness
from harness.suites.user_case import user_case

X = np.linspace(-9, 9, 24).reshape(2, 3, 4)


def outcome(op, *arguments, backend="CpuRef", profile="strict", quantization=None, **options):
    case = user_case("mine", op, arguments, options, quantization)
    return results(handle(backend, in_process=True), [case], profile)[0]


def by_the_batch(x, scale, bias, mean, variance):
    y = (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5)
    return y, 0.9 * mean + 0.1 * x.mean(0), 0.9 * variance + 0.1 * x.var(0)


@pytest.mark.parametrize(
    ("op", "arguments", "keywords"),
    [
        ("tanh", (X, np.tanh), {}),
        ("TANH", (X.astype("f2"), np.tanh), {}),
        ("EXP", ([np.nan, -np.inf, 100, 1e-40], np.exp), {}),
        ("ABS", (-3, abs), {}),
        ("LEAKY_RELU", (X, lambda x: np.where(x > 0, x, 0.1 * x)), {"alpha": 0.1}),
        ("SUB", (X, [1, 2, 3, 4], lambda a, b: np.maximum(a - b, 0)), {"fused_activation_function": "RELU"}),
        ("MUL", (np.int32([2**15, -3]), 2**15 + 1, lambda a, b: a * b), {}),
        (
            "RELU6",
            (np.int8([-99, 0, 99]), lambda x: x.clip(0, 6)),
            {"quantization": [(0.1, 5), (0.03, -100)]},
        ),
        (
            "SQUARE",
            ([0.1, 1e9], np.square),
            {"backend": "mutation.variants.elementwise:HalfPrecision", "profile": "fp16"},
        ),
        ("softsign", (X, lambda x: x / (1 + abs(x))), {"lowered": True}),
        ("SELU", (X, lambda x: np.where(x > 0, 2 * x, 6 * np.expm1(x))), {"alpha": 3, "gamma": 2}),
        ("MEAN", (X, [0, 2], lambda x, axes: x.mean(tuple(axes))), {}),
        ("SELECT", ([True, False], [1, 2], [3, 4], np.where), {}),
        ("RESHAPE", (np.int8([1, 2]), [2, 1], np.reshape), {"quantization": [(0.1, 3)] * 2}),
        ("GREATER", (np.int8([1, 9]), np.int8([2, 2]), np.greater), {"quantization": [(0.1, 3)] * 3}),
        ("DEQUANTIZE", (np.int8([1, 9]), lambda x: x), {"quantization": [(0.1, 3), (1, 0)]}),
        ("BATCH_NORM", (X[0], None, None, np.zeros(4), np.ones(4), by_the_batch), {"training": True}),
        ("GATHER", (X, [2, 0], lambda x, at: x[:, at]), {"axis": 1}),
        ("GATHER_ND", (X, np.int64([[1, 2]]), lambda x, at: x[at[:, 0], at[:, 1]]), {}),
        ("GATHER", (np.int8([5, 9]), [1], np.take), {"quantization": [(0.1, 3), None, (0.1, 3)]}),
        ("CONCATENATION", ([1], [2, 3], [4], lambda *xs: np.concatenate(xs)), {}),
        ("SPLIT", (2, X, lambda axis, x: np.split(x, 4, axis)), {"num_splits": 4}),
        ("FULLY_CONNECTED", (X[0], X[1], lambda x, w: x @ w.T), {}),
        ("FULLY_CONNECTED", (X[0], X[1], [1, 2, 3], lambda x, w, b: x @ w.T + b), {}),
        ("SOFTMAX", (X, lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True)), {"beta": 1}),
        ("ARG_MAX", (X, 1, np.argmax), {"output_type": "INT64"}),
        ("CAST", (X, np.trunc), {"out_data_type": "INT32"}),
        ("QUANTIZE", (X, lambda x: x), {"quantization": [None, (0.1, 3)], "output_dtype": "int8"}),
    ],
)
def test_a_right_lambda_passes(op, arguments, keywords):
    assert outcome(op, *arguments, **keywords).verdict == "pass"


def test_the_lambda_is_the_expectation_and_is_named_when_it_disputes_the_definition():
    result = outcome("RELU6", [1, 7, 8], lambda x: np.maximum(x, 0))
    assert result.verdict == "fail"
    assert [(e["expected"], e["got"]) for e in result.worst] == [(8, 6), (7, 6)]
    assert "the lambda itself differs from the definition of RELU6 at 2 elements" in result.message


def test_the_lambda_is_the_expectation_of_every_output():
    def unbiased(x, *rest):
        return (*by_the_batch(x, *rest)[:2], 0.9 * rest[-1] + 0.1 * x.var(0, ddof=1))

    result = outcome("BATCH_NORM", X[0], None, None, np.zeros(4), np.ones(4), unbiased, training=True)
    assert (result.verdict, "(output 2," in result.message) == ("fail", True)


def test_a_wrong_backend_is_not_excused():
    result = outcome("RELU6", [1, 7], lambda x: x.clip(0, 6), backend="misbehaving:ReluForRelu6")
    assert result.verdict == "fail"
    assert "lambda" not in result.message


@pytest.mark.parametrize(
    ("op", "arguments", "keywords", "words"),
    [
        ("RELU7", (X, abs), {}, "did you mean RELU"),
        ("ADD", (X, np.add), {}, r'check_op\("ADD", a, b, lambda a, b'),
        ("ADD", (X, [1, 2], np.add), {}, "do not broadcast"),
        ("ADD", (X, np.int32([1]), np.add), {}, "one dtype"),
        ("ADD", (np.int32([1]), 0.5, np.add), {}, "does not fit int32"),
        ("RELU", (np.int8([1]), abs), {}, "not defined for int8.*quantization="),
        ("RELU", (np.int8([1]), abs), {"quantization": (0.1, 0)}, "2 pairs"),
        ("LOG", (np.int8([4]), np.log), {"quantization": [(1, 5), (1, 0)]}, "no real result"),
        ("DIV", (np.int32([1]), 0, np.divide), {}, "divisor must not be zero"),
        ("LEAKY_RELU", (X, abs), {"alfa": 1}, "did you mean alpha"),
        ("SELU", ([np.inf, 1], abs), {"lowered": True}, "the lowered form of SELU is for finite inputs"),
        ("RELU", (X, abs), {"lowered": True}, "no lowered form"),
        ("GATHER", (X, [2], np.take), {}, "GATHER: .*2"),
        ("WHILE", (X, X, abs), {}, "builds no subgraphs"),
        ("QUANTIZE", (X, abs), {}, "output_dtype"),
        ("MEAN", (X, None, np.mean), {}, "not optional"),
        ("BATCH_NORM", (X, None, None, [0], [1], abs), {}, r"BATCH_NORM: mean must have the shape \[3\]"),
        ("ABS", (X, np.sum), {}, r"must return numbers of shape \(2, 3, 4\)"),
    ],
)
def test_a_slip_in_the_test_is_named(op, arguments, keywords, words):
    with pytest.raises(harness.UsageError, match=words):
        outcome(op, *arguments, **keywords)
