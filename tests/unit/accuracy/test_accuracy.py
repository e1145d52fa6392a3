"""Where each profile draws the line."""

import numpy as np
import pytest
from models import f32, tensor
from samples import built_from

from harness.accuracy.compare import compare
from harness.accuracy.expected import Expected, FloatRules, Interval, QuantizedRules
from harness.accuracy.formats import FLOAT16, FLOAT32
from harness.accuracy.profiles import FP16, STANDARD, STRICT
from harness.model import Operation
from harness.model.schema import complete_options
from harness.reference.registry import expect_node

E = 2.0**-23
MAX = float(np.finfo(np.float32).max)
NAN, INF = np.nan, np.inf


def expectation(op, inputs, profile, **options):
    arrays = [f32(x) for x in inputs]
    node = Operation(
        op, tuple(tensor("x", (1,)) for _ in arrays), (tensor("y", (1,)),), complete_options(op, options)
    )
    return expect_node(node, arrays, profile)[0]


@pytest.mark.parametrize(
    ("op", "inputs", "got", "strict", "standard"),
    [
        ("RELU", [1], 1 + E, False, False),
        ("ADD", [1, E / 2], 1, True, True),  # a tie
        ("ADD", [1, E / 2], 1 + E, False, True),
        ("ADD", [1, 1], 2 - E, False, False),  # the smaller gap below a power of two is still a whole step
        ("DIV", [1, 1], 1 + E, False, True),
        ("EXP", [0], 1 - 2 * E, True, True),
        ("EXP", [0], 1 + 3 * E, False, True),
        ("EXP", [0], 1 + 4 * E, False, False),
        # Overflow
        ("EXP", [88.5], INF, False, False),
        ("EXP", [89], INF, True, True),
        ("EXP", [89], MAX, False, False),
        ("EXP", [89], -INF, False, False),
        ("EXP", [88.72283], INF, False, True),  # within the standard bound of overflowing
        ("ADD", [INF, 1], MAX, False, False),
        ("DIV", [1, 0], MAX, False, False),
        # NaN
        ("RELU", [NAN], NAN, True, True),
        ("RELU", [NAN], 0, False, False),
        ("EXP", [NAN], INF, False, False),
        ("TANH", [1], NAN, False, False),
        ("LOG", [-1], -INF, False, False),
        # Open results
        ("SIGN", [NAN], 0, False, True),
        ("GELU", [-INF], NAN, False, True),
        ("GELU", [-INF], -INF, False, False),
        ("HARD_SWISH", [INF], NAN, False, False),
        # Subnormals and zeros
        ("ABS", [1e-40], 0, False, True),
        ("ABS", [2e-38], 0, False, False),
        ("LOG", [1e-40], -INF, False, True),
        ("LOG", [1e-40], -100, False, False),
        ("CEIL", [1e-40], 0, False, True),
        ("NEG", [0.0], 0.0, False, True),
        ("NEG", [0.0], -0.0, True, True),
        ("RELU", [-0.0], 0.0, True, True),
        # A bound that grows with x must not swallow the result
        ("TANH", [1e20], 0.999, False, False),
        ("LOGISTIC", [1e20], 0.999, False, False),
        ("GELU", [-1e20], -0.001, False, False),
        ("COS", [1e10], -4901.761, False, False),
        ("COS", [1e10], 0.1, False, True),
        ("LOGISTIC", [-9.011045], 1.2205419e-4, False, False),
    ],
)
def test_verdict(op, inputs, got, strict, standard):
    verdicts = [compare(f32(got), expectation(op, inputs, profile)).ok for profile in (STRICT, STANDARD)]
    assert verdicts == [strict, standard]


