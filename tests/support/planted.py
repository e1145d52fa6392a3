"""A backend with three faults that show in many cases, for the tests and the picture of the report."""

import numpy as np

import harness
from harness.backends.cpu_ref import CpuRef
from harness.model import read_model

_RIGHT = CpuRef()
_FLOATS = ("float32", "float16")


class MyNpu(CpuRef):
    name = "MyNpu"
    profile = "standard"

    def load(self, model):
        if any(tensor.type in ("int64", "qint16") for tensor in read_model(model).tensors):
            raise harness.Unsupported("no 64-bit tensors, and no int16 activations")
        return super().load(model)


@MyNpu.kernel(["ADD", "MUL", "MAXIMUM", "MINIMUM"], [*_FLOATS, "qint8", "int32"])
def _spoils_the_last_plane_at_rank_3(node, a, b):
    y = np.array(_RIGHT._kernel_for(node)(a, b))
    if y.ndim == 3:
        y[-1:] = np.where(y[-1:] < 1, 100, -100)
    return y


@MyNpu.kernel(["ELU", "EXP", "LOGISTIC", "TANH"], _FLOATS)
def _loses_nan(node, x):
    return _RIGHT._kernel_for(node)(np.where(np.isnan(x), 0, x))


@MyNpu.kernel("GELU", "float32")
def _always_approximates(node, x):
    with np.errstate(all="ignore"):
        wide = x.astype(np.float64)
        y = wide / (1 + np.exp(-2 * np.sqrt(2 / np.pi) * (wide + 0.044715 * wide**3)))
    return np.where(np.abs(x) < 8, y, _RIGHT._kernel_for(node)(x)).astype(x.dtype)
