"""Each operator as an expression in CUDA C. library.cuh has the loops and the helpers.

CUDA's expf, expm1f, logf, tanhf, sinf, cosf and rsqrtf are documented as within 2 ULP.
"""

import numpy as np

from harness.backends import fused
from harness.backends.gpu_acc.backend import define
from harness.backends.quantized import tables
from harness.backends.quantized.arithmetic import constants, reciprocals
from harness.delegate.kernels import FLOATS, INTEGERS, QUANTIZED

_ACTIVATION = (
    "float",
    lambda node: np.array([*fused.real_limits(node), fused.activation(node) == "TANH"], np.float32),
)
_ALPHA = ("float", lambda node: np.array([node.options["alpha"]], np.float32))
_LIMITS = ("int64", lambda node: np.array(fused.stored_limits(node), np.int64))
_FIXED_POINT = ("Constants", lambda node: np.array(constants(node), np.int64))
_WITH_RECIPROCALS = (
    "Constants",
    lambda node: np.concatenate([np.array(constants(node), np.int64), reciprocals()]),
)

define("CLAMP", "clamp(x, k[0], k[1])", FLOATS, ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"), _ACTIVATION)
define("LEAKY_RELU", "x < 0 ? x * k[0] : x", FLOATS, constants=_ALPHA)
define("LOGISTIC", "logistic(x)", FLOATS)
define("TANH", "tanhf(x)", FLOATS)
define("ELU", "x < 0 ? expm1f(x) : x", FLOATS)
define("HARD_SWISH", "x <= -3 ? 0 : x >= 3 ? x : x * ((x + 3) / 6)", FLOATS)
define("GELU_ERF", "gelu_erf(x)", FLOATS, ("GELU",), where={"approximate": False})
define("GELU_TANH", "gelu_tanh(x)", FLOATS, ("GELU",), where={"approximate": True})

define("ABS", "fabsf(x)", FLOATS)
define("ABS", "x < 0 ? -x : x", INTEGERS)
define("NEG", "-x", FLOATS + INTEGERS)
define("SIGN", "x > 0 ? 1 : x < 0 ? -1 : x", FLOATS + INTEGERS)
define("CEIL", "ceilf(x)", FLOATS)
define("FLOOR", "floorf(x)", FLOATS)
define("ROUND", "rintf(x)", FLOATS)
define("SQUARE", "x * x", FLOATS)
define("SQRT", "sqrtf(x)", FLOATS)
define("RSQRT", "rsqrtf(x)", FLOATS)
define("EXP", "expf(x)", FLOATS)
define("LOG", "logf(x)", FLOATS)
define("SIN", "sinf(x)", FLOATS)
define("COS", "cosf(x)", FLOATS)

define("LOOK_UP", "k[x & ((1 << 8 * sizeof(*k)) - 1)]", QUANTIZED, tables.OPERATORS, ("Stored", tables.table))

for _op, _sign in {"ADD": "+", "SUB": "-", "MUL": "*", "DIV": "/"}.items():
    define(_op, f"activate(a {_sign} b, k)", FLOATS, constants=_ACTIVATION)
    define(_op, f"clamp<int64>((T)(a {_sign} b), k[0], k[1])", ("int16", "int32"), constants=_LIMITS)

define("ADD", "quantized_sum(a, b, 1, k)", QUANTIZED, constants=_FIXED_POINT)
define("SUB", "quantized_sum(a, b, -1, k)", QUANTIZED, constants=_FIXED_POINT)
define("MUL", "to_output((a - k->zero_a) * (b - k->zero_b), k)", QUANTIZED, constants=_FIXED_POINT)
define("DIV", "quantized_quotient(a, b, k)", QUANTIZED, constants=_WITH_RECIPROCALS)