@pytest.mark.parametrize(
    ("op", "x", "width"),
    [
        ("EXP", 2, E * np.exp(2) * 7),
        ("LOG", 8, E * 5 * np.log(8)),
        ("LOG", 1, E / 2),
        ("LOGISTIC", -3, E * 8 / (1 + np.exp(3))),
        ("TANH", 1, E * 20 * np.tanh(1)),
        ("TANH", 0, E / 2),
        ("RSQRT", 0.5, 2 * E),
    ],
)
def test_standard_has_tosas_figures_and_fp16_the_same_at_half_precision(op, x, width):
    for profile, factor in ((STANDARD, 1), (FP16, 2**13)):
        interval = expectation(op, [x], profile).interval
        assert (interval.high - interval.value).item() == pytest.approx(width * factor, rel=1e-6)


def test_ulp():
    assert FLOAT32.ulp(np.array([1.5, 1, -2.5, 0, 1e-40])).tolist() == [E, E / 2, 2 * E, 2.0**-149, 2.0**-149]
    assert FLOAT16.ulp(np.array([1.5, 65504, 0])).tolist() == [2.0**-10, 32, 2.0**-24]


def test_share_is_the_error_over_the_bound_on_that_side():
    interval = Interval.around(np.array([1.0, 1.0, 1.0]), (np.full(3, 0.5), np.full(3, 2.0)))
    comparison = compare(
        f32(2, 0.875, 0), Expected(np.dtype("float32"), interval, FloatRules(FLOAT32, False, False))
    )
    assert comparison.shares.tolist() == [0.5, 0.25, 2]
    assert (comparison.wrong, comparison.bound_used) == (1, 2)


@pytest.mark.parametrize(("low", "high"), [(0.0, -0.0), (-0.0, 0.0), (NAN, NAN), (0.0, NAN)])
def test_an_odd_window_never_lets_an_error_through(low, high):
    interval = Interval(np.zeros(2), np.full(2, low), np.full(2, high))
    assert (
        compare(f32(1, -1), Expected(np.dtype("float32"), interval, FloatRules(FLOAT32, True, False))).wrong
        == 2
    )


def quantized(got, exact):
    expected = Expected(np.dtype("int8"), Interval.around(np.array(exact, float), 1.0), QuantizedRules(0))
    return compare(np.clip(got, -128, 127).astype(np.int8), expected)


def test_one_lsb_counts_from_the_real_value_and_saturation_is_exact():
    got, exact = [4, 5, 3, 127, 126, 126, -128, -127], [4.4, 4.4, 4.4, 500, 500, 126.9, -1e9, -130]
    assert (quantized(got, exact).shares <= 1).tolist() == [True, True, False, True, False, True, True, False]


@pytest.mark.parametrize(
    ("rounding", "biased"),
    [
        (np.rint, False),
        (lambda y: np.floor(y + 0.5), False),
        (lambda y: np.floor(np.floor(2 * y + 0.5) / 2 + 0.5), False),
        (np.floor, True),
        (np.ceil, True),
        (np.trunc, True),
    ],
    ids=["even", "half_up", "twice", "floor", "ceil", "trunc"],
)
def test_bias(rounding, biased):
    exact = np.linspace(-140, 140, 1001) + 0.003
    comparison = quantized(rounding(exact), exact)
    assert comparison.wrong == 0
    assert (comparison.bias is not None) == biased


def test_ties_alone_are_no_bias():
    exact = np.arange(-200, 200) / 2
    assert quantized(np.floor(exact + 0.5), exact).ok


def test_one_misrounded_value_is_no_bias_however_often_it_occurs():
    assert quantized([4] * 500, [4.8] * 500).ok


def test_logistic_near_zero_is_not_held_tighter_than_strict():
    """LiteRT's optimized kernel gives the first of these, which is 2.07 ULP off."""
    x = np.full(2, 0.021874090656638145, np.float32)
    (expected,) = built_from("LOGISTIC", {"x": x}, STANDARD).runs[0].expected
    shares = compare(np.array([0.5054684281349182, 0.5054686], np.float32), expected).shares
    assert shares[0] < 1 < shares[1]
