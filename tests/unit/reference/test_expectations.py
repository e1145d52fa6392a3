"""The expectations against mpmath at 60 digits, written from the definitions once more."""

import mpmath
import numpy as np
import pytest

from harness.accuracy.formats import FLOAT32
from harness.cases import floats, seeded
from harness.cases.ops import subjects
from harness.ops import OPERATORS
from harness.reference.shared.definition import DEFINITIONS

mp = mpmath.mp.clone()
mp.dps = 60


def gelu(x, approximate):
    if x < -40:
        return 0  # below 1e-340
    with mp.workdps(1500 if x < -4 else 60):  # the definition cancels in the tail
        if approximate:
            return x / 2 * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))
        return x / 2 * (1 + mp.erf(x / mp.sqrt(2)))


def floor_mod(a, b):
    with mp.workdps(200):  # the quotient has up to 84 digits
        return a - b * mp.floor(a / b)


def power(a, b):
    if a < 0 and b != mp.floor(b):
        return mp.nan
    exponent = min(max(b * mp.ln(abs(a)), -800), 800)  # float64 ends before these
    return mp.exp(exponent) * (-1 if a < 0 and int(b) % 2 else 1)


TEXTBOOK = {
    "RELU": lambda x: max(x, 0),
    "RELU6": lambda x: min(max(x, 0), 6),
    "RELU_N1_TO_1": lambda x: min(max(x, -1), 1),
    "RELU_0_TO_1": lambda x: min(max(x, 0), 1),
    "LEAKY_RELU": lambda x, alpha: x if x >= 0 else alpha * x,
    "LOGISTIC": mp.sigmoid,
    "TANH": mp.tanh,
    "ELU": lambda x: x if x >= 0 else mp.expm1(x),
    "HARD_SWISH": lambda x: x * min(max(x + 3, 0), 6) / 6,
    "GELU": gelu,
    "ABS": abs,
    "NEG": lambda x: -x,
    "CEIL": mp.ceil,
    "FLOOR": mp.floor,
    "ROUND": mp.nint,
    "SIGN": mp.sign,
    "SQUARE": lambda x: x**2,
    "SQRT": mp.sqrt,
    "RSQRT": lambda x: x ** mp.mpf(-0.5),
    "EXP": mp.exp,
    "LOG": mp.ln,
    "SIN": mp.sin,
    "COS": mp.cos,
    "TAN": mp.tan,
    "SELU": lambda x, alpha, gamma: gamma * (x if x > 0 else alpha * mp.expm1(x)),
    "SELU_GRAD": lambda g, x, alpha, gamma: g * gamma * (1 if x > 0 else alpha * mp.exp(max(x, -600))),
    "SOFTSIGN": lambda x: x / (1 + abs(x)),
    "IDENTITY": lambda x: x,
    "ADD": mp.fadd,
    "SUB": mp.fsub,
    "MUL": mp.fmul,
    "DIV": mp.fdiv,
    "SQUARED_DIFFERENCE": lambda a, b: (a - b) * (a - b),
    "FLOOR_DIV": lambda a, b: mp.floor(a / b),
    "FLOOR_MOD": floor_mod,
    "MAXIMUM": max,
    "MINIMUM": min,
    "PRELU": lambda x, alpha: max(x, 0) + alpha * min(x, 0),
    "POW": power,
    "ATAN2": mp.atan2,
    "STABLEHLO_ADD": mp.fadd,
    "STABLEHLO_MULTIPLY": mp.fmul,
    "STABLEHLO_MAXIMUM": max,
    "STABLEHLO_MINIMUM": min,
}
SUBJECTS = [s for op in DEFINITIONS for s in subjects(OPERATORS[op]) if s.type == "float32" and not s.lowered]


@pytest.mark.parametrize("subject", SUBJECTS, ids=lambda subject: subject.prefix)
def test_expectation_agrees_with_mpmath(subject):
    op, rng = subject.op, seeded(subject.prefix)
    with np.errstate(all="ignore"):
        if op.arity == 1:
            sample = rng.choice(floats.unary_pool(rng, FLOAT32, np.zeros_like), 400)
            edges = floats.edges(subject.sampling.edges, FLOAT32)
            operands = np.array([np.append(sample, rng.choice(edges, 200))])
        else:
            operands = np.array(floats.binary_pool(rng, FLOAT32))[:, ::40]
        operands = operands[
            :,
            (np.isfinite(operands) & (operands > 0 if subject.definition.positive else operands != 0)).all(
                axis=0
            ),
        ]
        ours = subject.function(*operands)

    parameters = {name: subject.options[name] for name in subject.definition.parameters}
    activation = TEXTBOOK.get(subject.options.get("fused_activation_function"), lambda x: x)
    exact = [
        float(activation(TEXTBOOK[op.name](*map(mp.mpf, xs), **parameters))) for xs in operands.T.tolist()
    ]
    assert len(exact) > 200
    # 1e-12 is a hundred-thousandth of a float32 ULP, and 1e-290 is far below its smallest value.
    np.testing.assert_allclose(ours, exact, rtol=1e-12, atol=1e-290)


@pytest.mark.parametrize(
    ("op", "x", "expected"),
    [
        ("RELU", [np.nan, -np.inf, np.inf], [np.nan, 0, np.inf]),
        ("RELU6", [np.nan, -np.inf, np.inf], [np.nan, 0, 6]),
        ("LOGISTIC", [np.nan, -np.inf, np.inf], [np.nan, 0, 1]),
        ("ELU", [np.nan, -np.inf, np.inf], [np.nan, -1, np.inf]),
        ("HARD_SWISH", [np.nan, -np.inf, np.inf], [np.nan, 0, np.inf]),
        ("GELU", [np.nan, -np.inf, np.inf], [np.nan, 0, np.inf]),
        ("RSQRT", [0.0, -0.0, -1, np.inf], [np.inf, -np.inf, np.nan, 0]),
        ("LOG", [0.0, -1, np.inf], [-np.inf, np.nan, np.inf]),
        ("SOFTSIGN", [np.nan, -np.inf, np.inf], [np.nan, -1, 1]),
        ("TAN", [np.nan, np.inf, 0], [np.nan, np.nan, 0]),
        ("ROUND", [0.5, 1.5, -2.5], [0, 2, -2]),
    ],
)
def test_special_values(op, x, expected):
    subject = next(subjects(OPERATORS[op]))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(subject.function(np.array(x, float)), expected)


def test_integer_division_truncates():
    divide = DEFINITIONS["DIV"].integer_function
    assert divide(np.array([7, -7, 7, -7, -(2**31)]), np.array([2, 2, -2, -2, 3])).tolist() == [
        3,
        -3,
        -3,
        3,
        -715827882,
    ]
