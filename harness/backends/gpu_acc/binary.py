"""Functions of two inputs that have no options, and ADD_N. binary.cuh has the helpers."""

from functools import partial
from typing import Any

import numpy as np

from harness.backends.broadcast import geometry
from harness.backends.gpu_acc.backend import CudaBackend, define, instantiate
from harness.backends.gpu_acc.kernels import FIXED_POINT
from harness.backends.quantized.arithmetic import constants
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, INTEGERS, QUANTIZED
from harness.model import Operation

_define = partial(define, unit="binary")
_slow = partial(_define, packed=False)
_ORDERED = (*FLOATS, *INTEGERS, "uint8", "int64", *QUANTIZED)
_BIT_TYPES = (*INTEGERS, "uint8", "uint16", "uint32")
_SUMMED = (*FLOATS, "int32")

_define("SQUARED_DIFFERENCE", "(a - b) * (a - b)", FLOATS)
_define("SQUARED_DIFFERENCE", "(uint64)(a - b) * (uint64)(a - b)", ("int32",))
_slow("SQUARED_DIFFERENCE", "quantized_squared_difference(a, b, k)", ("qint8",), constants=FIXED_POINT)
_slow("FLOOR_DIV", "floor((double)a / b)", FLOATS)  # a float quotient could round up to a whole number
_slow("FLOOR_DIV", "(a - floor_mod(a, b)) / b", INTEGERS)
_slow("FLOOR_MOD", "floor_mod(a, b)", (*FLOATS, *INTEGERS, "int64"))
_define("MAXIMUM", "a > b || a != a ? a : b", _ORDERED)
_define("MINIMUM", "a < b || a != a ? a : b", _ORDERED)
_define("PRELU", "a < 0 ? a * b : a", FLOATS)
_slow("PRELU", "quantized_prelu(a, b, k)", QUANTIZED, constants=FIXED_POINT)
# In double, as powf and atan2f may use up most of 4 ULP.
_slow("POW", "pow((double)a, (double)b)", FLOATS)
_slow("POW", "integer_power(a, b)", ("int32",))
_slow("ATAN2", "atan2((double)a, (double)b)", (*FLOATS, "float64"))
_define("BITWISE_XOR", "a ^ b", _BIT_TYPES)
_define("RIGHT_SHIFT", "a >> clamp<int64>(b, 0, 8 * sizeof(T) - 1)", _BIT_TYPES)


@CudaBackend.prepare("PRELU", "qint16")
def _prelu_16x8(backend: CudaBackend, node: Operation) -> Kernel:
    """alpha may have 8 bits, so it is widened for the kernel above. There is no table to look up."""
    k = backend.to_device(np.array(constants(node), np.int64))

    def kernel(x: Any, alpha: Any) -> Any:
        shape, rows = geometry(x.shape, alpha.shape)
        rest = backend.to_device(rows), len(rows), k, k, 0
        return backend.run_over(
            "PRELU_qint16", (x, alpha.astype(x.dtype)), backend.empty(shape, x.dtype), *rest
        )

    return kernel


instantiate("ADD_TERM", "ADD_N", _SUMMED, unit="binary")


@CudaBackend.prepare("ADD_N", _SUMMED)
def _add_n(backend: CudaBackend, node: Operation) -> Kernel:
    def kernel(first: Any, *rest: Any) -> Any:
        total, out = first, backend.empty(first.shape, first.dtype)
        for term in rest:
            total = backend.run_over(f"ADD_N_{node.type}", (total, term), out)
        return total

    return kernel
