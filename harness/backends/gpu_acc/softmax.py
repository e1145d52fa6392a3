"""The launches of SOFTMAX, LOG_SOFTMAX and L2_NORMALIZATION. softmax.cuh has their kernels."""

from typing import Any

import numpy as np

from harness.backends import sampling
from harness.backends.gpu_acc.backend import CudaBackend, declare
from harness.backends.quantized.fixed_point import LINE, ROOT_HALF
from harness.backends.quantized.softmax import FOURTH_ROOT_HALF, LN2, LOG_RATIO, tables
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, QUANTIZED
from harness.model import Array, Operation
from harness.model.graph import dtype_of
from harness.ops.shared.layers import FIXED_OUTPUTS


def _method(op: str, type_name: str) -> str:
    return op if type_name in FLOATS else f"{op}_{8 * dtype_of(type_name).itemsize}"


for _op, _quantized in FIXED_OUTPUTS.items():
    for _type, _result in (*zip(FLOATS, FLOATS, strict=True), *_quantized):
        _name, _arguments = f"{_op}_{_type}_{_result}", f"{_method(_op, _type)}, {dtype_of(_type)}"
        declare(f"SUMMARIZE_{_name}", f"SUMMARIZE(SUMMARIZE_{_name}, {_arguments})", "softmax")
        declare(f"APPLY_{_name}", f"APPLY(APPLY_{_name}, {_arguments}, {dtype_of(_result)})", "softmax")


def _constants(node: Operation) -> Array:
    is_norm = node.op == "L2_NORMALIZATION"
    if node.type in FLOATS:
        return np.array([sampling.SMALLEST_NORM if is_norm else node.options.get("beta", 1)], np.float64)
    limits, entries = np.iinfo(node.output.dtype), 256 ** node.inputs[0].dtype.itemsize
    own = node.inputs[0].zero_point, node.output.zero_point, limits.min, limits.max, limits.bits, entries
    fixed = np.array([*own, ROOT_HALF, FOURTH_ROOT_HALF, LN2, *LINE, *LOG_RATIO], np.int64)
    return fixed if is_norm else np.concatenate([fixed, *tables(node)])


@CudaBackend.prepare(tuple(FIXED_OUTPUTS), (*FLOATS, *QUANTIZED))
def _prepare(backend: CudaBackend, node: Operation) -> Kernel:
    name, k = f"{node.op}_{node.type}_{node.output.type}", backend.to_device(_constants(node))

    def fill(x: Any, out: Any) -> None:
        found, length = backend.empty((x.size // x.shape[-1], 3), k.dtype), x.shape[-1]
        backend.run_over(f"SUMMARIZE_{name}", (x,), found, length, k)
        backend.run_over(f"APPLY_{name}", (x, found), out, length, k)

    return sampling.filling(node, backend.empty, fill)
