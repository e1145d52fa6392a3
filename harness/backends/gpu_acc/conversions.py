"""The launches of QUANTIZE, DEQUANTIZE and CAST. conversions.cuh and casts.cuh have their kernels."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from harness.backends.gpu_acc.backend import CudaBackend, declare, define
from harness.backends.quantized.conversions import (
    DEQUANTIZED,
    REQUANTIZED,
    channel_table,
    requantizing,
    run_length,
)
from harness.delegate import Kernel
from harness.delegate.kernels import ANY_TYPE, FLOATS, SUB_BYTE
from harness.model import Operation

_CODES = ("int8", "uint8", "int16")
_INTEGERS = (*_CODES, "uint16", "int32", "uint32", "int64")
_REALS = (*FLOATS, "float64")


def _declare(macro: str, pairs: Iterable[tuple[str, ...]], *rest: str, unit: str = "conversions") -> None:
    for stored, result in pairs:
        name = f"{macro}_{stored}_to_{result}"
        declare(name, f"{macro}({', '.join([name, stored, result, *rest])})", unit)


_declare("BY_CHANNEL", product(FLOATS, _CODES), "to_code")
_declare("BY_CHANNEL", product(_CODES, FLOATS), "from_code")
_declare("REQUANTIZE", product((*_CODES, "int32"), repeat=2))
_declare("CAST", product(("bool", *_INTEGERS), ("bool", *_INTEGERS, *_REALS)), unit="casts")
_declare("CAST", product(_REALS, ("bool", *_REALS)), unit="casts")
_declare("CAST", [("float32", "complex64"), ("complex64", "float32")], unit="casts")
_declare("TRUNCATE", product(_REALS, _INTEGERS), unit="casts")
define("WIDEN", "x", ("float16",), ("DEQUANTIZE",), results=("float32",), unit="conversions")


def _launch(backend: CudaBackend, macro: str, x: Any, dtype: np.dtype[Any], *rest: Any) -> Any:
    return backend.run_over(f"{macro}_{x.dtype}_to_{dtype}", (x,), backend.empty(x.shape, dtype), *rest)


def by_channel(backend: CudaBackend, x: Any, table: Any, length: int, dtype: np.dtype[Any]) -> Any:
    """Quantizes floats or dequantizes integers, with the next row of the table after every `length`."""
    return _launch(backend, "BY_CHANNEL", x, dtype, table, len(table), length)


@CudaBackend.prepare("QUANTIZE", FLOATS)
@CudaBackend.prepare("DEQUANTIZE", DEQUANTIZED, weight_formats=True)
def _scaling(backend: CudaBackend, node: Operation) -> Kernel:
    quantized = node.output if node.op == "QUANTIZE" else node.inputs[0]
    table = backend.to_device(channel_table(quantized))
    return lambda x: by_channel(backend, x, table, run_length(quantized, x.shape), node.output.dtype)


@CudaBackend.prepare("QUANTIZE", REQUANTIZED)
def _requantize(backend: CudaBackend, node: Operation) -> Kernel:
    k = backend.to_device(np.array(requantizing(node), np.int64))
    return lambda x: _launch(backend, "REQUANTIZE", x, node.output.dtype, k)


@CudaBackend.prepare("CAST", (*ANY_TYPE, *SUB_BYTE), weight_formats=True)
def _cast(backend: CudaBackend, node: Operation) -> Kernel:
    dtype = node.output.dtype
    if node.inputs[0].dtype.kind == "f" and dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return lambda x: _launch(backend, "TRUNCATE", x, dtype, low, high)
    return lambda x: _launch(backend, "CAST", x, dtype)
