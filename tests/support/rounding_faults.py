"""Backends whose quantized results are within the ordinary bound, but are not those of LiteRT's reference."""

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.backends.quantized.roundings import IN_FLOAT32, Build, rounded_as

_RIGHT = CpuRef()


class OffByOneStep(CpuRef):
    """It rounds the exact result of ADD, MUL and QUANTIZE to the nearest step, with ties to even."""

    profile = "standard"


def _real(tensor, x):
    return (x.astype(np.float64) - tensor.zero_point) * tensor.scale


@OffByOneStep.kernel(["ADD", "MUL", "QUANTIZE"], "qint8")
@OffByOneStep.kernel("QUANTIZE", "float32")
def _rounds_to_even(node, *operands):
    if node.options.get("fused_activation_function", "NONE") != "NONE":
        return _RIGHT._kernel_for(node)(*operands)
    y = {"ADD": np.add, "MUL": np.multiply, "QUANTIZE": np.asarray}[node.op](
        *map(_real, node.inputs, operands)
    )
    limits = np.iinfo(node.output.dtype)
    codes = np.rint(y / node.output.scale) + node.output.zero_point
    return np.asarray(np.clip(codes, limits.min, limits.max)).astype(node.output.dtype)


class Rounds:
    """CpuRef with the rounding of another build of TFLite."""

    def __init__(self, build="single", micro=False):
        self._build = Build(build, IN_FLOAT32[1] if micro else ())

    def load(self, model):
        with rounded_as(self._build):
            return _Session(CpuRef().load(model), self._build)


class _Session:
    def __init__(self, session, build):
        self._session, self._build = session, build

    def run(self, inputs):
        with rounded_as(self._build):
            return self._session.run(inputs)
