"""Defines the kernels of BUCKETIZE and FAKE_QUANT. levels.cuh has their functions."""

from functools import partial

import numpy as np

from harness.backends.gpu_acc.backend import define
from harness.backends.levels import fake_quant_grid
from harness.model import Array, Operation
from harness.ops.bucketize import BUCKETIZE


def _counted_boundaries(node: Operation) -> Array:
    boundaries = BUCKETIZE.boundaries(node)
    return np.array([boundaries.size, *boundaries], np.float64)


_define = partial(define, unit="levels", packed=False)
for _x, _types in (("x", ("float32", "float64")), ("(float)x", ("int32", "int64"))):
    _define(
        "BUCKETIZE", f"bucket({_x}, k)", _types, constants=("double", _counted_boundaries), results=("int32",)
    )
_define("FAKE_QUANT", "fake_quant(x, k)", ("float32",), constants=("double", fake_quant_grid))
