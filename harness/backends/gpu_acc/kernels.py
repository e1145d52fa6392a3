"""Each operator as an expression in CUDA C. library.cuh has the loops and the helpers.

CUDA's expf, expm1f, logf, tanhf, sinf, cosf and rsqrtf are documented as within 2 ULP.
"""

from typing import Any

import numpy as np

from harness.backends import fused, movement
from harness.backends.broadcast import SELECTS, condition_shape, geometry
from harness.backends.gpu_acc.backend import CudaBackend, define, instantiate
from harness.backends.quantized import tables
from harness.backends.quantized.arithmetic import constants, reciprocals
from harness.delegate import Kernel
from harness.delegate.kernels import ANY_TYPE, FLOATS, FUSABLE, INTEGERS, QUANTIZED
from harness.model import Array, Operation
from harness.ops.checks import broadcast


def activation_constants(node: Operation) -> Array:
    """What `activate` in the source takes."""
    step = fused.last_step(node)
    curve = {"TANH": 1, "LOGISTIC": 2, "HARD_SWISH": 3}.get(fused.activation(step), 0)
    return np.array([*fused.real_limits(step), curve], np.float32)


_ACTIVATION = ("float", activation_constants)
_SELU = ("double", lambda node: np.array([1, node.options["alpha"]]) * node.options["gamma"])
_ALPHA = ("float", lambda node: np.array([node.options["alpha"]], np.float32))
_LIMITS = ("int64", lambda node: np.array(fused.stored_limits(node), np.int64))
FIXED_POINT = ("Constants", lambda node: np.array(constants(node), np.int64))
_WITH_RECIPROCALS = (
    "Constants",
    lambda node: np.concatenate([np.array(constants(node), np.int64), reciprocals()]),
)

define("CLAMP", "clamp(x, k[0], k[1])", FLOATS, ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"), _ACTIVATION)
define("LEAKY_RELU", "x < 0 ? x * k[0] : x", FLOATS, constants=_ALPHA)
define("LOGISTIC", "logistic(x)", FLOATS)
define("TANH", "tanhf(x)", FLOATS)
define("ELU", "x < 0 ? expm1f(x) : x", FLOATS)
define("HARD_SWISH", "hard_swish(x)", FLOATS)
define("SELU", "x < 0 ? expm1f(x) * k[1] : x * k[0]", FLOATS, constants=_SELU)
define("SELU_GRAD", "a * selu_slope(b, k)", FLOATS, constants=_SELU, packed=False)
define("SOFTSIGN", "isinf(x) ? copysignf(1, x) : x / (1 + fabsf(x))", FLOATS)
define("IDENTITY", "x", FLOATS)
define("GELU_ERF", "gelu_erf(x)", FLOATS, ("GELU",), where={"approximate": False})
define("GELU_TANH", "gelu_tanh(x)", FLOATS, ("GELU",), where={"approximate": True}, packed=False)

define("ABS", "fabsf(x)", FLOATS)
define("ABS", "x < 0 ? -x : x", INTEGERS)
define("NEG", "-x", FLOATS + INTEGERS)
define("SIGN", "x > 0 ? 1 : x < 0 ? -1 : x", FLOATS + INTEGERS)
define("NEG", "0 - (uint64)x", ("int64",))
define("SIGN", "x > 0 ? 1 : x < 0 ? -1 : x", ("float64",))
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
define("TAN", "tan((double)x)", FLOATS, packed=False)  # tanf may use up all 4 ULP

define("LOOK_UP", "k[x & ((1 << 8 * sizeof(*k)) - 1)]", QUANTIZED, tables.OPERATORS, ("Stored", tables.table))

for _op, _sign in {"ADD": "+", "SUB": "-", "MUL": "*", "DIV": "/"}.items():
    define(_op, f"activate(a {_sign} b, k)", FLOATS, constants=_ACTIVATION, fuses=FUSABLE)
    define(_op, f"clamp<int64>((T)(a {_sign} b), k[0], k[1])", ("int16", "int32"), constants=_LIMITS)

# Unsigned, because the compiler may assume that signed arithmetic never overflows.
for _op, _sign, _types in (
    ("ADD", "+", ("int64",)),
    ("SUB", "-", ("int64",)),
    ("MUL", "*", ("int64", "uint32")),
):
    define(_op, f"clamp<int64>((T)((uint64)a {_sign} (uint64)b), k[0], k[1])", _types, constants=_LIMITS)

for _op, _code, _k in (
    ("ADD", "quantized_sum(a, b, 1, k)", FIXED_POINT),
    ("SUB", "quantized_sum(a, b, -1, k)", FIXED_POINT),
    ("MUL", "to_output((a - k->zero_a) * (b - k->zero_b), k)", FIXED_POINT),
    ("DIV", "quantized_quotient(a, b, k)", _WITH_RECIPROCALS),
):
    define(_op, f"then({_code}, table, entries)", QUANTIZED, constants=_k, fuses=FUSABLE, packed=False)

movement.add_to(CudaBackend)
instantiate("SELECT", "SELECT", ("uint8", "uint16", "uint32", "uint64"))  # only the size matters


@CudaBackend.prepare(SELECTS, ANY_TYPE)
def _select(backend: CudaBackend, node: Operation) -> Kernel:
    def kernel(condition: Any, a: Any, b: Any) -> Any:
        shapes = condition_shape(node, condition.shape, len(a.shape)), a.shape, b.shape
        out = backend.empty(broadcast(shapes), a.dtype)
        # Against the output's own shape, each operand's rows say where it is read.
        tables = [geometry(shape, out.shape)[1][:, :2] for shape in shapes]
        rows, ranks = backend.to_device(np.ascontiguousarray(np.concatenate(tables))), map(len, tables)
        return backend.run_over(f"SELECT_uint{8 * a.dtype.itemsize}", (condition, a, b), out, rows, *ranks)

    return kernel
